"""The DT-8852, a meter that a person reads, and a measurement microphone, in the bench file."""

from typing import TYPE_CHECKING

from pydantic import Field

from micbench.rig.config.section import File
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import MeterSettings
from micbench.signals.units import Decibels
from micbench_instruments import Dt8852, InstrumentError, MeasurementMicrophone, Meter, OperatorMeter
from micbench_instruments.calibration import read_calibration

if TYPE_CHECKING:
    from micbench.rig.config.bench_file import Bench


class Dt8852Settings(MeterSettings):
    """A CEM DT-8852 on a serial port."""

    port: str = Field(min_length=1, description='its serial port, such as "COM3" or "/dev/ttyUSB0"')

    def open(self, parts: OpenParts) -> Meter:
        return Dt8852(self.port, parts.clock)


class OperatorMeterSettings(MeterSettings):
    """Any meter with a display, which a person reads."""

    needs_operator = True

    def open(self, parts: OpenParts) -> Meter:
        return OperatorMeter(parts.operator)


class MicrophoneSettings(MeterSettings):
    """A measurement microphone on the sound card's first input."""

    measures_carrier = True

    full_scale_db_spl: Decibels = Field(
        ge=60, le=200, description="the level of a 1 kHz sine that just fills the microphone's input"
    )
    calibration: File | None = None

    @property
    def needs_card(self) -> bool:
        return True

    def check_bench(self, bench: "Bench") -> None:
        try:
            if self.calibration:
                read_calibration(self.calibration)
        except (InstrumentError, ValueError) as error:
            raise ValueError(f"meter.calibration: {error}") from error

    def open(self, parts: OpenParts) -> Meter:
        calibration = read_calibration(self.calibration) if self.calibration else None
        return MeasurementMicrophone(
            parts.player, full_scale_db_spl=self.full_scale_db_spl, calibration=calibration
        )
