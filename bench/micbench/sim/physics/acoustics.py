"""The paths from the two speakers to a receiver: the direct sound and a statistical reverberant tail."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy import fft

from micbench.sim.physics.air import SPEED_M_PER_S, air_loss_db_per_m, spreading
from micbench.sim.physics.emitter import REFERENCE_DISTANCE_M, Emitter
from micbench.sim.physics.spectra import AUDIBLE_BINS, RATE_HZ, WIDE_BINS, WIDE_HZ, WIDE_RATE_HZ, WINDOW
from micbench.sim.randomness import random_for

LOUDSPEAKER_DISTANCE_M = 0.25
AUDIBLE_DIRECTIVITY_FACTOR = 2.0
NEAREST_SURFACE_M = 1.0
_AIR_LOSS_DB_PER_M = air_loss_db_per_m(WIDE_HZ)


@dataclass(frozen=True)
class Conditions:
    volume_m3: float = math.inf
    audible_t60_s: float = 0.4
    ultrasonic_t60_s: float = 0.13
    meter_error_db: float = 0.0
    seating_error_m: float = 0.0
    noise_db_spl: float = 40.0


ROOMS = {"free": Conditions(), "lab": Conditions(volume_m3=60, meter_error_db=1.0, seating_error_m=0.005)}


@dataclass(frozen=True)
class Placement:
    distance_m: float = REFERENCE_DISTANCE_M
    aim_m: float = 0.0  # The point of the stack that is on the beam's axis.
    seating: int = 0
    loudspeaker: Literal["phones", "emitter"] = "phones"


@dataclass(frozen=True)
class Spot:
    """Where a receiver is meant to stand in the stack. Only phones are reseated."""

    name: str
    offset_m: float = 0.0
    is_phone: bool = False


class Paths:
    """The responses at one spot, per pascal at 1 m on the source's axis, kept until something moves."""

    def __init__(self, conditions: Conditions, emitter: Emitter, seed: int, spot: Spot) -> None:
        self._conditions, self._emitter, self._seed, self._spot = conditions, emitter, seed, spot
        self._audible = lru_cache(maxsize=2)(self._audible_path)
        self.from_emitter = lru_cache(maxsize=1)(self._ultrasonic_path)

    def from_loudspeaker(self, placement: Placement) -> np.ndarray:
        if placement.loudspeaker == "emitter":
            return self._audible("talker", placement)
        facing = Placement(LOUDSPEAKER_DISTANCE_M, self._spot.offset_m, placement.seating)
        return self._audible("loudspeaker", facing)

    def from_distortion(self, placement: Placement) -> np.ndarray:
        """At audible frequencies the piston is too small to make a beam."""
        return self._audible("distortion", placement)

    def _audible_path(self, source: str, placement: Placement) -> np.ndarray:
        range_m, _ = self._geometry(placement)
        path = _direct(range_m, AUDIBLE_BINS)
        if math.isfinite(self._conditions.volume_m3):
            envelope = self._tail_envelope(range_m, self._conditions.audible_t60_s, RATE_HZ)
            tail = envelope * self._random(source, placement).standard_normal(len(envelope), np.float32)
            path += fft.rfft(tail / AUDIBLE_DIRECTIVITY_FACTOR**0.5, WINDOW)
        return path

    def _ultrasonic_path(self, placement: Placement) -> np.ndarray:
        range_m, sine_off_axis = self._geometry(placement)
        path = _direct(range_m, WIDE_BINS) * self._emitter.beam(WIDE_HZ, sine_off_axis)
        if math.isfinite(self._conditions.volume_m3):
            envelope = self._tail_envelope(range_m, self._conditions.ultrasonic_t60_s, WIDE_RATE_HZ)
            noise = self._random("emitter", placement).standard_normal(2 * len(envelope), np.float32)
            tail = envelope * noise.view(np.complex64) / 2**0.5
            path += fft.fft(tail, WIDE_BINS) * _diffuse_share(self._emitter)
        return path

    def _geometry(self, placement: Placement) -> tuple[float, float]:
        """The range, and the sine of the angle off the axis."""
        error_m = self._conditions.seating_error_m * self._spot.is_phone
        random = random_for("seating", self._seed, self._spot.name, placement.seating)
        along_m = placement.distance_m + random.uniform(-error_m, error_m)
        across_m = self._spot.offset_m - placement.aim_m + random.uniform(-error_m, error_m)
        range_m = max(math.hypot(along_m, across_m), self._emitter.diameter_m)
        return range_m, across_m / range_m

    def _random(self, source: str, placement: Placement) -> np.random.Generator:
        where = (round(placement.distance_m * 1_000), round(placement.aim_m * 1_000))
        seating = placement.seating * self._spot.is_phone
        return random_for("tail", self._seed, self._spot.name, source, seating, *where)

    def _tail_envelope(self, range_m: float, t60_s: float, rate_hz: int) -> np.ndarray:
        """For a source without directivity, whose images bring 4πc/V of energy a second, less the decay."""
        time_s = np.arange(round(t60_s * rate_hz), dtype=np.float32) / rate_hz
        first_reflection_s = math.hypot(range_m, 2 * NEAREST_SURFACE_M) / SPEED_M_PER_S
        start = math.sqrt(4 * math.pi * SPEED_M_PER_S / self._conditions.volume_m3 / rate_hz)
        return start * np.exp(time_s * (-3 * math.log(10) / t60_s)) * (time_s >= first_reflection_s)


def _direct(range_m: float, bins: int) -> np.ndarray:
    turns = np.arange(bins) * (RATE_HZ / WINDOW * range_m / SPEED_M_PER_S)
    phase = (turns - np.floor(turns)).astype(np.float32) * (-2 * np.pi)
    return spreading(_AIR_LOSS_DB_PER_M[:bins], range_m) * (np.cos(phase) + 1j * np.sin(phase))


@lru_cache(maxsize=1)
def _diffuse_share(emitter: Emitter) -> np.ndarray:
    return (emitter.directivity_factor(WIDE_HZ) ** -0.5).astype(np.float32)
