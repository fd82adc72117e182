"""The bench file's settings. `bench_reader` turns their mistakes into plain words."""

import math
import re
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, ValidationInfo, model_validator

from micbench.rig.config.section import File, HostAndPort, Name, Section, SocketUrl
from micbench.rig.drivers.registry import read_table
from micbench.rig.drivers.settings import (
    AxisSettings,
    DriverSettings,
    GeneratorSettings,
    MeterSettings,
    RailSettings,
    RecorderSettings,
)
from micbench.signals.units import CarrierHz, Decibels, Hz, Metres, Ohms, Seconds

MAX_PHONES = 128
HIGH_Z_OHM = 1e6  # Beside a 50 ohm source, this is within 0.001 dB of an open circuit.
SENSITIVITY_RANGE_DB_SPL = (30, 150)


def _high_z(value: object) -> object:
    return HIGH_Z_OHM if re.fullmatch(r"hi(gh)?[- _]?(z|impedance)?", str(value).strip(), re.I) else value


def _rising(band: tuple[float, float]) -> tuple[float, float]:
    if band[0] >= band[1]:
        raise ValueError("its first carrier must be below its second")
    return band


def _pair(value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError('write the lowest and the highest carrier, such as ["35kHz", "45kHz"]')
    return value


def _one_network(address: str) -> str:
    if address.rpartition(":")[0] in ("0.0.0.0", "[::]", "::"):
        raise ValueError(f"{address!r} means every network: give this computer's address on the phones' one")
    return address


def _driver_of(family: type[DriverSettings], table: Any, info: ValidationInfo) -> DriverSettings:
    return read_table(family, table, info.context)


def _by_kind(family: type[DriverSettings]) -> BeforeValidator:
    return BeforeValidator(partial(_driver_of, family))


def _axis_name(name: str) -> str:
    """A motor under a name that no experiment uses would stand still while a person was asked to move it."""
    if re.fullmatch(r"distance(_m)?|rail", name):
        raise ValueError("the emitter's distance belongs under [rail]")
    if name != "angle_deg" and re.fullmatch(r"angles?(_deg\w*)?|turntable", name, re.I):
        raise ValueError("experiments call that axis angle_deg: write [axes.angle_deg]")
    if not name.isidentifier() or name in ("generator", "meter"):
        raise ValueError(
            "an axis needs a name of its own, of letters, digits and _, such as [axes.angle_deg]"
        )
    return name


Band = Annotated[tuple[CarrierHz, CarrierHz], BeforeValidator(_pair), AfterValidator(_rising)]
GeneratorTable = Annotated[SerializeAsAny[GeneratorSettings], _by_kind(GeneratorSettings)]
MeterTable = Annotated[SerializeAsAny[MeterSettings], _by_kind(MeterSettings)]
RailTable = Annotated[SerializeAsAny[RailSettings], _by_kind(RailSettings)]
AxisTable = Annotated[SerializeAsAny[AxisSettings], _by_kind(AxisSettings)]
PhoneTable = Annotated[SerializeAsAny[RecorderSettings], _by_kind(RecorderSettings)]


def rail_moved_by_hand() -> RailSettings:
    return read_table(RailSettings, {})


class Amplifier(Section):
    gain_db: Decibels = Field(ge=-40, le=80, description="the amplifier's voltage gain")
    input_ohm: Annotated[Ohms, BeforeValidator(_high_z)] = Field(
        ge=1, description="the amplifier's input impedance, which sets the real voltage"
    )


class Emitter(Section):
    name: Name | None = Field(default=None, max_length=80)
    band: Band | None = None
    diameter_m: Metres = Field(default=0.025, le=0.5)
    sensitivity_db_spl: Decibels | None = Field(
        default=None, ge=SENSITIVITY_RANGE_DB_SPL[0], le=SENSITIVITY_RANGE_DB_SPL[1]
    )
    response: File | None = None


class Stack(Section):
    places: int | None = Field(default=None, ge=1, le=MAX_PHONES, strict=True)


class Safety(Section):
    room: Literal["empty", "protected"] | None = None
    operator_distance_m: Metres | None = None
    warning_s: Seconds = Field(default=5, ge=0.5, le=120)


class SoundCard(Section):
    device: str = Field(description="the card's name, as `micbench init` lists it")
    input_device: str | None = None
    rate_hz: Annotated[Hz, AfterValidator(round)] = Field(default=48_000, ge=16_000, le=384_000)
    full_scale_vrms: float = Field(default=1.0, gt=0, le=10)
    level_dbfs: Decibels = Field(default=-26, ge=-70, le=-16)


class Operator(Section):
    address: SocketUrl | None = None


class Room(Section):
    temperature_c: float = Field(default=20, ge=-20, le=50)
    humidity_percent: float = Field(default=50, ge=5, le=100)


class Adb(Section):
    key: File | None = None
    server: HostAndPort | None = None


class Browser(Section):
    address: Annotated[HostAndPort, AfterValidator(_one_network)] = Field(
        description="this computer's address on the phones' network, with a port"
    )
    certificates: File | None = None


class Bench(Section):
    generator: GeneratorTable
    amplifier: Amplifier
    sound_card: SoundCard
    phones: list[PhoneTable] = Field(
        min_length=1, max_length=MAX_PHONES, description="one [[phones]] table per phone"
    )
    safety: Safety = Safety()
    emitter: Emitter = Emitter()
    stack: Stack = Stack()
    meter: MeterTable | None = None
    rail: RailTable = Field(default_factory=rail_moved_by_hand)
    axes: dict[Annotated[str, AfterValidator(_axis_name)], AxisTable] = Field(default_factory=dict)
    operator: Operator = Operator()
    room: Room = Room()
    adb: Adb = Adb()
    browser: Browser | None = None

    @property
    def drive_vpp(self) -> float:
        return self.generator.usual_drive_vpp

    @property
    def card_is_generator(self) -> bool:
        return self.generator.is_sound_card

    @property
    def card_full_scale_vpp(self) -> float:
        return 2 * math.sqrt(2) * self.sound_card.full_scale_vrms

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [phone.name for phone in self.phones]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"phones: two have name = {twice!r}")
        for driver in (self.generator, self.meter, self.rail, *self.axes.values(), *self.phones):
            if driver:
                driver.check_bench(self)
        return self
