"""The paths from the two speakers to a receiver: the direct sound, its echoes and a reverberant tail."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy import fft

from micbench.sim.physics.air import SPEED_M_PER_S, air_loss_db_per_m, spreading
from micbench.sim.physics.emitter import REFERENCE_DISTANCE_M, Emitter
from micbench.sim.physics.phone_model import PhoneModel
from micbench.sim.physics.rooms import Conditions, Range
from micbench.sim.physics.spectra import (
    AUDIBLE_BINS,
    RATE_HZ,
    WIDE_BINS,
    WIDE_HZ,
    WIDE_RATE_HZ,
    WINDOW,
    from_db,
)
from micbench.sim.randomness import random_for

LOUDSPEAKER_DISTANCE_M = 0.25
AUDIBLE_DIRECTIVITY_FACTOR = 2.0
NEAREST_SURFACE_M = 1.0
HARD_SURFACE = 0.9  # The share of the pressure that it reflects.
ROUND_TRIPS = 3  # Of the standing wave. The fourth would be 60 dB down.
NEIGHBOUR_DB, NEIGHBOUR_LATE_M = -20.0, (0.01, 0.06)
_AIR_LOSS_DB_PER_M = air_loss_db_per_m(WIDE_HZ)


@dataclass(frozen=True)
class Placement:
    distance_m: float = REFERENCE_DISTANCE_M
    aim_m: float = 0.0  # The point of the stack that is on the beam's axis.
    seating: int = 0
    loudspeaker: Literal["phones", "emitter"] = "phones"
    offsets_m: tuple[tuple[str, float], ...] = ()  # The places of phones in a shuffled stack, by name.
    angle_deg: float = 0.0  # Of the phones' ports, from facing the emitter.
    in_case: bool = False
    alone: bool = False  # The other phones have been taken out of the stack.


@dataclass(frozen=True)
class Spot:
    """Where a receiver is meant to stand in the stack. Only phones are reseated."""

    name: str
    phone: PhoneModel | None = None

    @property
    def is_phone(self) -> bool:
        return self.phone is not None

    def across_m(self, placement: Placement) -> float:
        """Its distance from the beam's axis."""
        if not self.phone:
            return -placement.aim_m
        place_m = dict(placement.offsets_m).get(self.phone.name, self.phone.offset_m)
        return place_m + self.phone.undeclared_offset_m - placement.aim_m


class Paths:
    """The responses at one spot, per pascal at 1 m on the source's axis, kept until something moves."""

    def __init__(self, conditions: Conditions, emitter: Emitter, seed: int, spot: Spot) -> None:
        self._conditions, self._emitter, self._seed, self._spot = conditions, emitter, seed, spot
        self._audible = lru_cache(maxsize=2)(self._audible_path)
        self.from_emitter = lru_cache(maxsize=1)(self._ultrasonic_path)

    def from_loudspeaker(self, placement: Placement) -> np.ndarray:
        if placement.loudspeaker == "emitter":
            return self._audible("talker", placement)
        misplaced_m = self._conditions.meter_misplaced_m * (not self._spot.is_phone)
        distance_m = LOUDSPEAKER_DISTANCE_M + self._drawn("meter's place", (-misplaced_m, misplaced_m))
        facing = Placement(distance_m, self._spot.across_m(Placement()), placement.seating)
        return self._audible("loudspeaker", facing)

    def from_distortion(self, placement: Placement) -> np.ndarray:
        """At audible frequencies the piston is too small to make a beam."""
        return self._audible("distortion", placement)

    def _audible_path(self, source: str, placement: Placement) -> np.ndarray:
        range_m, _ = self._geometry(placement)
        path = _direct(range_m, AUDIBLE_BINS)
        conditions = self._conditions
        surface = "table_below_m" if source == "distortion" else "loudspeaker_surface_m"
        if below := getattr(conditions, surface):
            path += HARD_SURFACE * _direct(math.hypot(range_m, 2 * self._drawn(surface, below)), AUDIBLE_BINS)
        if math.isfinite(self._conditions.volume_m3):
            envelope = self._tail_envelope(range_m, self._conditions.audible_t60_s, RATE_HZ)
            tail = envelope * self._random(source, placement).standard_normal(len(envelope), np.float32)
            path += fft.rfft(tail / AUDIBLE_DIRECTIVITY_FACTOR**0.5, WINDOW)
        return path

    def _ultrasonic_path(self, placement: Placement) -> np.ndarray:
        range_m, sine_off_axis = self._geometry(placement)
        path = self._beam(range_m, sine_off_axis)
        if self._conditions.near_field:
            path *= self._emitter.near_field(WIDE_HZ, range_m).astype(np.float32)
        path += sum(self._echoes(placement, range_m, sine_off_axis))
        if math.isfinite(self._conditions.volume_m3):
            envelope = self._tail_envelope(range_m, self._conditions.ultrasonic_t60_s, WIDE_RATE_HZ)
            noise = self._random("emitter", placement).standard_normal(2 * len(envelope), np.float32)
            tail = envelope * noise.view(np.complex64) / 2**0.5
            path += fft.fft(tail, WIDE_BINS) * _diffuse_share(self._emitter)
        if phone := self._spot.phone:
            path *= from_db(-phone.carrier_loss_db(placement.angle_deg, placement.in_case))
        return path

    def _beam(self, range_m: float, sine_off_axis: float) -> np.ndarray:
        return _direct(range_m, WIDE_BINS) * self._emitter.beam(WIDE_HZ, sine_off_axis)

    def _echoes(self, placement: Placement, range_m: float, sine_off_axis: float) -> Iterator[np.ndarray]:
        """The ultrasound's single reflections: off the table, back off the emitter, and off neighbours."""
        conditions = self._conditions
        if conditions.table_below_m:
            down_m = 2 * self._drawn("table_below_m", conditions.table_below_m) + range_m * sine_off_axis
            path_m = math.hypot(range_m * math.sqrt(1 - sine_off_axis**2), down_m)
            yield HARD_SURFACE * self._beam(path_m, down_m / path_m)
        if product := self._drawn("standing wave", conditions.standing_wave):
            for trips in range(1, ROUND_TRIPS + 1):
                yield product**trips * self._beam((2 * trips + 1) * range_m, sine_off_axis)
        if self._spot.is_phone and not placement.alone:
            random = random_for("neighbours", self._seed, self._spot.name, placement.seating)
            for late_m in random.uniform(*NEIGHBOUR_LATE_M, conditions.neighbour_echoes).tolist():
                as_loud = (range_m + late_m) / range_m
                yield from_db(NEIGHBOUR_DB) * as_loud * self._beam(range_m + late_m, sine_off_axis)

    def _drawn(self, what: str, between: Range) -> float:
        """A fixed feature of this room."""
        return random_for(what, self._seed).uniform(*between)

    def _geometry(self, placement: Placement) -> tuple[float, float]:
        """The range, and the sine of the angle off the axis."""
        error_m = self._conditions.seating_error_m * self._spot.is_phone
        random = random_for("seating", self._seed, self._spot.name, placement.seating)
        along_m = placement.distance_m + random.uniform(-error_m, error_m)
        across_m = self._spot.across_m(placement) + random.uniform(-error_m, error_m)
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
