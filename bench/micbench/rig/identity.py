"""What a run records of its bench, and whether a bench is still that one."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from micbench.errors import HardwareError, InputError
from micbench.rig.config.bench_file import Bench
from micbench.rig.config.emitter_curve import EmitterCurve
from micbench.rig.config.spelling import did_you_mean
from micbench.rig.drivers.hardware import Hardware
from micbench.rig.recorders import Recorders
from micbench.rig.safety.exposure import Exposure
from micbench.runs.records import USUAL_BAND_HZ, Conditions, Header, Phone, is_simulated
from micbench.signals.acoustics import Air
from micbench_devices.recorder import PhoneInfo

# An address or a path may change between runs; what is found there may not.
_ADDRESS_KEYS = (
    "resource",
    "adb",
    "address",
    "port",
    "certificates",
    "visa_library",
    "response",
    "calibration",
    "one_connection",
    "warning_s",
)
# AM halves the carrier's voltage, to leave room for the modulation.
CARRIER_VRMS_PER_VPP = 1 / (4 * math.sqrt(2))


def conditions_of(bench: Bench, curve: EmitterCurve, exposure: Exposure) -> Conditions:
    measured_db = max(level_db for _, level_db in curve.points) if curve.is_absolute else None
    sensitivity_db_spl = measured_db or bench.emitter.sensitivity_db_spl
    carrier_dbv = 20 * math.log10(bench.drive_vpp * CARRIER_VRMS_PER_VPP) + bench.amplifier.gain_db
    return Conditions(
        drive_vpp=bench.drive_vpp,
        amplifier_gain_db=bench.amplifier.gain_db,
        air=Air(bench.room.temperature_c, bench.room.humidity_percent),
        emitter_diameter_m=bench.emitter.diameter_m,
        emitter_curve=curve.points,
        meter_tolerance_db=bench.meter.tolerance_db if bench.meter else None,
        safety=exposure.statement,
        band_hz=bench.emitter.band or USUAL_BAND_HZ,
        emitter_name=bench.emitter.name or "",
        carrier_db_spl=sensitivity_db_spl and round(sensitivity_db_spl + carrier_dbv, 2),
    )


def phones_of(bench: Bench, only: Collection[str] = ()) -> tuple[Phone, ...]:
    """The bench file's phones, or `only` those named. Each has a batch if they outnumber the places."""
    names = [phone.name for phone in bench.phones]
    for name in only:
        if name not in names:
            hint = did_you_mean(name, names) or f"; it has {', '.join(names)}"
            raise InputError(f"--only: the bench has no phone named {name!r}{hint}")
    places = bench.stack.places or len(names)
    return tuple(
        Phone(
            phone.name,
            phone.kind,
            phone.offset_m,
            phone.audio_source,
            phone.reference,
            batch=index // places + 1 if len(names) > places else 0,
            is_controlled=phone.is_controlled,
        )
        for index, phone in enumerate(bench.phones)
        if not only or phone.name in only
    )


def file_digests(settings: Mapping[str, Any]) -> dict[str, str]:
    """What is in the calibration file that these bench settings name, whatever its line endings."""
    path = Path((settings.get("meter") or {}).get("calibration") or "")
    if not path.is_file():
        return {}
    return {"meter.calibration": hashlib.sha256(b"\n".join(path.read_bytes().splitlines())).hexdigest()}


def identify(header: Header, hardware: Hardware) -> Header:
    """The header with the identities of the instruments, and of the phones that need no swap."""
    instruments = hardware.identities
    for_generator = header.instruments.get("generator"), instruments.get("generator")
    if header.instruments:
        _refuse(list(_differences(*for_generator, "the generator")))
    identified = identify_batch(replace(header, instruments=instruments), hardware.recorders, 0)
    if header.instruments:
        _refuse(list(_differences(header.origin, identified.origin, "the bench")))
    return replace(identified, instruments=header.instruments or instruments)


def identify_batch(header: Header, recorders: Recorders, batch: int) -> Header:
    """The header with what the batch's phones say of themselves. One that has changed is refused."""
    names = [phone.name for phone in header.phones if phone.batch == batch]
    answers = recorders.connect([name for name in names if name in recorders])
    infos = {name: asdict(info) for name, info in answers.items() if isinstance(info, PhoneInfo)}
    if names and not infos and len(answers) == len(names):
        raise HardwareError(
            "no phone can record:\n" + "\n".join(f"  {name}: {error}" for name, error in answers.items())
        )
    phones = tuple(replace(phone, **infos.get(phone.name, {})) for phone in header.phones)
    _refuse(
        [
            change
            for then, now in zip(header.phones, phones, strict=True)
            if then.model
            for change in _differences(asdict(then), asdict(now), then.name)
        ]
    )
    identities = [*header.instruments.values(), *(phone.serial + phone.os_build for phone in phones)]
    return replace(header, phones=phones, origin="simulated" if is_simulated(identities) else "measured")


def check_same_settings(stored: Header, header: Header) -> None:
    """Refuse to go on with a run whose bench file, or a file that it names, has changed."""
    changes = list(_differences(stored.bench, header.bench))
    if stored.conditions.emitter_curve != header.conditions.emitter_curve:
        changes.append("the emitter's response curve")
    # A run that stored no digest is held to the file that is now at its path.
    if (stored.file_digests or file_digests(stored.bench)) != header.file_digests:
        changes.append("the microphone's calibration file")
    _refuse(changes)


def _differences(then: Any, now: Any, key: str = "") -> Iterator[str]:
    if isinstance(then, Mapping) and isinstance(now, Mapping):
        for name in then:  # A key that only one of two releases knows is no change.
            if name in now and name not in _ADDRESS_KEYS and not str(then[name]).startswith("socket://"):
                yield from _differences(then[name], now[name], f"{key}.{name}".lstrip("."))
    elif isinstance(then, list) and isinstance(now, list):
        if len(then) != len(now):
            yield f"{key}: there were {len(then)}, there are {len(now)}"
        for index, pair in enumerate(zip(then, now, strict=False), 1):
            yield from _differences(*pair, f"{key}[{index}]")
    elif then != now:
        yield f"{key} was {then!r}, is {now!r}"


def _refuse(changes: list[str]) -> None:
    if changes:
        raise InputError(
            "the bench has changed since the run began:\n" + "\n".join(f"  {change}" for change in changes)
        )
