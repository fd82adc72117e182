"""Telling that the stimulus file was played at a lower sample rate than its own.

A player or an operating system that resamples the file cuts off every carrier above half of its rate.
What is left looks like a phone whose band ends there, but more abruptly than a resonance does.
"""

import numpy as np
from scipy.ndimage import median_filter

from micbench.analysis.alignment import MarkerSearch
from micbench.analysis.probes import ProbeLevels
from micbench.carriers.stimulus import FILE_RATE_HZ
from micbench.signals.audio import Audio
from micbench.signals.timeline import Timeline

PLAYER_RATES_HZ = (48_000, 44_100, 96_000)
# Where resamplers' filters leave the band's upper edge, against half of the player's rate.
EDGE_BELOW_HZ, EDGE_ABOVE_HZ = 3_500, 600
EDGE_DB = 10
# This far past the edge a resampler has left nothing. A resonance has fallen by about 20 dB.
FALL_HZ, FALL_DB = 2_000, 35


def resampled_rate_hz(timeline: Timeline, levels: ProbeLevels) -> int | None:
    """The player's rate, if the response ends abruptly at half of a usual one."""
    loudest_vpp = max(step.drive_vpp for step in timeline.steps)
    swept = sorted(
        (step.carrier_hz, amplitude, noise)
        for step, amplitude, noise in zip(timeline.probed, levels.amplitude, levels.noise, strict=True)
        if step.drive_vpp == loudest_vpp and not step.is_check
    )
    carriers_hz, amplitudes, noises = np.transpose(swept)
    amplitudes, noise = median_filter(amplitudes, 3, mode="nearest"), np.median(noises)
    in_band = amplitudes >= max(amplitudes.max() * 10 ** (-EDGE_DB / 20), 3 * noise)
    if not in_band.any():
        return None
    edge_hz, nothing = carriers_hz[in_band][-1], max(amplitudes.max() * 10 ** (-FALL_DB / 20), 2 * noise)
    for rate_hz in PLAYER_RATES_HZ:
        from_hz = max(rate_hz / 2, min(edge_hz + FALL_HZ, carriers_hz[-1]))
        beyond = amplitudes[(carriers_hz >= from_hz) & (carriers_hz <= from_hz + FALL_HZ)]
        is_near = -EDGE_BELOW_HZ <= edge_hz - rate_hz / 2 <= EDGE_ABOVE_HZ
        if is_near and len(beyond) and np.median(beyond) < nothing:
            return rate_hz
    return None


def slowed_rate_hz(recording: Audio, timeline: Timeline) -> int | None:
    """The player's rate, if it took the file's samples as they were and so played them too slowly."""
    for rate_hz in PLAYER_RATES_HZ:
        search = MarkerSearch(Audio(recording.samples, round(recording.rate_hz * FILE_RATE_HZ / rate_hz)))
        if all(map(search.sightings, timeline.marker_numbers)):
            return rate_hz
    return None
