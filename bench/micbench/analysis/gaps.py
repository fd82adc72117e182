"""Runs of exact zeros, which no live microphone gives: a mute, a noise gate, or samples put in."""

from collections.abc import Collection

import numpy as np
from scipy import ndimage

from micbench.runs.records import Alignment, Clip
from micbench.runs.status import Status
from micbench.signals.audio import Audio
from micbench.signals.markers import MARKER_S
from micbench.signals.timeline import BODY_START_S, OPENING_S, Timeline, body_track, loudspeaker_track

SHORTEST_GAP_S = 0.0025  # Safari puts in 128 zeros at a time when its buffer runs dry.
SHORTEST_MUTE_S = 0.02
USUAL_DRIFT_PPM = 100
RATE_HZ, FRAME_S = 16_000, 0.01
EDGE_FRAMES = 3  # A gate may open this late or close this early, and a rest's timing is no better.
PAUSE_DB = -20  # Below a played signal's own mean level.


def find_gap(
    recording: Audio, alignment: Alignment, timeline: Timeline, played: Collection[Audio] | None
) -> Clip | None:
    """The fault, if zeros cover what was played or have pushed it along. Zeros in a silence are no fault.

    `played` holds the body's signals. Without it, the whole body counts as sound.
    """
    rate_hz = recording.rate_hz * (1 + alignment.drift_ppm * 1e-6)
    origin = round(alignment.start_s * recording.rate_hz)
    first, last = max(origin, 0), origin + round((timeline.closing_s + MARKER_S) * rate_hz)
    take = Audio(recording.samples[first:last], recording.rate_hz)
    starts, stops = _zero_runs(take)
    starts_s, stops_s = (starts + first - origin) / rate_hz, (stops + first - origin) / rate_hz
    is_inside = stops_s > OPENING_S + FRAME_S
    if not is_inside.any():
        return None
    sounding = _sounding(timeline, played)
    edges_s, sound_so_far_s = FRAME_S * np.arange(len(sounding) + 1), FRAME_S * np.cumsum(np.r_[0, sounding])
    covered_s = np.interp(stops_s, edges_s, sound_so_far_s) - np.interp(starts_s, edges_s, sound_so_far_s)
    closes_in_silence = (covered_s == 0) & (stops_s - starts_s >= SHORTEST_MUTE_S)
    if (is_mute := covered_s >= SHORTEST_MUTE_S).any():
        where = f"exact zeros from {starts_s[is_mute][0] - OPENING_S:.2f} s"
        if closes_in_silence.any():
            cure = "Try another audio source, or turn the loudspeaker up"
            return Clip(Status.NOISE_GATE, f"{where}: the phone's noise gate closed on a sound. {cure}")
        return Clip(Status.MUTED, f"{where}: muted, or another app took the microphone")
    if (closes_in_silence & ~is_inside).any():  # Only a gate gives zeros before the opening marker too.
        return None
    # In a very quiet recording of 16 bits, a short run of zeros comes by chance, among many others.
    is_gap = is_inside & [_is_abrupt(take, start) for start in starts]
    gaps_s = (stops_s - starts_s)[is_gap].sum()
    may_have_grown_s = (alignment.drift_ppm + USUAL_DRIFT_PPM) * 1e-6 * timeline.closing_s
    if covered_s[is_gap].any() or 0 < gaps_s <= may_have_grown_s + SHORTEST_GAP_S / 2:
        return Clip(
            Status.LOST_SAMPLES,
            f"{gaps_s * 1e3:.1f} ms of zeros were put in, from {starts_s[is_gap][0] - OPENING_S:.2f} s: "
            "the phone's audio system fell behind. Safari does this now and then",
        )
    return None


def _zero_runs(audio: Audio) -> tuple[np.ndarray, np.ndarray]:
    """The first sample of each run that is long enough to matter, and the sample after it."""
    starts, stops = np.flatnonzero(np.diff(audio.samples == 0, prepend=False, append=False)).reshape(-1, 2).T
    matters = stops - starts >= SHORTEST_GAP_S * audio.rate_hz
    return starts[matters], stops[matters]


def _is_abrupt(audio: Audio, start: int) -> bool:
    count = round(SHORTEST_GAP_S * audio.rate_hz)
    return bool(np.count_nonzero(audio.samples[max(start - count, 0) : start]) > count / 2)


def _sounding(timeline: Timeline, played: Collection[Audio] | None) -> np.ndarray:
    """For each frame of the take, whether something was certainly being played."""
    sounding = _frame_levels(loudspeaker_track(timeline, None, 1.0, RATE_HZ)) > 0
    for signal in played or ():
        sounding |= _frame_levels(body_track(timeline, signal, RATE_HZ)) > signal.rms * 10 ** (PAUSE_DB / 20)
    if played is None and not timeline.steps:
        sounding[round(BODY_START_S / FRAME_S) :][: round(timeline.body_s / FRAME_S)] = True
    return ndimage.binary_erosion(sounding, iterations=EDGE_FRAMES)


def _frame_levels(track: np.ndarray) -> np.ndarray:
    size = round(FRAME_S * RATE_HZ)
    return track[: len(track) // size * size].reshape(-1, size).std(axis=1)
