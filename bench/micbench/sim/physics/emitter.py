"""The ultrasonic emitter, a baffled piston, and the amplifier that drives it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import j1

from micbench.sim.physics.air import SPEED_M_PER_S, air_loss_db_per_m, spreading
from micbench.sim.physics.spectra import from_db, pascals

AMPLIFIER_GAIN_DB = 20
AMPLIFIER_INPUT_OHM = 10_000
USUAL_DRIVE_VPP = 1.0
USUAL_CARRIER_V = USUAL_DRIVE_VPP / 4 * from_db(AMPLIFIER_GAIN_DB)  # Peak, at the terminals, halved by AM.
REFERENCE_DISTANCE_M = 0.3


@dataclass(frozen=True)
class Emitter:
    sensitivity_db_spl: float = 90.0  # At 1 m on the axis, for 1 Vrms at its terminals, at `peak_hz`.
    peak_hz: float = 27_000.0
    q: float = 1.0  # Of each of its two band-pass sections.
    diameter_m: float = 0.025
    distortion_db_spl: float = 20.0  # The audible probe tone that it makes itself: at 0.3 m, usual drive.

    def response(self, frequency_hz: np.ndarray) -> np.ndarray:
        """Pascals per volt at 1 m on the axis, in lossless air."""
        s = 1j * frequency_hz / self.peak_hz
        band_pass = s / self.q / (s * s + s / self.q + 1)
        to_one_metre = float(spreading(air_loss_db_per_m(np.array(self.peak_hz)), 1.0))
        return pascals(self.sensitivity_db_spl) / to_one_metre * band_pass**2

    @property
    def distortion_pa_per_v2(self) -> float:
        """Pascals at 1 m per square volt. Squaring 100 % AM leaves a tone of the carrier's peak squared."""
        return 2**0.5 * pascals(self.distortion_db_spl) * REFERENCE_DISTANCE_M / USUAL_CARRIER_V**2

    def beam(self, frequency_hz: np.ndarray, sine_off_axis: float) -> np.ndarray:
        """The far-field pressure relative to that on the axis."""
        x = np.maximum(self._ka(frequency_hz) * abs(sine_off_axis), 1e-6)
        return 2 * j1(x) / x

    def near_field(self, frequency_hz: np.ndarray, distance_m: np.ndarray | float) -> np.ndarray:
        """The exact pressure on the axis, relative to the far field's."""
        half_k, radius_m = np.pi * np.maximum(frequency_hz, 1) / SPEED_M_PER_S, self.diameter_m / 2
        from_rim_m = np.hypot(distance_m, radius_m) - distance_m
        return np.sin(half_k * from_rim_m) / (half_k * radius_m**2 / (2 * distance_m))

    def directivity_factor(self, frequency_hz: np.ndarray) -> np.ndarray:
        ka = np.maximum(self._ka(frequency_hz.astype(float)), 1e-3)
        return ka**2 / (1 - j1(2 * ka) / ka)

    def _ka(self, frequency_hz: np.ndarray) -> np.ndarray:
        return frequency_hz * (np.pi * self.diameter_m / SPEED_M_PER_S)
