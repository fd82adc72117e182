"""micbench beside its peers, in one run: python -m tests.benchmarks.peers [ROW...]"""

import os

# Idle BLAS threads spin, which would count as the peers' CPU time.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import pandas as pd
import soundfile

from micbench.lab import Simulator, carriers_between, import_recordings, run_experiment, write_stimulus
from micbench.sim.phones import built_in_phones
from tests.benchmarks import sdr, sweep, upload
from tests.benchmarks.rows import HEADINGS, Row, table_head
from tests.benchmarks.timing import process_cost
from tests.signals.audio_files import save
from tests.sim.full_rate import record
from tests.truth import DISTANCE_TOLERANCE, against_truth

NAMES = ("sweep", "positions", "upload", "sdr", "help", "import", "demo")
MICBENCH = Path(sys.executable).with_name("micbench")
WALK_STEP_M = 0.1


def median_wall_s(commands):
    usual = {name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"}
    return statistics.median(process_cost(*command, env=usual).wall_s for command in commands)


def positions(folder):
    run_experiment("table3", Simulator(room="free"), folder, show_progress=False)
    ours = pd.read_csv(folder / "tables" / "cost.csv").positions[0]
    furthest_m = pd.read_csv(folder / "truth.csv").max_distance_m.max()
    # From the reference distance to the first step beyond the largest maximum distance, both included.
    walk = (furthest_m - sweep.DISTANCE_M) // WALK_STEP_M + 2
    is_right = (against_truth(folder).distance_error <= DISTANCE_TOLERANCE).all()
    yield Row(
        "Positions for 8 phones' maximum distances",
        ours,
        "",
        "a walk in 10 cm steps",
        walk,
        None,
        6,
        is_right,
    )


def start_up():
    ours = median_wall_s([[MICBENCH, "--help"]] * 7)
    theirs = median_wall_s([[sys.executable, "-c", "import qcodes"]] * 7)
    yield Row("`micbench --help`", ours, "s", "`import qcodes`", theirs, least_ratio=5)


def importing(folder):
    """Each recording has its own noise, so that nothing is remembered from the one before."""
    played, rate_hz = soundfile.read(write_stimulus(folder, step_hz=190))
    phone, times_s = replace(built_in_phones()[0], offset_m=0), []
    for seed in range(6):
        path = save(folder / f"phone{seed}", record(played, phone, seed=seed), 48_000, "aac")
        began_s = time.perf_counter()
        report = import_recordings(folder, [path], folder / f"run{seed}")
        times_s.append(time.perf_counter() - began_s)
        assert not report.failed, report.terminal()
    duration_s = len(played) / rate_hz
    work = f"`micbench import`, a {duration_s:.0f} s sweep, after start-up"
    yield Row(work, statistics.median(times_s[1:]), "s", "real time", duration_s, least_ratio=50)


def demo(folder):
    wall_s = median_wall_s([MICBENCH, "demo", "--out", folder / str(index)] for index in range(3))
    yield Row("`micbench demo`, whole process", wall_s, "s", at_most=8)


@click.command(help=__doc__.split(":")[0] + ". All rows take about five minutes, most of it the sweep.")
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option(
    "--step-hz", default=100.0, help="A coarser sweep is a quick trial, and no test of the targets."
)
def main(names, step_hz):
    details = []

    def sweeps(folder):
        rows, accuracy = sweep.rows(carriers_between(20_000, 35_000, step_hz), folder)
        details.append(accuracy)
        return rows

    measures = {
        "sweep": sweeps,
        "positions": positions,
        "upload": lambda _: upload.rows(),
        "sdr": lambda _: sdr.rows(),
        "help": lambda _: start_up(),
        "import": importing,
        "demo": demo,
    }
    click.echo(table_head(*HEADINGS))
    for name in names or NAMES:
        with tempfile.TemporaryDirectory() as folder:
            for row in measures[name](Path(folder)):
                click.echo(row)
    for table in details:
        click.echo(f"\n{table}")


if __name__ == "__main__":
    main()
