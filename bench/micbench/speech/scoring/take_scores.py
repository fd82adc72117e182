"""The scores of one stored take. These run in workers, so they import little and return plain data."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from micbench.analysis.levels import heard_channels
from micbench.errors import InputError, MissingExtraError
from micbench.runs.records import Clip
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.speech.masks import with_noise
from micbench.speech.recognisers import Recogniser
from micbench.speech.scoring import scores
from micbench.speech.scoring.unscorable import Unscorable

PLAYED = ("loudspeaker", "ultrasound")
Treatment = Callable[[Audio, Take], Audio]
"""What a listener does to the aligned recording before it is scored."""


def reference_names(take: Take) -> list[str]:
    return [name for name in take.entry.sounds if name not in PLAYED]


def channel_number(clip: Clip, index: int) -> int:
    """The recorder's own number for a stored channel. An attached file is stored with its best one first."""
    order = clip.settings.get("channel_order")
    return int(order.split()[index]) if order else index + 1


def signal_scores(treat: Treatment | None, take: Take) -> dict[str, dict[str, dict]]:
    """By phone, then by reference."""
    references = {name: take.sound(name) for name in reference_names(take)}
    return {
        phone: {
            name: _best_channel(reference, channels, take.clips[phone])
            for name, reference in references.items()
        }
        for phone, channels in _recordings(take, treat).items()
    }


def transcripts(recogniser: str, treat: Treatment | None, takes: list[Take]) -> list[dict[str, list[str]]]:
    """By take, then by phone, then by channel."""
    recordings = [_recordings(take, treat) for take in takes]
    clips = [audio for by_phone in recordings for channels in by_phone.values() for audio in channels]
    texts = iter(load_recogniser(recogniser).transcribe_all(clips))
    return [
        {phone: [next(texts) for _ in channels] for phone, channels in by_phone.items()}
        for by_phone in recordings
    ]


def ideal_stoi(treat: Treatment | None, trial: Take) -> dict:
    try:
        return {"status": Status.OK, "stoi": scores.stoi(trial.sound("target"), ideal_mix(trial, treat))}
    except Unscorable as problem:
        return {"status": problem.status}


def ideal_transcripts(recogniser: str, treat: Treatment | None, trials: list[Take]) -> list[str]:
    return load_recogniser(recogniser).transcribe_all([ideal_mix(trial, treat) for trial in trials])


def ideal_mix(trial: Take, treat: Treatment | None = None) -> Audio:
    mix = trial.sound("target")
    if "noise" in trial.entry.sounds:
        mix = with_noise(mix, trial.sound("noise"), trial.tags["snr_db"])
    return treat(mix, trial) if treat else mix


def _recordings(take: Take, treat: Treatment | None) -> dict[str, list[Audio]]:
    """Each valid phone's channels, aligned and treated."""
    aligned = {phone: heard_channels(take, phone) for phone in take.valid_phones}
    return {
        phone: [treat(audio, take) if treat else audio for audio in channels]
        for phone, channels in aligned.items()
    }


def _best_channel(reference: Audio, channels: list[Audio], clip: Clip) -> dict:
    rows = [
        _against(reference, audio) | {"channel": channel_number(clip, index)}
        for index, audio in enumerate(channels)
    ]
    scored = [row for row in rows if row["status"] == Status.OK]
    if not scored:
        return {"status": rows[0]["status"]}
    return max(scored, key=lambda row: scores.clarity(row["stoi"], row["sdr_db"]))


def _against(reference: Audio, audio: Audio) -> dict:
    try:
        return {
            "status": Status.OK,
            "sdr_db": scores.sdr_db(reference, audio, early_s=scores.EARLY_S),
            "sonr_db": scores.sonr_db(reference, audio, early_s=scores.EARLY_S),
            "stoi": scores.stoi(reference, audio),
            "cosine_distance": scores.cosine_distance(reference, audio),
            "level_dbfs": float(20 * np.log10(audio.rms)),
        }
    except Unscorable as problem:
        return {"status": problem.status}


@lru_cache(maxsize=1)
def load_recogniser(name: str) -> Recogniser:
    """The speech recogniser `name`: "whisper", "wav2vec2", a Hugging Face name or a folder."""
    try:
        return Recogniser(name)
    except MissingExtraError as error:
        raise InputError(str(error)) from None  # A plain one survives the way back from a worker.
