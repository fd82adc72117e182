"""The two instruments that listen beside the phones: a sound level meter and a measurement microphone."""

from collections.abc import Callable
from functools import partial

import numpy as np
import soxr

from micbench.sim.physics.acoustics import Spot
from micbench.sim.physics.microphone import Microphone, linear_transducer
from micbench.sim.physics.room import Room
from micbench.sim.physics.spectra import (
    AUDIBLE_HZ,
    OVERSAMPLING,
    RATE_HZ,
    WIDE_HZ,
    db_spl,
    fade_out,
    from_db,
    pascals,
    weighting_response,
)
from micbench.sim.physics.streaming import StreamingMicrophone
from micbench.sim.ports import Record
from micbench.sim.randomness import random_for

SPOT = Spot("meter")
MICROPHONE_FULL_SCALE_DB_SPL = 134.0


def calibration_error_db(room: Room) -> float:
    return room.conditions.meter_error_db * random_for("meter", room.seed).uniform(-1, 1)


class SoundLevelMeter:
    """An ordinary meter: deaf above 16 kHz, and so to the carrier."""

    def __init__(self, room: Room) -> None:
        self._room = room
        capsule = fade_out(AUDIBLE_HZ, 10_000, 16_000) * from_db(calibration_error_db(room))
        self._microphones = {
            weighting: Microphone(
                room, SPOT, linear_transducer(capsule * weighting_response(AUDIBLE_HZ, weighting))
            )
            for weighting in "AC"
        }

    def level_db(self, start_s: float, stop_s: float, weighting: str) -> float:
        start, stop = self._room.sample_at(start_s), self._room.sample_at(stop_s)
        pressure = self._microphones[weighting].samples(min(start, stop - 1), stop)
        return float(db_spl(np.sqrt(np.mean(pressure**2))))


class MeasurementMicrophone:
    """Flat and linear. It has the meter's calibration error."""

    MARGIN = RATE_HZ // 100  # For the resampler to settle.
    STREAM_MARGIN = (
        6 * RATE_HZ // 1_000
    )  # With its step and ringing, within the 11 ms that a card has queued.

    def __init__(self, room: Room) -> None:
        self._room = room
        self._gain = from_db(calibration_error_db(room)) / (2**0.5 * pascals(MICROPHONE_FULL_SCALE_DB_SPL))
        self._microphone = Microphone(
            room, SPOT, linear_transducer(np.full_like(WIDE_HZ, self._gain)), OVERSAMPLING
        )

    def record(self, start_s: float, stop_s: float, rate_hz: int) -> np.ndarray:
        return self._convert(self._microphone.samples, self.MARGIN, start_s, stop_s, rate_hz)

    def stream(self) -> Record:
        """As `record`, for one short stretch after another from now on. It is quick enough for real time."""
        microphone = StreamingMicrophone(self._room, SPOT)
        return partial(
            self._convert, lambda *span: self._gain * microphone.samples(*span), self.STREAM_MARGIN
        )

    def _convert(
        self,
        render: Callable[[int, int], np.ndarray],
        margin: int,
        start_s: float,
        stop_s: float,
        rate_hz: int,
    ) -> np.ndarray:
        start, stop = self._room.sample_at(start_s), self._room.sample_at(stop_s)
        samples = render(start - margin, stop + margin)
        samples = soxr.resample(samples, RATE_HZ * OVERSAMPLING, rate_hz)[margin * rate_hz // RATE_HZ :]
        return np.clip(samples[: round((stop_s - start_s) * rate_hz)], -1, 1)
