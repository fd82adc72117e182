"""A broken recording looks like perfect jamming, so each is checked before it is scored."""

from collections.abc import Collection

import numpy as np

from micbench.analysis.alignment import MarkerSearch
from micbench.analysis.gaps import find_gap
from micbench.analysis.tones import check_tones
from micbench.runs.records import Alignment, Clip
from micbench.runs.status import Status
from micbench.signals.audio import Audio
from micbench.signals.markers import MARKER_S
from micbench.signals.timeline import OPENING_S, Timeline

# A second try would give the same.
LASTING_FAULTS = (Status.CLIPPING, Status.NOISE_SUPPRESSION, Status.NOISE_GATE)

MAX_DRIFT_PPM = 500
FULL_SCALE = 0.99
MAX_CLIPPED_SAMPLES = 3
LOWEST_FLAT_TOP = 0.1  # Below this, rounding to 16 bits flattens the peaks of a clean low tone too.


def check_clip(
    recording: Audio,
    timeline: Timeline,
    search: MarkerSearch | None = None,
    played: Collection[Audio] | None = None,
) -> Clip:
    """Locate and judge one take in a recording.

    Pass `search` when the recording holds many takes. `played` holds the signals of the take's body, so that
    a noise gate may close in their pauses.
    """
    if not recording.samples.any():
        return Clip(Status.SILENT, "every sample is zero: the microphone is muted or taken by another app")
    search = search or MarkerSearch(recording)
    openings, closings = map(search.sightings, timeline.marker_numbers)
    if not openings and not closings:
        detail = "neither marker was heard: is the loudspeaker on, and is this the right recording?"
        return Clip(Status.NO_MARKER, detail)
    pairs = [(first, last) for first in openings for last in closings if first.time_s < last.time_s]
    if not pairs:
        missing = Clip(Status.CUT_SHORT, f"the {'closing' if openings else 'opening'} marker was not heard")
        if not openings or openings[-1].time_s + timeline.closing_s > recording.duration_s:
            return missing
        return find_gap(recording, Alignment(openings[-1].time_s - OPENING_S, 0), timeline, played) or missing

    # Of a take that was played twice, the last whole one counts.
    span_s = timeline.closing_s - OPENING_S
    opening, closing = min(
        reversed(pairs), key=lambda pair: abs(pair[1].time_s - pair[0].time_s - span_s) // 0.1
    )
    alignment = search.align(timeline, opening, closing)
    between = recording.cut(opening.time_s, closing.time_s - opening.time_s + MARKER_S)
    fault = find_gap(recording, alignment, timeline, played) or _find_clipping(between)
    if not fault and abs(alignment.drift_ppm) > MAX_DRIFT_PPM:
        error_ms = alignment.drift_ppm * span_s / 1e3
        fault = Clip(Status.LOST_SAMPLES, f"the markers are {error_ms:+.1f} ms from where they should be")
    if not fault and timeline.steps:
        fault = check_tones(recording, alignment, timeline)
    return (
        Clip(fault.status, fault.detail, alignment=alignment)
        if fault
        else Clip(Status.OK, alignment=alignment)
    )


def _find_clipping(audio: Audio) -> Clip | None:
    """Samples at full scale, or flat tops in a recording that was turned down after it had clipped."""
    sizes = abs(audio.samples)
    count = np.count_nonzero(sizes >= FULL_SCALE)
    if not count and (peak := sizes.max()) > LOWEST_FLAT_TOP:
        is_peak = sizes == peak
        count = np.count_nonzero(is_peak[:-2] & is_peak[1:-1] & is_peak[2:])
    if count <= MAX_CLIPPED_SAMPLES:
        return None
    return Clip(Status.CLIPPING, f"{count} samples are at full scale: lower the drive or the volume")
