"""How sound gets from the emitter to a phone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import j1


@dataclass(frozen=True)
class Air:
    temperature_c: float = 20.0
    humidity_percent: float = 50.0

    @property
    def speed_m_per_s(self) -> float:
        return 343.2 * ((self.temperature_c + 273.15) / 293.15) ** 0.5

    def loss_db_per_m(self, frequency_hz: ArrayLike) -> np.ndarray:
        """ISO 9613-1, at sea-level pressure."""
        kelvin = self.temperature_c + 273.15
        ratio = kelvin / 293.15
        vapour = self.humidity_percent * 10 ** (4.6151 - 6.8346 * (273.16 / kelvin) ** 1.261)
        oxygen_hz = 24 + 4.04e4 * vapour * (0.02 + vapour) / (0.391 + vapour)
        nitrogen_hz = ratio**-0.5 * (9 + 280 * vapour * np.exp(-4.17 * (ratio ** (-1 / 3) - 1)))
        squared = np.square(np.asarray(frequency_hz, dtype=float))
        relaxation = 0.01275 * np.exp(-2239.1 / kelvin) / (oxygen_hz + squared / oxygen_hz)
        relaxation += 0.1068 * np.exp(-3352 / kelvin) / (nitrogen_hz + squared / nitrogen_hz)
        return 8.686 * squared * (1.84e-11 * ratio**0.5 + ratio**-2.5 * relaxation)

    def demodulation_loss_db(self, carrier_hz: ArrayLike, from_m: float, to_m: ArrayLike) -> np.ndarray:
        """The distance law: 12 dB per doubling, plus twice the air loss."""
        to_m = np.asarray(to_m, dtype=float)
        return 40 * np.log10(to_m / from_m) + 2 * self.loss_db_per_m(carrier_hz) * (to_m - from_m)

    def near_field_loss_db(
        self, carrier_hz: ArrayLike, diameter_m: float, distance_m: ArrayLike
    ) -> np.ndarray:
        """How much less a phone demodulates on the axis of a piston emitter than the distance law says."""
        distance_m, radius_m = np.asarray(distance_m, dtype=float), diameter_m / 2
        from_rim_m = np.hypot(distance_m, radius_m) - distance_m
        ripple = np.sinc(np.asarray(carrier_hz) * from_rim_m / self.speed_m_per_s)
        return -40 * np.log10(abs(ripple) * 2 * distance_m / (2 * distance_m + from_rim_m) + 1e-9)

    def off_axis_loss_db(
        self, carrier_hz: ArrayLike, diameter_m: float, offset_m: float, distance_m: float
    ) -> np.ndarray:
        """How much less a phone demodulates beside the axis of a piston emitter than on it."""
        path_m = np.hypot(offset_m, distance_m)
        phase = (
            np.pi * diameter_m * np.asarray(carrier_hz) / self.speed_m_per_s * abs(offset_m) / path_m + 1e-9
        )
        return self.demodulation_loss_db(carrier_hz, distance_m, path_m) - 40 * np.log10(
            abs(2 * j1(phase) / phase)
        )


def power_difference_db(total_db: float, part_db: float) -> float:
    """The level that remains when one of two unrelated sounds is taken away."""
    return float(10 * np.log10(max(10 ** (total_db / 10) - 10 ** (part_db / 10), 1e-12)))
