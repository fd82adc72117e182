"""Reading the meter while something sounds."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar, cast

from micbench.errors import HardwareError, InputError
from micbench.rig.drivers.hardware import Hardware, retried
from micbench.rig.transmitter import Stage
from micbench.signals import markers
from micbench.signals.acoustics import power_difference_db
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Step, Ultrasound
from micbench_instruments import (
    InstrumentError,
    MeasurementMicrophone,
    Meter,
    Reading,
    SettingError,
    Weighting,
    weighting_gain,
)

SETTLE_S = 0.3  # For the room. A meter that needs longer waits by itself.
SLOWEST_METER_S = 10  # One on the wrong weighting must be switched first.
OPERATOR_S = 90  # How long a sound plays while a person reads the meter.
MIN_PILOT_OVER_BACKGROUND_DB = 10
CARRIER_BAND_HZ = 300

Sound = Audio | Step | Ultrasound | None
Result = TypeVar("Result")


def pilot_tone_weights(weighting: str) -> tuple[float, ...]:
    return tuple((weighting_gain(markers.PILOT_TONES_HZ, cast(Weighting, weighting)) ** 2).tolist())


class Metering:
    def __init__(self, hardware: Hardware, stage: Stage) -> None:
        self._hardware, self._stage = hardware, stage

    @property
    def _meter(self) -> Meter:
        if self._hardware.meter is None:
            raise InputError("this experiment needs a [meter] in the bench file")
        return self._hardware.meter

    def read(self, sound: Sound, seconds: float, ready: Callable[[], None]) -> Reading:
        meter = self._meter
        if meter.needs_operator and isinstance(sound, Step | Ultrasound):
            raise InputError(
                "nobody may read the meter while the ultrasound is on: this needs a DT-8852 or a microphone"
            )
        return self._during(
            sound, OPERATOR_S if meter.needs_operator else seconds, ready, lambda: meter.read(seconds)
        )

    def read_pilot(self, ready: Callable[[], None]) -> Reading:
        """The pilot's own level, with the background taken out."""
        background = self.read(None, 0.6, ready)
        rate_hz = self._hardware.player.rate_hz
        one_period = Audio(markers.pilot(1, rate_hz), rate_hz).cut(0.5, markers.PILOT_PERIOD_S)
        pilot = self.read(one_period.scaled(self._stage.marker_rms), 1.0, lambda: None)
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

    def read_carrier(self, step: Step, ready: Callable[[], None]) -> Reading:
        microphone = self._meter
        if not isinstance(microphone, MeasurementMicrophone):
            raise InputError(
                'only a meter of kind "microphone", on a card at 96 kHz or more, can measure the carrier'
            )

        def read() -> float:
            low_hz, high_hz = step.carrier_hz - CARRIER_BAND_HZ, step.carrier_hz + CARRIER_BAND_HZ
            try:
                return microphone.band_level_db(step.dwell_s, low_hz, high_hz)
            except SettingError as error:
                raise InputError(f"{error}: see sound_card.rate_hz and meter.calibration") from error

        return Reading(self._during(step, step.dwell_s, ready, read, 0.15), "Z", False)

    def _during(
        self,
        sound: Sound,
        seconds: float,
        ready: Callable[[], None],
        read: Callable[[], Result],
        settle_s: float = SETTLE_S,
    ) -> Result:
        clock, lasts_s = self._hardware.clock, settle_s + seconds + SLOWEST_METER_S

        def attempt() -> Result:
            with self._stage.sounding(sound, lasts_s, ready):
                began_s = clock.monotonic()
                clock.sleep(settle_s)
                result = read()
                if sound is not None and clock.monotonic() - began_s > lasts_s:
                    raise InstrumentError("the meter was read only after the sound had ended")
                return result

        return retried(attempt)
