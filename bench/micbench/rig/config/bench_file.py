"""The bench file's settings. `bench_reader` turns their mistakes into plain words."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from micbench.signals.units import Decibels, Hz, Metres, Ohms, SignedMetres, Vpp

SOUND_CARD = "sound_card"
MAX_PHONES = 128
MIN_DIRECT_RATE_HZ = 96_000


def _beside_bench_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path()) / path.expanduser()


def _printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError("a name cannot hold line breaks or other control characters")
    return name


def _host_and_port(address: str) -> str:
    match = re.fullmatch(r"[\w.\-\[\]:]+:(\d{1,5})", address)
    if not match or int(match[1]) > 65535:
        raise ValueError(f'{address!r} is not "HOST:PORT"')
    return address


def _socket_url(address: str) -> str:
    if not address.startswith("socket://"):
        raise ValueError(f'{address!r} is not "socket://HOST:PORT"')
    _host_and_port(address.removeprefix("socket://"))
    return address


def _one_network(address: str) -> str:
    if address.rpartition(":")[0] in ("0.0.0.0", "[::]", "::"):
        raise ValueError(f"{address!r} means every network: give this computer's address on the phones' one")
    return address


File = Annotated[Path, AfterValidator(_beside_bench_file)]
HostAndPort = Annotated[str, AfterValidator(_host_and_port)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)


class Generator(Section):
    resource: str = Field(
        description='a VISA address such as "TCPIP0::192.0.2.5::5025::SOCKET", or "sound_card"'
    )
    max_vpp: Vpp = Field(le=20, description="the most that the amplifier and emitter may be given")
    drive_vpp: Vpp | None = None
    channel: Literal[1, 2] = 1
    visa_library: str = "@py"
    timeout_s: float = Field(default=2.0, gt=0, le=60)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.resource != SOUND_CARD and "::" not in self.resource:
            raise ValueError(
                f"resource {self.resource!r} is not a VISA address; "
                f'did you mean "TCPIP0::{self.resource}::5025::SOCKET"?'
            )
        if lan := re.fullmatch(
            r"(TCPIP\d*::[^:]+)::(5024(::SOCKET)?|502[45](::INSTR)?)", self.resource, re.I
        ):
            raise ValueError(
                f"resource {self.resource!r} is not the generator's raw socket (5024 is telnet); "
                f'did you mean "{lan[1]}::5025::SOCKET"?'
            )
        if self.drive_vpp and self.drive_vpp > self.max_vpp:
            raise ValueError(f"drive_vpp ({self.drive_vpp:g}) is above max_vpp ({self.max_vpp:g})")
        return self


class Amplifier(Section):
    gain_db: Decibels = Field(ge=-40, le=80, description="the amplifier's voltage gain")
    input_ohm: Ohms = Field(ge=1, description="the amplifier's input impedance, which sets the real voltage")


class Emitter(Section):
    diameter_m: Metres = Field(default=0.025, le=0.5)
    sensitivity_db_spl: Decibels | None = Field(default=None, ge=30, le=150)
    response: File | None = None


class Safety(Section):
    room: Literal["empty", "protected"] | None = None
    operator_distance_m: Metres | None = None


class SoundCard(Section):
    device: str = Field(description="the card's name, as `micbench init` lists it")
    rate_hz: Annotated[Hz, AfterValidator(round)] = Field(default=48_000, ge=16_000, le=384_000)
    full_scale_vrms: float = Field(default=1.0, gt=0, le=10)
    level_dbfs: Decibels = Field(default=-26, ge=-70, le=-16)


class Meter(Section):
    kind: Literal["dt8852", "operator", "microphone"]
    port: str | None = None
    tolerance_db: Decibels = Field(default=1.4, ge=0, le=6)
    full_scale_db_spl: Decibels | None = Field(default=None, ge=60, le=200)
    calibration: File | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "dt8852" and not self.port:
            raise ValueError('a DT-8852 needs its serial port, such as port = "COM3" or "/dev/ttyUSB0"')
        if self.kind == "microphone" and self.full_scale_db_spl is None:
            raise ValueError("a microphone needs full_scale_db_spl, the level of a full-scale sine")
        if self.kind != "microphone" and self.calibration:
            raise ValueError('only kind = "microphone" takes a calibration file')
        return self


class Rail(Section):
    kind: Literal["operator", "grbl"] = "operator"
    port: str | None = None
    zero_m: SignedMetres | None = None
    direction: Literal[-1, 1] = -1
    min_distance_m: Metres = 0.1
    max_distance_m: Metres = 5.0
    feed_m_per_s: float = Field(default=0.05, gt=0, le=5)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "grbl" and (not self.port or self.zero_m is None):
            raise ValueError(
                "a GRBL rail needs port, and zero_m: the distance to the phones at machine X = 0"
            )
        if self.min_distance_m > self.max_distance_m:
            raise ValueError("min_distance_m is above max_distance_m")
        return self


class Operator(Section):
    address: Annotated[str, AfterValidator(_socket_url)] | None = None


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


class Phone(Section):
    name: Annotated[str, AfterValidator(_printable)] = Field(min_length=1, max_length=80)
    kind: Literal["adb", "browser", "app"] = "adb"
    adb: str | None = None
    offset_m: SignedMetres = Field(default=0.0, ge=-1, le=1)
    source: Literal["voice_recognition", "unprocessed", "mic", "camcorder", "voice_communication"] = (
        "voice_recognition"
    )
    reference: bool = False

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.kind == "adb" and not self.adb:
            raise ValueError('it needs adb = "usb:SERIAL" or "HOST:PORT", or else kind = "browser" or "app"')
        if self.kind != "adb" and self.adb:
            raise ValueError(f"a phone of kind {self.kind!r} takes no adb address")
        return self


class Bench(Section):
    generator: Generator
    amplifier: Amplifier
    sound_card: SoundCard
    phones: list[Phone] = Field(
        min_length=1, max_length=MAX_PHONES, description="one [[phones]] table per phone"
    )
    safety: Safety = Safety()
    emitter: Emitter = Emitter()
    meter: Meter | None = None
    rail: Rail = Rail()
    operator: Operator = Operator()
    room: Room = Room()
    adb: Adb = Adb()
    browser: Browser | None = None

    @property
    def drive_vpp(self) -> float:
        return self.generator.drive_vpp or self.generator.max_vpp

    @property
    def card_is_generator(self) -> bool:
        return self.generator.resource == SOUND_CARD

    @property
    def card_full_scale_vpp(self) -> float:
        return 2 * math.sqrt(2) * self.sound_card.full_scale_vrms

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("name", "adb"):
            values = [value for phone in self.phones if (value := getattr(phone, key))]
            if twice := next((value for value in values if values.count(value) > 1), None):
                raise ValueError(f"phones: two have {key} = {twice!r}")
        for phone in self.phones:
            if phone.kind == "browser" and not self.browser:
                raise ValueError(f"browser.address: missing, and {phone.name!r} records in its browser")
            if phone.adb and not self.adb.server and not re.fullmatch(r"usb:\S+|\S+:\d{1,5}", phone.adb):
                meant = f"{phone.adb}:5555" if "." in phone.adb else f"usb:{phone.adb}"
                raise ValueError(f'phones: adb = {phone.adb!r} is no address; did you mean "{meant}"?')
        if self.card_is_generator and self.sound_card.rate_hz < MIN_DIRECT_RATE_HZ:
            raise ValueError(
                "sound_card.rate_hz: to stand in for the generator it must be 96 kHz or more; try 192000"
            )
        if self.card_is_generator and self.generator.max_vpp > self.card_full_scale_vpp:
            raise ValueError(
                f"generator.max_vpp: the sound card gives at most {self.card_full_scale_vpp:.2f} Vpp"
            )
        return self
