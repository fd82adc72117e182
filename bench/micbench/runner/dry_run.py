"""A dry run. An adaptive script has no plan until it has data, so it is rehearsed on the simulator."""

import contextlib
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from micbench.rig.progress import describe_time
from micbench.runner.benches import BenchSource, Embedded, open_bench, set_up
from micbench.runner.experiments import Experiment, find_experiment
from micbench.runs.describing import describe_entry
from micbench.runs.records import Entry, Phone

OPERATOR_MOVE_S = 30
SLOWER_GENERATORS = ("siglent", "rigol")  # The simulator has these too, so their time is in the plan.


def _stand_in(path: Path) -> Embedded:
    """The lab's own limits, geometry and names, with simulated instruments and phones."""
    from micbench.sim.bench import SimBench
    from micbench.sim.phones import built_in_phones

    with set_up(path) as setup:
        bench, models = setup.bench, built_in_phones()
    phones = [
        replace(
            models[index % len(models)],
            name=phone.name,
            offset_m=phone.offset_m,
            kind="adb" if phone.is_controlled else "app",
        )
        for index, phone in enumerate(bench.phones)
    ]
    wiring: Literal["sound_card", "generator"] = "sound_card" if bench.card_is_generator else "generator"
    meter: Literal["dt8852", "operator", "microphone"] = "operator"
    if bench.meter and not bench.meter.needs_operator:
        meter = "microphone" if bench.meter.measures_carrier else "dt8852"
    generator = bench.generator.kind if bench.generator.kind in SLOWER_GENERATORS else "keysight"
    sim = SimBench(phones, rail="operator", wiring=wiring, meter=meter, generator=generator)
    settings, own = sim.bench_file(), bench.model_dump(mode="json", exclude_none=True)
    # Whatever the lab's usual drive, the stand-ins get the level that suits them.
    sim.room.amplifier_gain_error_db = 20 * math.log10(settings["generator"]["drive_vpp"] / bench.drive_vpp)
    settings["generator"] |= {"max_vpp": bench.generator.max_vpp, "drive_vpp": bench.drive_vpp}
    settings["amplifier"]["gain_db"] = bench.amplifier.gain_db
    settings["sound_card"]["full_scale_vrms"] = bench.sound_card.full_scale_vrms
    settings["rail"] |= {key: own["rail"][key] for key in ("min_distance_m", "max_distance_m")}
    settings |= {section: own[section] for section in ("safety", "emitter", "stack")}
    settings |= {} if bench.meter else {"meter": None}
    return Embedded(sim, settings)


def dry_run(
    name: str | Path | Experiment,
    bench: BenchSource,
    options: Mapping[str, Any],
    seed: int | None = None,
    only: Iterable[str] = (),
) -> str:
    """The plan, the time and the highest drive. No instrument is touched and nothing is kept."""
    experiment = find_experiment(name)
    values = experiment.parse(options)
    with contextlib.ExitStack() as stack:
        if isinstance(bench, str | Path) and bench != "sim":
            bench = _stand_in(Path(bench))
            stack.enter_context(bench.sim)
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        stored = experiment.stored(values)
        with open_bench(
            bench,
            folder,
            experiment=experiment.name,
            options=stored,
            seed=seed,
            only=only,
            show_progress=False,
        ) as rig:
            experiment.measure_batches(rig, values)
            entries = rig.run.entries
    return "\n".join(
        [
            "Dry run, rehearsed on simulated phones. Yours may need other positions, or lower drives.",
            *_plan(entries, rig.run.phones),
            *_totals(entries),
        ]
    )


def _plan(entries: Sequence[Entry], phones: Sequence[Phone]) -> Iterator[str]:
    for batch, own_entries in groupby(entries, key=lambda entry: entry.placement.batch):
        if batch:
            yield f"Batch {batch}: {', '.join(phone.name for phone in phones if phone.batch == batch)}"
        yield from (
            f"{entry.number:4}  {describe_entry(entry)}, {entry.bench_s:.1f} s" for entry in own_entries
        )


def _totals(entries: Sequence[Entry]) -> Iterator[str]:
    moves, bench_s = sum(entry.moved for entry in entries), sum(entry.bench_s for entry in entries)
    yield (
        f"Time: {describe_time(bench_s)} on the bench and {moves} positions; "
        f"about {describe_time(bench_s + OPERATOR_MOVE_S * moves)} "
        f"if each takes {OPERATOR_MOVE_S} s to reach."
    )
    yield f"Highest drive: {max((entry.peak_drive_vpp for entry in entries), default=0):g} Vpp."
