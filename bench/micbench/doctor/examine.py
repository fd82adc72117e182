"""Checking a whole bench: each part alone, then the sound's path, then other audio sources."""

from micbench.doctor.bench import CheckedBench, bench_to_check
from micbench.doctor.checks import BROWSER, CARD, GENERATOR, METER, RAIL, Check, Results, Tell, Verdict
from micbench.doctor.parts import check_parts
from micbench.doctor.sound import SoundPath, take_steady_tones
from micbench.errors import HardwareError
from micbench.rig.config.bench_file import rail_moved_by_hand
from micbench.runner.benches import BenchSource

SOUND_PATH, ULTRASOUND, SOURCE = "sound path", "ultrasound", "audio source"
NO_SOURCE = "none works. Switch microphone access on, close other apps that record, and unplug any headset"


def examine(source: BenchSource, distance_m: float | None = None, show: Tell = lambda check: None) -> Results:
    """Check the bench with the emitter at `distance_m`. `show` is given each check as it ends."""
    results = Results()

    def tell(check: Check) -> None:
        results.checks.append(check)
        show(check)

    with bench_to_check(source, distance_m) as checked:
        bench = checked.bench
        tell(Check("bench file", Verdict.OK, f"usual drive {bench.drive_vpp:g} Vpp; {checked.safety}"))
        with checked.locked():
            for check in check_parts(bench, checked.distance_m, checked.clock):
                tell(check)
        _check_sound_path(checked, results.faults, tell)
    return results


def _check_sound_path(checked: CheckedBench, faults: list[Check], tell: Tell) -> None:
    """With whatever works: a broken meter, rail or phone is left out."""
    bench = checked.bench
    broken, failed = {check.part for check in faults}, {check.phone for check in faults}
    recorded = [phone for phone in bench.phones if phone.is_controlled]
    phones = [
        phone for phone in recorded if phone.name not in failed and not (phone.has_page and BROWSER in broken)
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
    meter = None if METER in broken else bench.meter
    rail = rail_moved_by_hand() if RAIL in broken else bench.rail
    axes = {name: axis for name, axis in bench.axes.items() if name not in broken}
    try:
        with checked.rig(phones=phones, meter=meter, rail=rail, axes=axes) as rig:
            for _ in rig.batches():
                hearing = path.check_audible(rig)
                if hearing and RAIL not in broken:
                    path.check_ultrasound(rig, hearing, checked.distance_m)
                else:
                    needs = "the rail" if hearing else "a phone that has passed the checks above"
                    tell(Check(ULTRASOUND, Verdict.SKIPPED, f"it needs {needs}"))
        _find_sources(checked, path, tell)
    except HardwareError as error:
        tell(Check(SOUND_PATH, Verdict.BROKEN, str(error)))


def _find_sources(checked: CheckedBench, path: SoundPath, tell: Tell) -> None:
    """Name a source that works, and leave the switch to the user: two sources' results do not compare."""
    sources = {phone.name: phone.audio_source for phone in checked.bench.phones}
    untried = {
        phone.name: phone.other_sources for phone in checked.bench.phones if phone.name in path.source_faults
    }
    while untried:
        phones = [
            phone.model_copy(update={"source": untried[phone.name].pop(0)})
            for phone in checked.bench.phones
            if phone.name in untried
        ]
        with checked.rig(phones=phones, meter=None, rail=rail_moved_by_hand(), axes={}) as rig:
            working = [name for batch in rig.batches() for name in take_steady_tones(rig, batch).valid_phones]
        for phone in phones:
            if phone.name in working:
                source = phone.audio_source
                detail = (
                    f'{source} keeps the tones, and {sources[phone.name]} does not: set source = "{source}"'
                )
            elif untried[phone.name]:
                continue
            else:
                detail = NO_SOURCE
            del untried[phone.name]
            if phone.name not in path.suppressing:
                tell(Check(SOURCE, Verdict.FAILED, detail, phone.name))
            elif phone.name in working:
                tell(Check(SOURCE, Verdict.NOTE, detail, phone.name))
