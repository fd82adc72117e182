"""What a driver is: one class that gives its bench-file keys, opens the device and checks it."""

import contextlib
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

from micbench.rig.config.section import Name, Section
from micbench.signals.units import Decibels, Metres, SignedMetres, Vpp

if TYPE_CHECKING:
    from micbench.rig.config.bench_file import Bench
    from micbench.rig.drivers.devices import Axis, Generator
    from micbench.rig.drivers.modulators import Modulator
    from micbench.rig.drivers.parts import OpenParts
    from micbench.rig.recorders import Page
    from micbench_devices.recorder import Recorder
    from micbench_instruments import Meter

UNSTATED_DRIVE_SHARE = 0.1  # Of max_vpp: 20 dB under it.
USUAL_LEAST_DRIVE_VPP = 0.002  # Most generators give 1 mVpp into 50 ohm, and twice that unloaded.
TRIAL_CARRIER_HZ, TRIAL_PROBE_HZ = 26_500, 1_000
TRIAL_READING_S = 0.6


@dataclass(frozen=True)
class Finding:
    """What a driver's `check` found, for `micbench doctor` to print. A device that fails raises instead.

    `detail` is one line, `identity` is the device's model and serial number, and `is_skipped` means that
    there was nothing to try.
    """

    detail: str
    identity: str = ""
    is_skipped: bool = False


class DriverSettings(Section):
    """A table of the bench file whose `kind` chooses the driver."""

    entry_point_group: ClassVar[str]
    default_kind: ClassVar[str | None] = None
    # Keys that may stay in the table, unused, when its kind is changed to one that has no such key.
    spare_keys: ClassVar[tuple[str, ...]] = ()

    kind: str = Field(description="the driver's name")

    def check_bench(self, bench: Bench) -> None:
        """Raise ValueError if the rest of the bench file does not suit this device. Touch no hardware."""


class GeneratorSettings(DriverSettings):
    """The base of a generator's driver: the `[generator]` table. It needs `open` and `switch_off`."""

    entry_point_group = "micbench.generators"
    default_kind = "keysight"
    spare_keys = ("channel", "visa_library", "timeout_s", "one_connection")

    min_drive_vpp: ClassVar[float] = 0.001
    modulation_in_v: ClassVar[float] = 5.0  # The peak voltage at Modulation In that gives the set depth.
    max_external_depth: ClassVar[float | None] = 1.2  # None if that depth is fixed, at 1.
    is_sound_card: ClassVar[bool] = False

    resource: str = Field(
        description='a VISA address such as "TCPIP0::192.0.2.5::5025::SOCKET", or "sound_card"'
    )
    max_vpp: Vpp = Field(le=20, description="the most that the amplifier and emitter may be given")
    drive_vpp: Vpp | None = None

    @model_validator(mode="after")
    def _drive_within_limit(self) -> Self:
        if self.drive_vpp and self.drive_vpp > self.max_vpp:
            raise ValueError(f"drive_vpp ({self.drive_vpp:g}) is above max_vpp ({self.max_vpp:g})")
        return self

    @property
    def usual_drive_vpp(self) -> float:
        unstated_vpp = max(round(UNSTATED_DRIVE_SHARE * self.max_vpp, 9), self.min_drive_vpp)
        return self.drive_vpp or min(unstated_vpp, self.max_vpp)

    @property
    def least_drive_vpp(self) -> float:
        """Where a search for a gentle drive ends, whatever the amplifier's impedance."""
        return min(max(self.min_drive_vpp, USUAL_LEAST_DRIVE_VPP), self.usual_drive_vpp)

    @property
    def allows_one_connection(self) -> bool:
        """Whether `switch_off` is shut out for as long as a run has the generator open."""
        return False

    @property
    def longest_call_s(self) -> float:
        """With the output on, a call to the driver that lasts longer counts as hung, and stops the run."""
        return 2.0

    @property
    def lock_name(self) -> str:
        """The same for every bench file that names this generator."""
        return f"generator {self.resource.casefold()}"

    @abstractmethod
    def open(self, parts: OpenParts) -> Generator:
        """Connect, and leave the output off."""

    @abstractmethod
    def switch_off(self) -> None:
        """Connect afresh, switch the output off and read that back, or raise InstrumentError.

        The watchdog and `micbench off` call it, in processes of their own.
        """

    def load_libraries(self) -> None:
        """Import what `switch_off` will need. The watchdog calls this early, so as to be quick later."""

    def modulator(self, generator: Generator, parts: OpenParts) -> Modulator:
        from micbench.rig.drivers.modulators import GeneratorModulator

        return GeneratorModulator(generator, parts.bench)

    def check(self, parts: OpenParts) -> Finding:
        """Set up a probe at the usual drive, with the output off, and leave the least drive set."""
        with contextlib.closing(self.open(parts)) as generator:
            for drive_vpp in (self.usual_drive_vpp, self.least_drive_vpp):
                generator.set_internal_am(TRIAL_CARRIER_HZ, drive_vpp, TRIAL_PROBE_HZ)
            return Finding(f"output off, limited to {self.max_vpp:g} Vpp", generator.identity)


