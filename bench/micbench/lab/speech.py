"""The speech side of the script API. It is apart from `micbench.lab` so that other scripts start sooner."""

from collections.abc import Iterable
from typing import Annotated

import pandas as pd
from pydantic import Field

from micbench.runs.take import Take
from micbench.signals.modulation import Scheme
from micbench.signals.stimuli import Route
from micbench.speech.corpus import Corpus, Mixture, open_corpus
from micbench.speech.nec.timing import stage_times_ms
from micbench.speech.scoring.run_scores import score_takes, score_words
from micbench.speech.scoring.scores import cosine_distance, sdr_db, sonr_db, stoi
from micbench.speech.scoring.take_scores import Treatment, load_recogniser
from micbench.speech.scoring.words import WordCounts, count_words, recovered_interval
from micbench.speech.scoring.workers import cluster
from micbench.speech.trials.attacks import Attack, Attackers
from micbench.speech.trials.disturbance import over_background
from micbench.speech.trials.disturbance_report import report_disturbance
from micbench.speech.trials.extras import (
    Kinds,
    Recogniser,
    Recognisers,
    check_recognisers,
    chosen_recognisers,
)
from micbench.speech.trials.ideal import IdealChannel, Snr, Snrs
from micbench.speech.trials.loudness import CLEAR_OF_BACKGROUND_DB, TALKER_DB_SPL, set_level, talker_gain
from micbench.speech.trials.masking_report import plot_lines, report_phones, report_words, word_figures
from micbench.speech.trials.noises import Noise, Tracks, babble_noise, generic_noise, open_noises
from micbench.speech.trials.own_shadows import read_own_shadows
from micbench.speech.trials.protection import against_controls, medians
from micbench.speech.trials.protection_report import (
    CHANGES,
    plot_bars,
    plot_changes,
    report_medians,
    report_table4,
    scene_notes,
    speech_label,
)
from micbench.speech.trials.scenarios import scenarios
from micbench.speech.trials.scene import (
    Beam,
    Scene,
    Shadow,
    Shadows,
    baseband,
    paths_of,
    recover_scramble,
    strongest_phone,
)
from micbench.speech.trials.targets import ENROLMENT_S, Enrolment, Target, joined, open_targets

Count = Annotated[int, Field(ge=1, le=10_000)]


def compare_takes(
    takes: Iterable[Take], *, recogniser: str | None = None, treat: Treatment | None = None
) -> pd.DataFrame:
    """A Scene's takes, scored and set against their controls: a row for each take and phone."""
    return against_controls(score_takes(takes, recogniser=recogniser, treat=treat))


__all__ = [
    "CHANGES",
    "CLEAR_OF_BACKGROUND_DB",
    "ENROLMENT_S",
    "TALKER_DB_SPL",
    "Attack",
    "Attackers",
    "Beam",
    "Corpus",
    "Count",
    "Enrolment",
    "IdealChannel",
    "Kinds",
    "Mixture",
    "Noise",
    "Recogniser",
    "Recognisers",
    "Route",
    "Scene",
    "Scheme",
    "Shadow",
    "Shadows",
    "Snr",
    "Snrs",
    "Target",
    "Tracks",
    "WordCounts",
    "babble_noise",
    "baseband",
    "check_recognisers",
    "chosen_recognisers",
    "cluster",
    "compare_takes",
    "cosine_distance",
    "count_words",
    "generic_noise",
    "joined",
    "load_recogniser",
    "medians",
    "open_corpus",
    "open_noises",
    "open_targets",
    "over_background",
    "paths_of",
    "plot_bars",
    "plot_changes",
    "plot_lines",
    "read_own_shadows",
    "recover_scramble",
    "recovered_interval",
    "report_disturbance",
    "report_medians",
    "report_phones",
    "report_table4",
    "report_words",
    "scenarios",
    "scene_notes",
    "score_takes",
    "score_words",
    "sdr_db",
    "set_level",
    "sonr_db",
    "speech_label",
    "stage_times_ms",
    "stoi",
    "strongest_phone",
    "talker_gain",
    "word_figures",
]  # fmt: skip
