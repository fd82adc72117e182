"""Everything that makes one simulated phone differ from another."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from micbench.sim.physics.spectra import fade_out, high_pass


@dataclass(frozen=True)
class PhoneModel:
    """Sound passes the port, the diaphragm (`p + k2·p²`), the electronics and then the processing."""

    name: str
    brand: str = "Simulated"
    model: str = "Phone"
    kind: Literal["adb", "browser", "app"] = "adb"
    offset_m: float = 0.0  # Along the stack, as the bench file declares it.
    undeclared_offset_m: float = 0.0

    resonance_hz: float = 27_000.0
    resonance_db: float = 15.0
    width_below_hz: float = 5_000.0  # From the resonance to where the port's gain is 9 dB lower.
    width_above_hz: float = 5_000.0
    skew_db: float = 0.0  # Added well above the resonance, and taken away well below it.

    side_loss_db: float = 0.0  # Of the carrier at the port, turned 90° away. From behind it is twice that.
    case_loss_db: float = 0.0  # Of the carrier, while the phone is in its case.

    k2_per_pa: float = 5e-4
    saturation_pa: float = 1_500.0  # The square term is k2·p² / (1 + (p / saturation)²).

    low_cut_hz: float = 100.0
    tilt_db_per_octave: float = 0.0  # At 1 kHz. It levels off two octaves either side.
    presence_db: float = 0.0  # A broad bump at 5 kHz.
    bump_db: float = 0.0  # A narrow bump, or a dip, that is 0.4 octave wide at half its height.
    bump_hz: float = 1_000.0
    full_scale_db_spl: float = 120.0  # The 1 kHz sine that just clips, before AGC.
    rate_hz: int = 48_000
    drift_ppm: float = 0.0

    agc: bool = False  # The "unprocessed" source bypasses this and noise suppression.
    noise_suppression: bool = False
    settled_suppression: bool = False  # A gentler kind, which remembers the noise from take to take.
    silent_sources: tuple[str, ...] = ()

    def port_response(self, frequency_hz: np.ndarray) -> np.ndarray:
        """The pressure on the diaphragm relative to that outside. It is one below 10 kHz."""
        detuning_hz = frequency_hz - self.resonance_hz
        x = np.where(detuning_hz < 0, detuning_hz / self.width_below_hz, detuning_hz / self.width_above_hz)
        gain_db = self.resonance_db - 30 * np.log10(1 + x * x) + self.skew_db * np.tanh(detuning_hz / 2_000)
        return 10 ** (gain_db * (1 - fade_out(frequency_hz, 10_000, 17_000)) / 20)

    def carrier_loss_db(self, angle_deg: float, in_case: bool) -> float:
        return self.side_loss_db * (1 - math.cos(math.radians(angle_deg))) + self.case_loss_db * in_case

    def audio_response(self, frequency_hz: np.ndarray) -> np.ndarray:
        """The electronics and the anti-alias filter, relative to their gain at 1 kHz."""
        return self._electronics(frequency_hz) / float(abs(self._electronics(np.array(1_000.0))))

    def _electronics(self, frequency_hz: np.ndarray) -> np.ndarray:
        octaves = np.log2(np.maximum(frequency_hz, 1) / 1_000)
        tilt_db = self.tilt_db_per_octave * 2 * np.tanh(octaves / 2)
        presence_db = self.presence_db * np.exp(-((octaves - 2.32) ** 2))
        presence_db += self.bump_db * 0.5 ** (((octaves - np.log2(self.bump_hz / 1_000)) / 0.2) ** 2)
        anti_alias = fade_out(frequency_hz, 15_000, 21_000) ** 1.25
        return high_pass(frequency_hz, self.low_cut_hz) * 10 ** ((tilt_db + presence_db) / 20) * anti_alias

    def square_term_pa(self, envelope_pa2: np.ndarray) -> np.ndarray:
        """The square term's mean over one cycle of a carrier with this squared amplitude."""
        root = np.sqrt(1 + envelope_pa2 / self.saturation_pa**2)
        return self.k2_per_pa * envelope_pa2 / (root * (1 + root))
