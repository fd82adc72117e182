"""The scores of one stored take. These run in workers, so they import little and return plain data."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from micbench.analysis.levels import heard
from micbench.errors import InputError, MissingExtraError
from micbench.runs.records import OK
from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.speech.masks import with_noise
from micbench.speech.scoring import scores
from micbench.speech.scoring.unscorable import Unscorable

if TYPE_CHECKING:
    from micbench.speech.recognisers import Recogniser

PLAYED = ("loudspeaker", "ultrasound")
Treatment = Callable[[Audio, Take], Audio]
"""What a listener does to the aligned recording before it is scored."""


def reference_names(take: Take) -> list[str]:
    return [name for name in take.entry.sounds if name not in PLAYED]


def signal_scores(treat: Treatment | None, take: Take) -> dict[str, dict[str, dict]]:
    """By phone, then by reference."""
    references = {name: take.sound(name) for name in reference_names(take)}
    return {
        phone: {name: _against(reference, audio) for name, reference in references.items()}
        for phone, audio in _recordings(take, treat).items()
    }


def transcripts(recogniser: str, treat: Treatment | None, take: Take) -> dict[str, str]:
    recordings = _recordings(take, treat)
    return dict(
        zip(recordings, load_recogniser(recogniser).transcribe_all(list(recordings.values())), strict=True)
    )


def ideal_stoi(treat: Treatment | None, trial: Take) -> dict:
    try:
        return {"status": OK, "stoi": scores.stoi(trial.sound("target"), _ideal_mix(trial, treat))}
    except Unscorable as problem:
        return {"status": problem.status}


def ideal_transcript(recogniser: str | Callable[[Audio], str], treat: Treatment | None, trial: Take) -> str:
    transcribe = load_recogniser(recogniser).transcribe if isinstance(recogniser, str) else recogniser
    return transcribe(_ideal_mix(trial, treat))


def _ideal_mix(trial: Take, treat: Treatment | None) -> Audio:
    mix = trial.sound("target")
    if "noise" in trial.entry.sounds:
        mix = with_noise(mix, trial.sound("noise"), trial.tags["snr_db"])
    return treat(mix, trial) if treat else mix


def _recordings(take: Take, treat: Treatment | None) -> dict[str, Audio]:
    aligned = {phone: heard(take, phone) for phone in take.clips}
    return {phone: treat(audio, take) if treat else audio for phone, audio in aligned.items()}


def _against(reference: Audio, audio: Audio) -> dict:
    try:
        return {
            "status": OK,
            "sdr_db": scores.sdr_db(reference, audio, early_s=scores.EARLY_S),
            "sonr_db": scores.sonr_db(reference, audio, early_s=scores.EARLY_S),
            "stoi": scores.stoi(reference, audio),
            "cosine_distance": scores.cosine_distance(reference, audio),
            "level_dbfs": float(20 * np.log10(audio.rms)),
        }
    except Unscorable as problem:
        return {"status": problem.status}


@lru_cache(maxsize=1)
def load_recogniser(name: str) -> "Recogniser":
    from micbench.speech.recognisers import Recogniser

    try:
        return Recogniser(name)
    except MissingExtraError as error:
        raise InputError(str(error)) from None  # A plain one survives the way back from a worker.
