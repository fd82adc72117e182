"""Each phone's response, from the sweeps that a run holds."""

from collections.abc import Iterable

import numpy as np

from micbench.analysis.levels import levels
from micbench.carriers.problems import COMPRESSED, LOW_RATE_CODEC, NOT_MEASURED, NOT_SQUARE_LAW, Problem
from micbench.carriers.response import Response, phone_response
from micbench.carriers.square_law import WHOLE_SWEEP
from micbench.carriers.suppression import has_bursts, suppressing_phones
from micbench.runs.status import Status
from micbench.runs.take import Take

SWEEP = "sweep"  # The label of their takes.
# Under the first rate a codec bends the curve. Under the second it may be why a recording failed,
# or why an edge is less sure than this.
LEAST_BIT_RATE, SAFE_BIT_RATE, DOUBTFUL_EDGE_HZ = 24_000, 56_000, 300
# What a suppressor or a codec can make a recording look like.
_HARMED = (Status.PILOT_LOST, Status.PROBE_CHANGED, Status.LOST_SAMPLES, Status.NOISE_GATE)
_NEEDS_BURSTS = "it fades steady tones, and no sweep in bursts came through: record with it switched off"


def responses(
    takes: Iterable[Take], band_db: float = 10, phones: Iterable[str] | None = None
) -> dict[str, Response | Problem]:
    """The response of each of `phones` (by default all), from the sweeps `takes` at one position and seating.

    A phone's range is the band within `band_db` of its peak.
    """
    takes = list(takes)
    if not takes:
        return {}
    header, rows, suppressing = takes[0].header, levels(*takes), suppressing_phones(takes)
    in_bursts = rows["take"].isin([take.number for take in takes if has_bursts(take)])

    def response(phone: str) -> Response | Problem:
        suppresses = phone in suppressing
        own = rows[
            (rows.phone == phone) & (in_bursts | (not suppresses)) & (rows.status != Status.NOISE_SUPPRESSION)
        ]
        attempts = [attempt for take in takes if phone in take.clips for attempt in take.entry.attempts]
        played_hz = [step.carrier_hz for attempt in attempts for step in attempt.steps]
        if own.carrier_hz.max() - own.carrier_hz.min() < WHOLE_SWEEP * np.ptp(played_hz or [0]):
            own = own[own.status != Status.OK]  # A check of the peak is no sweep.
        result = phone_response(own, header.conditions, band_db, suppresses)
        if suppresses and isinstance(result, Problem) and result.status in (NOT_MEASURED, *_HARMED):
            result = Problem(Status.NOISE_SUPPRESSION, _NEEDS_BURSTS)
        return _codec_problem(takes, phone, result) or result

    return {phone: response(phone) for phone in phones or (phone.name for phone in header.phones)}


def _codec_problem(takes: list[Take], phone: str, result: Response | Problem) -> Problem | None:
    settings = next((take.clips[phone].settings for take in takes if phone in take.clips), {})
    codec, bit_rate = settings.get("codec", ""), float(settings.get("bit_rate") or "inf")
    if not codec.startswith(("aac", "amr", "mp3", "opus", "vorbis")):
        return None
    if isinstance(result, Problem):
        is_suspect = result.status in (*_HARMED, COMPRESSED, NOT_SQUARE_LAW)
    else:
        is_suspect = any(edge.error_hz > DOUBTFUL_EDGE_HZ for edge in (result.low, result.high))
    if bit_rate >= (SAFE_BIT_RATE if is_suspect else LEAST_BIT_RATE):
        return None
    detail = (
        f"{codec} at {bit_rate / 1e3:.0f} kbit/s changes the tones: record WAV, or AAC at 64 kbit/s or more"
    )
    return Problem(LOW_RATE_CODEC, detail)
