"""Reading the meter while something sounds."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import cast

from micbench.errors import HardwareError, InputError
from micbench.rig.drivers.hardware import Hardware, retried
from micbench.rig.transmitter import Sound, Transmitter
from micbench.signals import markers
from micbench.signals.acoustics import power_difference_db
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Step, Ultrasound
from micbench_instruments import (
    InstrumentError,
    Meter,
    Reading,
    SettingError,
    Weighting,
    weighting_gain,
)

SETTLE_S = 0.3  # For the room. A meter that needs longer waits by itself.
CARRIER_SETTLE_S = 0.15
SLOWEST_METER_S = 10  # One on the wrong weighting must be switched first.
OPERATOR_S = 90  # How long a sound plays while a person reads the meter.
CARRIER_BAND_HZ = 300

STEADY_WITHIN_DB = 0.2
MAX_STEADY_READINGS = 5
PILOT_S, BACKGROUND_S = 0.5, 0.6
MAX_BACKGROUND_READINGS = 3
MIN_PILOT_OVER_BACKGROUND_DB = 10
NEGLIGIBLE_BELOW_PILOT_DB = 20  # Such a background adds 0.04 dB.


def pilot_tone_weights(weighting: str) -> tuple[float, ...]:
    return tuple((weighting_gain(markers.PILOT_TONES_HZ, cast(Weighting, weighting)) ** 2).tolist())


class Metering:
    """The meter's readings. Each has a `number`, which `before_sound` is told, as for a take."""

    def __init__(
        self, hardware: Hardware, transmitter: Transmitter, before_sound: Callable[[int], None]
    ) -> None:
        self._hardware, self._transmitter, self._before_sound = hardware, transmitter, before_sound

    @property
    def _meter(self) -> Meter:
        if self._hardware.meter is None:
            raise InputError("this experiment needs a [meter] in the bench file")
        return self._hardware.meter

    def read(self, sound: Sound, seconds: float, number: int | None, steady: bool = False) -> Reading:
        """The A-weighted level while the sound plays.

        Noise can only add to a `steady` sound, so that is read until the two lowest readings agree.
        """
        if self._meter.needs_operator and isinstance(sound, Step | Ultrasound):
            raise InputError(
                "nobody may read the meter while the ultrasound is on: "
                "this needs a meter that the computer reads, or a microphone"
            )
        return retried(partial(self._read, sound, seconds, number, steady))

    def read_pilot(self, number: int) -> Reading:
        """The pilot's own level, with the background taken out."""
        background = self.read(None, BACKGROUND_S, number)
        rate_hz = self._hardware.player.rate_hz
        one_period = Audio(markers.pilot(1, rate_hz), rate_hz).cut(0.5, markers.PILOT_PERIOD_S)
        pilot = self.read(one_period.scaled(self._transmitter.marker_rms), PILOT_S, None, steady=True)
        for _ in range(0 if self._meter.needs_operator else MAX_BACKGROUND_READINGS - 1):
            if background.level_db > pilot.level_db - NEGLIGIBLE_BELOW_PILOT_DB:  # It may have been a bump.
                background = min(background, self.read(None, BACKGROUND_S, None), key=_level_db)
        if pilot.under_range or pilot.level_db < background.level_db + MIN_PILOT_OVER_BACKGROUND_DB:
            raise HardwareError(
                f"the meter reads {pilot.level_db:.1f} dB with the pilot and "
                f"{background.level_db:.1f} dB without. "
                f"It must be in range and {MIN_PILOT_OVER_BACKGROUND_DB} dB louder: is the loudspeaker on? "
                "Turn it up, or raise sound_card.level_dbfs"
            )
        if background.under_range:
            return pilot
        return replace(pilot, level_db=power_difference_db(pilot.level_db, background.level_db))

    def read_carrier(self, step: Step, number: int) -> Reading:
        """The unweighted level in a narrow band round the carrier."""
        return retried(partial(self._read_carrier, step, number))

    def _read(self, sound: Sound, seconds: float, number: int | None, steady: bool) -> Reading:
        meter, readings = self._meter, list[Reading]()
        most = MAX_STEADY_READINGS if steady and not meter.needs_operator else 1
        with self._sounding(sound, OPERATOR_S if meter.needs_operator else most * seconds, number, SETTLE_S):
            for _ in range(most):
                readings = sorted([*readings, meter.read(seconds)], key=_level_db)
                if (
                    len(readings) > 1
                    and readings[1].level_db - readings[0].level_db <= STEADY_WITHIN_DB + 1e-9
                ):
                    break
        return readings[0]

    def _read_carrier(self, step: Step, number: int) -> Reading:
        band_level_db = getattr(self._meter, "band_level_db", None)
        if band_level_db is None:
            raise InputError(
                "only a measurement microphone, sampled at 96 kHz or more, can measure the carrier"
            )
        low_hz, high_hz = step.carrier_hz - CARRIER_BAND_HZ, step.carrier_hz + CARRIER_BAND_HZ
        with self._sounding(step, step.dwell_s, number, CARRIER_SETTLE_S):
            try:
                return Reading(band_level_db(step.dwell_s, low_hz, high_hz), "Z", False)
            except SettingError as error:
                raise InputError(f"{error}: see sound_card.rate_hz and meter.calibration") from error

    @contextlib.contextmanager
    def _sounding(self, sound: Sound, seconds: float, number: int | None, settle_s: float) -> Iterator[None]:
        clock, lasts_s = self._hardware.clock, settle_s + seconds + SLOWEST_METER_S
        cue = self._transmitter.prepare_steady(sound, lasts_s)
        if number is not None:
            self._before_sound(number)
        with self._transmitter.sounding(cue):
            began_s = clock.monotonic()
            clock.sleep(settle_s)
            yield
            if sound is not None and clock.monotonic() - began_s > lasts_s:
                raise InstrumentError("the meter was read only after the sound had ended")


def _level_db(reading: Reading) -> float:
    return reading.level_db
