"""Checking a whole bench: each part alone, then the sound's path, then other audio sources."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from micbench.doctor.bench import Patient, admit
from micbench.doctor.parts import BROWSER, CARD, GENERATOR, METER, RAIL, Check, Verdict, other_sources
from micbench.doctor.sound import SoundPath, Tell, take_steady_tones
from micbench.errors import HardwareError
from micbench.rig.config.bench_file import rail_moved_by_hand
from micbench.runner.benches import BenchSource

SOUND_PATH, ULTRASOUND, SOURCE = "sound path", "ultrasound", "audio source"
NO_SOURCE = "none works. Switch microphone access on, close other apps that record, and unplug any headset"


@dataclass
class Diagnosis:
    checks: list[Check] = field(default_factory=list)

    @property
    def is_simulated(self) -> bool:
        return any("simulated" in check.identity.lower() for check in self.checks)

    @property
    def faults(self) -> list[Check]:
        return [check for check in self.checks if check.is_bad]

    @property
    def exit_status(self) -> int:
        if any(check.verdict == Verdict.BROKEN for check in self.checks):
            return HardwareError.exit_status
        return int(bool(self.faults))


def examine(
    source: BenchSource, distance_m: float | None = None, show: Tell = lambda check: None
) -> Diagnosis:
    """`show` is given each check as it ends."""
    diagnosis = Diagnosis()

    def tell(check: Check) -> None:
        diagnosis.checks.append(check)
        show(check)

    with admit(source, distance_m) as patient:
        tell(
            Check("bench file", Verdict.OK, f"usual drive {patient.bench.drive_vpp:g} Vpp; {patient.safety}")
        )
        with contextlib.closing(patient.check_parts()) as checks:
            for check in checks:
                tell(check)
        _check_sound_path(patient, diagnosis.faults, tell)
    return diagnosis


def _check_sound_path(patient: Patient, faults: list[Check], tell: Tell) -> None:
    """With whatever works: a broken meter, rail or phone is left out."""
    bench = patient.bench
    broken, failed = {check.part for check in faults}, {check.phone for check in faults}
    recorded = [phone for phone in bench.phones if phone.kind != "app"]
    phones = [
        phone
        for phone in recorded
        if phone.name not in failed and not (phone.kind == "browser" and BROWSER in broken)
    ]
    if needed := [part for part in (GENERATOR, CARD) if part in broken]:
        return tell(Check(SOUND_PATH, Verdict.SKIPPED, f"it needs the {' and the '.join(needed)}"))
    if not recorded:
        return tell(
            Check(SOUND_PATH, Verdict.SKIPPED, "it needs a phone that records over ADB or in its browser")
        )
    if not phones:
        return tell(Check(SOUND_PATH, Verdict.BROKEN, "no phone can record"))

    path = SoundPath(bench, tell)
    meter, rail = (
        None if METER in broken else bench.meter,
        rail_moved_by_hand() if RAIL in broken else bench.rail,
    )
    try:
        with patient.rig(phones=phones, meter=meter, rail=rail) as rig:
            hearing = path.check_audible(rig)
            if hearing and RAIL not in broken:
                path.check_ultrasound(rig, hearing, patient.distance_m)
            else:
                needs = "the rail" if hearing else "a phone that has passed the checks above"
                tell(Check(ULTRASOUND, Verdict.SKIPPED, f"it needs {needs}"))
        _find_sources(patient, path.source_faults, tell)
    except HardwareError as error:
        tell(Check(SOUND_PATH, Verdict.BROKEN, str(error)))


def _find_sources(patient: Patient, failing: Mapping[str, str], tell: Tell) -> None:
    """Name a source that works, and leave the switch to the user: two sources' results do not compare."""
    untried = {name: other_sources(source) for name, source in failing.items()}
    while untried:
        phones = [
            phone.model_copy(update={"source": untried[phone.name].pop(0)})
            for phone in patient.bench.phones
            if phone.name in untried
        ]
        with patient.rig(phones=phones, meter=None, rail=rail_moved_by_hand()) as rig:
            working = take_steady_tones(rig, rig.phones).valid_phones
        for phone in phones:
            if phone.name in working:
                detail = (
                    f'{failing[phone.name]} fails, and {phone.source} works: set source = "{phone.source}"'
                )
            elif untried[phone.name]:
                continue
            else:
                detail = NO_SOURCE
            del untried[phone.name]
            tell(Check(SOURCE, Verdict.FAILED, detail, phone.name))
