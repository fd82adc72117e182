"""Everything that a lab's own driver needs. docs/extending.md shows how to write one."""

from micbench.rig.config.section import File
from micbench.rig.drivers.devices import Axis, Generator
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import (
    AxisSettings,
    Finding,
    GeneratorSettings,
    MeterSettings,
    RailSettings,
    RecorderSettings,
)
from micbench.rig.drivers.visa import VisaGeneratorSettings
from micbench_devices.recorder import PhoneError, PhoneInfo, Recorder, Recording
from micbench_instruments import InstrumentError, Meter, Reading, SettingError
from micbench_instruments.visa_link import VisaLink

__all__ = [
    "Axis",
    "AxisSettings",
    "File",
    "Finding",
    "Generator",
    "GeneratorSettings",
    "InstrumentError",
    "Meter",
    "MeterSettings",
    "OpenParts",
    "PhoneError",
    "PhoneInfo",
    "RailSettings",
    "Reading",
    "Recorder",
    "RecorderSettings",
    "Recording",
    "SettingError",
    "VisaGeneratorSettings",
    "VisaLink",
]
