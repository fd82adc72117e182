"""What a long, unattended run depends on: python -m tests.benchmarks.overnight [TRIAL]..."""

import random
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from micbench.lab import Probe, Simulator, analyze_run, levels, open_bench, run_experiment
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.phones import random_phones
from tests.benches import noting_prompts, settings_with
from tests.forking import exit_status, forked
from tests.runner.resume_checks import DEMO, kill_and_resume, result_tables
from tests.truth import against_truth, assert_rows_right


@click.group(chain=True)
@click.pass_context
def main(context):
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))


@main.command()
@click.option("--count", default=100)
@click.pass_obj
def kills(folder, count):
    """Kill the demo at random moments from its start-up to early in its report, and resume it."""
    for name in ("warm", "whole"):  # The first start also pays for the imports.
        began_s = time.time()
        with forked(folder / f"{name}.log", *DEMO, "--out", folder / name) as process:
            assert exit_status(process) == 0
    first_s, last_s = (
        (folder / "whole" / name).stat().st_mtime - began_s for name in ("truth.csv", "journal.sqlite")
    )
    moments, finished = random.Random(0), Counter()
    for index in range(count):
        delay_s = moments.uniform(0.9 * first_s, 1.1 * last_s)
        wait = lambda: time.sleep(delay_s)  # noqa: B023, E731
        finished[kill_and_resume(folder / f"killed{index}", wait, result_tables(folder / "whole"))] += 1
    print(f"{count} kills: nothing lost, changed or taken again, and the same tables")
    print("kills by the number of entries finished:", dict(sorted(finished.items())))


@main.command()
@click.pass_obj
def phones(folder):
    """Table III on 32 phones at once."""
    began_s = time.process_time()
    report = run_experiment("table3", Simulator(32, 1000), folder / "phones", show_progress=False)
    rows = against_truth(folder / "phones")
    assert_rows_right(rows, "lab")
    print(
        f"32 phones in {len(report.run.takes)} takes: worst edge {rows.edge_error_khz.max():.2f} kHz off,",
        end=" ",
    )
    print(f"{time.process_time() - began_s:.0f} s of CPU")


@main.command()
@click.option("--room", default="lab")
@click.pass_obj
def batches(folder, room):
    """Table III on twelve phones in three batches, beside one run of all twelve."""
    models = [
        replace(model, offset_m=0.01 * (index % 4 - 1.5)) for index, model in enumerate(random_phones(12, 5))
    ]
    rows = {}
    for places in (4, 12):
        with SimBench(models, room=room, seed=5) as sim:
            prompts, bench = noting_prompts(sim), Embedded(sim, settings_with(sim, stack={"places": places}))
            run = run_experiment("table3", bench, folder / str(places), show_progress=False).run
        rows[places], bench_s = against_truth(run.folder), sum(entry.bench_s for entry in run.entries)
        swaps = sum(prompt["action"] == "swap_phones" for prompt in prompts)
        print(
            f"{places} places: {rows[places].is_right.sum()} rows right, "
            f"{swaps} swaps, {bench_s:.0f} s of bench time"
        )
    edges, whole = ["low_khz", "high_khz"], rows[12]
    is_inside = rows[4].max_distance_m.between(whole.distance_low_m, whole.distance_high_m)
    print(f"edges differ by at most {abs(rows[4][edges] - whole[edges]).max(axis=None):.2f} kHz")
    print(f"{is_inside.sum()} distances lie in the single run's intervals")


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


@main.command()
@click.pass_obj
def takes(folder):
    """2,000 takes on two phones in one run, and their report."""
    script = folder / "many.py"
    script.write_text(
        "from micbench.lab import levels\n"
        "def measure(rig): ...\n"
        "def analyze(run, report):\n"
        "    report.plot('level', levels(*run.takes), x='take', y='level_db_spl', by='phone')\n"
    )
    with open_bench(Simulator(2), folder / "takes", experiment=str(script), show_progress=False) as rig:
        for block in range(4):
            began_s = time.process_time()
            for carrier_hz in np.linspace(25_000, 28_000, 500):
                assert levels(rig.take(Probe(carrier_hz, 1), 0.3)).status.eq("ok").all()
            each_ms = (time.process_time() - began_s) / 500 * 1e3
            print(
                f"takes {500 * block + 1}-{500 * block + 500}: {each_ms:.0f} ms of CPU each, "
                f"{resident_mb():.0f} MB"
            )
    began_s = time.process_time()
    analyze_run(folder / "takes", script)
    print(f"report: {time.process_time() - began_s:.1f} s of CPU")


if __name__ == "__main__":
    main()
