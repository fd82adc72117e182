"""A dry run. An adaptive script has no plan until it has data, so it is rehearsed on the simulator."""

import math
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from micbench.rig.progress import describe, describe_time
from micbench.runner.benches import BenchSource, Embedded, Simulator, open_bench, set_up
from micbench.runner.experiments import Experiment, find_experiment
from micbench.runs.records import TakeEntry

OPERATOR_MOVE_S = 30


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
            kind="app" if phone.kind == "app" else "adb",
        )
        for index, phone in enumerate(bench.phones)
    ]
    wiring: Literal["sound_card", "generator"] = "sound_card" if bench.card_is_generator else "generator"
    sim = SimBench(
        phones, rail="operator", wiring=wiring, meter=bench.meter.kind if bench.meter else "operator"
    )
    settings, own = sim.bench_file(), bench.model_dump(mode="json", exclude_none=True)
    # Whatever the lab's usual drive, the stand-ins get the level that suits them.
    sim.room.amplifier_gain_error_db = 20 * math.log10(settings["generator"]["drive_vpp"] / bench.drive_vpp)
    settings["generator"] |= {"max_vpp": bench.generator.max_vpp, "drive_vpp": bench.drive_vpp}
    settings["amplifier"]["gain_db"] = bench.amplifier.gain_db
    settings["sound_card"]["full_scale_vrms"] = bench.sound_card.full_scale_vrms
    settings["rail"] |= {key: own["rail"][key] for key in ("min_distance_m", "max_distance_m")}
    settings |= {"safety": own["safety"], "emitter": own["emitter"]} | (
        {} if bench.meter else {"meter": None}
    )
    return Embedded(sim, settings)


def rehearse(
    name: str | Path | Experiment, bench: BenchSource, options: Mapping[str, Any], seed: int | None = None
) -> str:
    """The plan, the time and the highest drive. No instrument is touched and nothing is kept."""
    experiment = find_experiment(name)
    values = experiment.parse(options)
    stand_in = (
        _stand_in(Path(bench)) if bench != "sim" and not isinstance(bench, Simulator | Embedded) else None
    )
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            open_bench(
                stand_in or bench,
                Path(folder),
                experiment=experiment.name,
                options=experiment.stored(values),
                seed=seed,
                show_progress=False,
            ) as rig,
        ):
            experiment.measure(rig, **values)
            entries = rig.run.entries
    finally:
        if stand_in:
            stand_in.sim.close()
    lines = ["Dry run, rehearsed on simulated phones. Yours may need other positions, or lower drives."]
    for entry in entries:
        shown = replace(entry, clips={}) if isinstance(entry, TakeEntry) else entry
        lines.append(f"{entry.number:4}  {describe(shown)}, {entry.bench_s:.1f} s")
    moves = sum(entry.moved for entry in entries)
    bench_s = sum(entry.bench_s for entry in entries)
    return "\n".join(
        [
            *lines,
            f"Time: {describe_time(bench_s)} on the bench and {moves} positions; "
            f"about {describe_time(bench_s + OPERATOR_MOVE_S * moves)} if each takes "
            f"{OPERATOR_MOVE_S} s to reach.",
            f"Highest drive: {max((entry.peak_drive_vpp for entry in entries), default=0):g} Vpp.",
        ]
    )
