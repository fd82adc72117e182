"""The scores of a recording that came as a file, against its clean reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from micbench.errors import InputError
from micbench.runs.status import Status
from micbench.signals.audio import Audio, read_channels, read_spooled
from micbench.speech.scoring.alignment import Aligned, align, check_audible
from micbench.speech.scoring.scores import EARLY_S, clarity, sdr_db, stoi
from micbench.speech.scoring.unscorable import Unscorable

# The reference is there, but the recording of it is broken.
BROKEN = ("lost_samples", "incomplete")
CHANCE_DB = 0.2  # Moving the filter's taps changes the SDR of a heavily jammed recording by up to this.


@dataclass(frozen=True)
class Score:
    """A recording's scores, or else the reason why it has none."""

    status: str
    sdr_db: float | None = None
    stoi: float | None = None
    covered: float | None = None  # The share of the reference's duration that was scored.
    channel: int | None = None
    reason: str = ""


def read_reference(path: Path) -> Audio:
    reference = read_spooled(path)
    try:
        check_audible(reference)
        if reference.duration_s < 60:  # It may hold too little speech for STOI.
            stoi(reference, reference)
    except Unscorable as problem:
        raise InputError(f"{path} cannot be the reference: {problem}") from problem
    return reference


def score_recording(reference: Audio, recording: Audio, damaged_s: Sequence[float] = ()) -> Score:
    """The scores of one channel, which lacks some sound at the times `damaged_s`."""
    try:
        aligned = align(reference, recording)
        start_s, duration_s = aligned.offset_s + aligned.start_s, aligned.reference.duration_s
        for time_s in damaged_s:
            if start_s < time_s < start_s + duration_s:
                raise Unscorable("lost_samples", f"its sound at {time_s:.1f} s cannot be decoded")
        covered = duration_s / reference.duration_s
        return Score(Status.OK, _sdr_db(aligned), stoi(aligned.reference, aligned.audio), covered)
    except Unscorable as problem:
        return Score(problem.status, reason=problem.reason)


def _sdr_db(aligned: Aligned) -> float:
    """A copy on the reference's own clock gets BSS Eval's very figure, unless part of it comes early."""
    with_early_db = sdr_db(aligned.reference, aligned.audio, early_s=EARLY_S)
    plain_db = -math.inf if aligned.drift_ppm else sdr_db(aligned.reference, aligned.audio)
    return with_early_db if with_early_db > plain_db + CHANCE_DB else plain_db


def score_file(reference: Audio, path: Path) -> Score:
    """The scores of the channel that an eavesdropper would keep."""
    try:
        scores = [
            replace(score_recording(reference, channel, channel.damaged_s), channel=channel.number)
            for channel in read_channels(path)
        ]
    except InputError as error:
        return Score(Status.UNREADABLE, reason=str(error))
    # A broken channel may have been the best one, so the others could show protection that is not there.
    if broken := [score for score in scores if score.status in BROKEN]:
        return broken[0]
    if scored := [score for score in scores if score.status == Status.OK]:
        return max(scored, key=lambda score: clarity(score.stoi or 0, score.sdr_db or 0))
    return replace(min(scores, key=lambda score: score.status == "silent"), channel=None)
