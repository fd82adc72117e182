"""What a run records of its bench, and whether a bench is still that one."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from micbench.errors import HardwareError, InputError
from micbench.rig.config.bench_file import Bench
from micbench.rig.config.emitter_curve import EmitterCurve
from micbench.rig.drivers.hardware import Hardware
from micbench.rig.safety.exposure import Exposure
from micbench.runs.records import Conditions, Header, Phone
from micbench.signals.acoustics import Air
from micbench_devices.recorder import PhoneInfo

# An address or a path may change between runs; what is found there may not.
_ADDRESS_KEYS = ("resource", "adb", "address", "port", "certificates", "response", "visa_library")


def conditions_of(bench: Bench, curve: EmitterCurve, exposure: Exposure) -> Conditions:
    return Conditions(
        drive_vpp=bench.drive_vpp,
        amplifier_gain_db=bench.amplifier.gain_db,
        air=Air(bench.room.temperature_c, bench.room.humidity_percent),
        emitter_diameter_m=bench.emitter.diameter_m,
        emitter_curve=curve.points,
        meter_tolerance_db=bench.meter.tolerance_db if bench.meter else None,
        safety=exposure.statement,
    )


def identify(header: Header, bench: Bench, hardware: Hardware) -> Header:
    """The header with the identities of the instruments, and of the phones that answer."""
    answers = hardware.recorders.connect()
    infos = {name: asdict(info) for name, info in answers.items() if isinstance(info, PhoneInfo)}
    if not infos and len(answers) == len(bench.phones):
        raise HardwareError(
            "no phone can record:\n" + "\n".join(f"  {name}: {error}" for name, error in answers.items())
        )
    phones = tuple(
        Phone(
            phone.name,
            phone.kind,
            phone.offset_m,
            phone.audio_source,
            phone.reference,
            **infos.get(phone.name, {}),
        )
        for phone in bench.phones
    )
    instruments = hardware.identities
    identities = [*instruments.values(), *(phone.serial + phone.os_build for phone in phones)]
    is_simulated = any("simulated" in identity.lower() for identity in identities)
    return replace(
        header, phones=phones, instruments=instruments, origin="simulated" if is_simulated else "measured"
    )


def _differences(then: Any, now: Any, key: str = "") -> Iterator[str]:
    if isinstance(then, Mapping) and isinstance(now, Mapping):
        for name in then:  # A key that only one of two releases knows is no change.
            if name in now and name not in _ADDRESS_KEYS and not str(then[name]).startswith("socket://"):
                yield from _differences(then[name], now.get(name), f"{key}.{name}".lstrip("."))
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


def check_same_settings(stored: Header, header: Header) -> None:
    changes = list(_differences(stored.bench, header.bench))
    if stored.conditions.emitter_curve != header.conditions.emitter_curve:
        changes.append("the emitter's response curve")
    _refuse(changes)


def merge_identities(stored: Header, header: Header) -> Header:
    """The stored header, with phones that had not answered before. Anything else that differs is refused."""
    changes = list(
        _differences(
            stored.instruments.get("generator"), header.instruments.get("generator"), "the generator"
        )
    )
    changes += _differences(stored.origin, header.origin, "the bench")
    phones = []
    for then, now in zip(stored.phones, header.phones, strict=True):
        if then.model and now.model:
            changes += _differences(asdict(then), asdict(now), then.name)
        phones.append(then if then.model else now)
    _refuse(changes)
    return replace(stored, phones=tuple(phones))
