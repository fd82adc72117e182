"""The beeps that warn a room before its first ultrasound."""

import numpy as np

from micbench.signals.modulation import fade
from micbench_instruments import Clock, Player

BEEP_HZ = 2_000
BEEP_S, PERIOD_S = 0.15, 0.5
OVER_MARKERS_DB = 6


def sound_warning(player: Player, clock: Clock, seconds: float, marker_dbfs: float) -> None:
    """Beep on the loudspeaker for that long. Each beep is followed by silence, so the last has died away."""
    rate_hz, peak = player.rate_hz, np.sqrt(2) * 10 ** ((marker_dbfs + OVER_MARKERS_DB) / 20)
    beep = fade(peak * np.sin(2 * np.pi * BEEP_HZ * np.arange(round(BEEP_S * rate_hz)) / rate_hz), rate_hz)
    left = np.tile(np.pad(beep, (0, round((PERIOD_S - BEEP_S) * rate_hz))), int(seconds / PERIOD_S))
    try:
        player.play(np.column_stack([left, np.zeros_like(left)]))
        clock.sleep(seconds)
    finally:
        player.stop()
