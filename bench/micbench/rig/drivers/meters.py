"""The DT-8852, the XL2, a meter that a person reads, and a measurement microphone, in the bench file."""

from typing import TYPE_CHECKING

from pydantic import Field

from micbench.rig.config.section import File
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import MeterSettings
from micbench.signals.units import Decibels, Hz
from micbench_instruments import (
    Dt8852,
    InstrumentError,
    MeasurementMicrophone,
    Meter,
    OperatorMeter,
    Xl2,
    open_input,
)
from micbench_instruments.calibration import read_calibration

if TYPE_CHECKING:
    from micbench.rig.config.bench_file import Bench

USB_MICROPHONE_RATE_HZ = 48_000  # The only rate of a UMIK-1.


class _SerialMeterSettings(MeterSettings):
    port: str = Field(min_length=1, description='its serial port, such as "COM3" or "/dev/ttyUSB0"')


class Dt8852Settings(_SerialMeterSettings):
    """A CEM DT-8852 on a serial port."""

    def open(self, parts: OpenParts) -> Meter:
        return Dt8852(self.port, parts.clock)


class Xl2Settings(_SerialMeterSettings):
    """An NTi Audio XL2 with its Remote Measurement licence, on USB."""

    def open(self, parts: OpenParts) -> Meter:
        return Xl2(self.port, parts.clock)


class OperatorMeterSettings(MeterSettings):
    """Any meter with a display, which a person reads."""

    needs_operator = True

    def open(self, parts: OpenParts) -> Meter:
        return OperatorMeter(parts.operator)


class MicrophoneSettings(MeterSettings):
    """A measurement microphone on the sound card's first input, or on an input `device` of its own."""

    measures_carrier = True

    full_scale_db_spl: Decibels = Field(
        ge=60, le=200, description="the level of a 1 kHz sine that just fills the microphone's input"
    )
    calibration: File | None = None
    device: str | None = Field(default=None, min_length=1)
    rate_hz: Hz | None = Field(default=None, ge=16_000, le=768_000)

    @property
    def needs_card(self) -> bool:
        return self.device is None

    def check_bench(self, bench: Bench) -> None:
        if self.rate_hz and not self.device:
            raise ValueError(
                "meter.rate_hz: it needs meter.device. The sound card's input runs at the card's rate"
            )
        try:
            if self.calibration:
                read_calibration(self.calibration)
        except (InstrumentError, ValueError) as error:
            raise ValueError(f"meter.calibration: {error}") from error

    def open(self, parts: OpenParts) -> Meter:
        calibration = read_calibration(self.calibration) if self.calibration else None
        rate_hz = round(self.rate_hz or USB_MICROPHONE_RATE_HZ)
        source = (
            parts.enter_context(open_input(self.device, rate_hz, parts.clock))
            if self.device
            else parts.player
        )
        return MeasurementMicrophone(
            source, full_scale_db_spl=self.full_scale_db_spl, calibration=calibration
        )
