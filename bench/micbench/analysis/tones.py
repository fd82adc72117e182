"""Whether the pilot and the probes of a take came through a phone unharmed."""

import numpy as np

from micbench.analysis.probes import probe_levels
from micbench.runs.records import Alignment, Clip
from micbench.runs.status import Status
from micbench.signals.audio import Audio
from micbench.signals.timeline import Timeline

MAX_PILOT_FADE_DB = 1.5
MAX_PILOT_FADE_IN_BURSTS_DB = 3.0  # Bursts are meant to be measured through a suppressor that takes a little.
MAX_PILOT_PHASE = 0.6
MAX_CHECK_CHANGE, MAX_CHECK_CHANGE_IN_BURSTS = 0.2, 0.5  # Of its amplitude.


def check_tones(recording: Audio, alignment: Alignment, timeline: Timeline) -> Clip | None:
    """The fault in a take of steps, if it has one."""
    levels = probe_levels(recording, alignment, timeline)
    before_db, after_db = levels.pilot_over_markers_db
    fade_db = after_db - before_db
    if abs(fade_db) > (MAX_PILOT_FADE_IN_BURSTS_DB if timeline.has_bursts else MAX_PILOT_FADE_DB):
        detail = f"the pilot changed by {fade_db:+.1f} dB against the markers: try another audio source"
        return Clip(Status.NOISE_SUPPRESSION, detail)
    if np.quantile(abs(levels.pilot_phase), 0.9) > MAX_PILOT_PHASE:
        return Clip(Status.PILOT_LOST, "the pilot cannot be followed: samples were lost, or noise covers it")
    first, last = levels.amplitude[[0, -1]]
    noise = (levels.noise * levels.disturbance)[[0, -1]].max()
    # The room's echo of the step before, and noise, also move a weak check step.
    share = MAX_CHECK_CHANGE_IN_BURSTS if timeline.has_bursts else MAX_CHECK_CHANGE
    if abs(first - last) > share * max(first, last) + 0.05 * levels.amplitude.max() + 5 * noise:
        detail = (
            f"a repeated step changed by {20 * np.log10(last / first):+.1f} dB: "
            "noise suppression erased the tone, or the amplifier or the emitter changed"
        )
        return Clip(Status.PROBE_CHANGED, detail)
    return None
