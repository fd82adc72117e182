"""Sound in air at standard pressure, after ISO 9613-1."""

import math

import numpy as np

TEMPERATURE_C = 20
HUMIDITY_PERCENT = 50
SPEED_M_PER_S = 343.2


def air_loss_db_per_m(frequency_hz: np.ndarray) -> np.ndarray:
    kelvin = TEMPERATURE_C + 273.15
    warmth = kelvin / 293.15
    vapour_percent = HUMIDITY_PERCENT * 10 ** (4.6151 - 6.8346 * (273.16 / kelvin) ** 1.261)
    oxygen_hz = 24 + 4.04e4 * vapour_percent * (0.02 + vapour_percent) / (0.391 + vapour_percent)
    nitrogen_hz = warmth**-0.5 * (9 + 280 * vapour_percent * math.exp(-4.17 * (warmth ** (-1 / 3) - 1)))
    squared = frequency_hz**2
    oxygen = 0.01275 * math.exp(-2239.1 / kelvin) / (oxygen_hz + squared / oxygen_hz)
    nitrogen = 0.1068 * math.exp(-3352 / kelvin) / (nitrogen_hz + squared / nitrogen_hz)
    return 8.686 * squared * (1.84e-11 * warmth**0.5 + warmth**-2.5 * (oxygen + nitrogen))


def spreading(loss_db_per_m: np.ndarray, distance_m: float) -> np.ndarray:
    """The pressure at a distance, relative to that at 1 m in lossless air."""
    return np.exp(loss_db_per_m * (-distance_m * math.log(10) / 20)) / distance_m