class MeterSettings(DriverSettings):
    """The base of a sound level meter's driver: the `[meter]` table. It needs `open`."""

    entry_point_group = "micbench.meters"
    spare_keys = ("port", "full_scale_db_spl")

    needs_operator: ClassVar[bool] = False  # A person reads it.
    measures_carrier: ClassVar[bool] = False  # Its device has band_level_db(seconds, low_hz, high_hz).

    tolerance_db: Decibels = Field(default=1.4, ge=0, le=6)

    @property
    def needs_card(self) -> bool:
        """Whether it listens through the bench's sound card."""
        return False

    @abstractmethod
    def open(self, parts: OpenParts) -> Meter:
        """Connect to the meter."""

    def check(self, parts: OpenParts) -> Finding:
        """Take one reading."""
        if self.needs_operator:
            return Finding("it is read by eye", is_skipped=True)
        with contextlib.closing(self.open(parts)) as meter:
            reading = meter.read(TRIAL_READING_S)
            level = f"{'under ' if reading.under_range else ''}{reading.level_db:.1f} dB{reading.weighting}"
            return Finding(f"reads {level}", meter.identity)


class AxisSettings(DriverSettings):
    """The base of a motor's driver: an `[axes.NAME]` table. It needs `open`."""

    entry_point_group = "micbench.axes"

    needs_operator: ClassVar[bool] = False  # A person moves it.

    @abstractmethod
    def open(self, parts: OpenParts) -> Axis:
        """Connect to the motor."""

    def check(self, parts: OpenParts, value: float = 0.0) -> Finding:
        """Move to `value`."""
        if self.needs_operator:
            return Finding("it is moved by hand", is_skipped=True)
        with contextlib.closing(self.open(parts)) as axis:
            return Finding(f"moved to {axis.move(value):g}", axis.identity)


class RailSettings(AxisSettings):
    """The base of a rail's driver: the `[rail]` table. Its axis is the emitter's distance, in metres."""

    entry_point_group = "micbench.rails"
    default_kind = "operator"
    spare_keys = ("port", "zero_m", "direction", "feed_m_per_s")

    min_distance_m: Metres = 0.1
    max_distance_m: Metres = 5.0

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.min_distance_m > self.max_distance_m:
            raise ValueError("min_distance_m is above max_distance_m")
        return self


class RecorderSettings(DriverSettings):
    """The base of a recorder's driver: one `[[phones]]` table. It needs `open`."""

    entry_point_group = "micbench.recorders"
    default_kind = "adb"
    spare_keys = ("source",)

    is_controlled: ClassVar[bool] = True  # False if a person records, and adds the file afterwards.
    has_page: ClassVar[bool] = False  # It records in a web page, which a person must open first.

    name: Name = Field(min_length=1, max_length=80)
    offset_m: SignedMetres = Field(default=0.0, ge=-1, le=1)
    reference: bool = False

    @property
    def audio_source(self) -> str:
        """What a run stores as the way in which it recorded. Results from two sources do not compare."""
        return self.kind

    @property
    def other_sources(self) -> list[str]:
        """Values of its `source` key that `micbench doctor` may try if the stated one fails."""
        return []

    @abstractmethod
    def open(self, parts: OpenParts) -> Recorder:
        """Make the recorder. It connects later, so that one dead phone costs only its own results."""

    def page(self, recorder: Recorder, parts: OpenParts) -> Page | None:
        """Have a person open the page that it records in, if it has one."""
        return None

    def check(self, parts: OpenParts) -> Finding:
        """Connect, and read what the device says that it is."""
        with contextlib.closing(self.open(parts)) as recorder:
            info = recorder.connect()
            return Finding("the recorder is ready", f"{info.brand} {info.model}, {info.serial}")
