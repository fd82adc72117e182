"""Batches against one run, and the speed of merge and trends, simulated: python -m tests.benchmarks.study"""

import resource
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import pandas as pd

from micbench.lab import Run, merge_runs, run_experiment
from micbench.sim.phones import random_phones
from tests.benches import MICBENCH
from tests.study.manual import bench

RUNS = 200


def table3(folder):
    return pd.read_csv(folder / "tables" / "table3.csv").set_index("phone")


def agreement(rows, whole):
    """A figure agrees if it is nearer to the whole run's than their 95 % errors allow for a difference."""
    agreeing, largest = 0, []
    for name in ("low", "high", "best"):
        differences = (rows[f"{name}_khz"] - whole[f"{name}_khz"]).abs()
        errors = (rows[f"{name}_error_khz"] ** 2 + whole[f"{name}_error_khz"] ** 2) ** 0.5
        agreeing += (differences <= errors).sum()
        largest.append(f"{name} {differences.max():.2f} kHz")
    agreeing += rows.max_distance_m.between(whole.distance_low_m, whole.distance_high_m).sum()
    largest.append(f"distance {(rows.max_distance_m / whole.max_distance_m - 1).abs().max():.1%}")
    return f"{agreeing} of {4 * len(whole)} figures agree; largest differences: {', '.join(largest)}"


def twelve_phones(folder, seed):
    stacked = random_phones(12, seed)
    in_fours = [replace(phone, offset_m=0.008 * (index % 4 - 1.5)) for index, phone in enumerate(stacked)]
    benches = {"whole": (stacked, None), "batches": (in_fours, 4)}
    benches |= {f"part-{first}": (in_fours[first : first + 4], None) for first in (0, 4, 8)}
    for number, (name, (phones, places)) in enumerate(benches.items()):
        with bench(phones, places=places) as sim:
            sim.room.place(seating=number)  # So that each run has its own echoes and misses.
            run_experiment("table3", sim, folder / name, seed=number, show_progress=False)
    merge_runs(sorted(folder.glob("part-*")), folder / "merged")
    for name in ("batches", "merged"):
        print(f"{name}: {agreement(table3(folder / name), table3(folder / 'whole'))}")


def cpu_s(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*MICBENCH, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def many_runs(source, folder):
    """Copies of one run, a day apart. They share its audio."""
    header = Run(source).header
    for number, day in enumerate(pd.date_range("2030-01-01", periods=RUNS, tz="UTC")):
        (copy := folder / "results" / str(number)).mkdir(parents=True)
        (copy / "journal.sqlite").write_bytes((source / "journal.sqlite").read_bytes())
        for name in ("takes", "tables"):
            (copy / name).symlink_to(source / name)
        Run(copy).amend(replace(header, started=day.isoformat()))
    runs, phones = sorted((folder / "results").iterdir()), len(header.phones)
    print(f"{RUNS} runs of {phones} phones")
    print(f"merge: {cpu_s('merge', *runs, '--out', folder / 'merged'):.1f} s of CPU")
    print(f"trends: {cpu_s('trends', folder / 'results', '--out', folder / 'trends'):.1f} s of CPU")


@click.command()
@click.option("--seed", default=0, help="For the phones.")
@click.option("--copies-of", type=Path, help="Only time merge and trends, on copies of this run.")
def main(seed, copies_of):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if not copies_of:
            twelve_phones(folder, seed)
        many_runs((copies_of or folder / "whole").resolve(), folder / "many")


if __name__ == "__main__":
    main()
