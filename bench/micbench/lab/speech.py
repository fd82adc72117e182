"""The speech side of the script API. It is apart from `micbench.lab` so that other scripts start sooner."""

from micbench.speech.corpus import LazyMixtures, Mixture, open_corpus
from micbench.speech.defences import Defence
from micbench.speech.masks import fair_gain
from micbench.speech.nec.timing import stage_times_ms
from micbench.speech.scoring.run_scores import score_takes, score_words
from micbench.speech.scoring.scores import cosine_distance, sdr_db, stoi
from micbench.speech.trials import options
from micbench.speech.trials.attacks import Attackers
from micbench.speech.trials.disturbance_report import report_disturbance
from micbench.speech.trials.ideal import IdealChannel
from micbench.speech.trials.loudness import set_level
from micbench.speech.trials.masking_report import plot_words, report_phones, report_words
from micbench.speech.trials.noises import babble_noise, generic_noise, open_noises
from micbench.speech.trials.own_shadows import open_own_trials
from micbench.speech.trials.protection import compare_takes, medians
from micbench.speech.trials.protection_report import (
    plot_bars,
    plot_changes,
    report_medians,
    report_speech_distances,
    scene_notes,
    speech_label,
)
from micbench.speech.trials.scenarios import scenarios
from micbench.speech.trials.scene import Scene, recover_scramble, shadow_of, strongest_phone
from micbench.speech.trials.sending import Beam, calibrations_of
from micbench.speech.trials.table4_report import report_table4
from micbench.speech.trials.targets import joined, open_targets

__all__ = [
    "Attackers",
    "Beam",
    "Defence",
    "IdealChannel",
    "LazyMixtures",
    "Mixture",
    "Scene",
    "babble_noise",
    "calibrations_of",
    "compare_takes",
    "cosine_distance",
    "fair_gain",
    "generic_noise",
    "joined",
    "medians",
    "open_corpus",
    "open_noises",
    "open_own_trials",
    "open_targets",
    "options",
    "plot_bars",
    "plot_changes",
    "plot_words",
    "recover_scramble",
    "report_disturbance",
    "report_medians",
    "report_phones",
    "report_speech_distances",
    "report_table4",
    "report_words",
    "scenarios",
    "scene_notes",
    "score_takes",
    "score_words",
    "sdr_db",
    "set_level",
    "shadow_of",
    "speech_label",
    "stage_times_ms",
    "stoi",
    "strongest_phone",
]
