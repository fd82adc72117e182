"""What each feature costs as its job grows: python -m tests.benchmarks.scale [FEATURE...]

Every figure is a whole process, start-up and workers included. Bench features run on the embedded simulator.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from tests.benches import MICBENCH
from tests.benchmarks.rows import markdown, table_head
from tests.benchmarks.scale_inputs import clean_speech, speech_recording, sweep_recording
from tests.benchmarks.timing import process_cost

SEED = 2000  # Not used in development.
RUN = ("--bench", "sim", "--seed", SEED, "--out", "run")
SUITE = (sys.executable, "-m", "pytest", "--pyargs", "micbench.testing", "--bench", "sim", "--baselines", "b")


class Feature(NamedTuple):
    """`commands` gives what to run for a size. Only the last is timed."""

    route: str
    unit: str
    sizes: tuple[int, ...]
    commands: Callable


def cli(*arguments):
    return (*MICBENCH, *arguments)


def api(code):
    return sys.executable, "-c", f"from pathlib import Path\nfrom micbench.lab import *\n{code}"


def step_hz(carriers):
    return 15_000 // (carriers - 1)


def table3_grid(folder, carriers):
    yield cli("run", "table3", *RUN, "--step", step_hz(carriers))


def table3_phones(folder, phones):
    yield api(f"assert not run_experiment('table3', Simulator({phones}, {SEED}), 'run').failed")


def afterwards(*arguments):
    return lambda folder, phones: [*table3_phones(folder, phones), cli(*arguments)]


def takes(folder, count):
    yield api(
        f"with open_bench(Simulator(2, {SEED}), Path('run')) as rig:\n"
        f"    rows = levels(*(rig.take(Probe(25_000 + 10 * n, 1), 0.3) for n in range({count})))\n"
        "assert (rows.status == 'ok').all()"
    )


def suite(folder, carriers):
    grid = "--micbench-set", f"step_hz={step_hz(carriers)}"
    yield (*SUITE, *grid, "--update-baselines")
    yield (*SUITE, *grid)


def power(folder, carriers):
    carriers_hz = ",".join(str(25_200 + 2_800 * index // carriers) for index in range(carriers))
    yield cli("run", "power", *RUN, "--carriers", carriers_hz)


def scan(folder, carriers):
    yield cli(
        "run", "scan", *RUN, "--carriers", f"20000:35000:{step_hz(carriers)}", "--distances", "0.3,0.6,0.9"
    )


def table4(folder, mixtures):
    yield cli("run", "table4", *RUN, "--carriers", "27.2kHz", "--mixtures", mixtures)


def stimulus(folder, carriers):
    yield cli("stimulus", "--out", ".", "--step", step_hz(carriers))


def import_grid(folder, carriers):
    yield cli("import", ".", sweep_recording(folder, step_hz=step_hz(carriers)), "--out", "run")


def import_long(folder, seconds):
    yield cli("import", ".", sweep_recording(folder, seconds), "--out", "run")


def score(folder, seconds, clean_s=None):
    recording = speech_recording(folder, seconds, clean_s)
    yield cli("score", "--reference", clean_speech(folder, clean_s or seconds), recording)


def shadow(folder, seconds):
    reference = clean_speech(folder, 9)
    yield cli("shadow", speech_recording(folder, seconds), "--out", "shadow.wav", "--reference", reference)


def babble(folder, seconds):
    yield cli("babble", "--seconds", seconds, "--out", "babble.wav", "--reference", clean_speech(folder, 30))


GRID, PHONES, LENGTH = ("carriers", (151, 1501)), ("phones", (8, 32)), ("s", (36, 360, 3600))
FEATURES = {
    "table3-grid": Feature("CLI", *GRID, table3_grid),
    "table3-phones": Feature("API", *PHONES, table3_phones),
    "analyze": Feature("CLI", *PHONES, afterwards("analyze", "run")),
    "compare": Feature("CLI", *PHONES, afterwards("compare", "run", "run", "--out", "changes")),
    "takes": Feature("API", "takes", (20, 200), takes),
    "suite": Feature("pytest", *GRID, suite),
    "power": Feature("CLI", "carriers", (4, 40), power),
    "scan": Feature("CLI", "carriers", (16, 151), scan),
    "table4": Feature("CLI", "mixtures", (2, 20), table4),
    "stimulus": Feature("CLI", *GRID, stimulus),
    "import-grid": Feature("CLI", *GRID, import_grid),
    "import": Feature("CLI", "s", (120, 1200, 3600), import_long),
    "score": Feature("CLI", *LENGTH, score),
    "score-clip": Feature("CLI", *LENGTH, partial(score, clean_s=10)),
    "shadow": Feature("CLI", *LENGTH, shadow),
    "babble": Feature("CLI", *LENGTH, babble),
}


def cost_at(feature, size):
    with tempfile.TemporaryDirectory() as folder:
        costs = [process_cost(*command, cwd=folder) for command in feature.commands(Path(folder), size)]
    return costs[-1]


@click.command(help=__doc__.split(":")[0] + ".")
@click.argument("names", nargs=-1, type=click.Choice(list(FEATURES)))
def main(names):
    click.echo(table_head("Feature", "Through", "Size", "Wall (s)", "CPU (s)", "Peak memory (MB)"))
    for name in names or FEATURES:
        feature = FEATURES[name]
        wall_s, cpu_s, peak_mb = zip(*(cost_at(feature, size) for size in feature.sizes), strict=True)
        size, *figures = (
            " / ".join(f"{value:,.{digits}f}" for value in values)
            for values, digits in ((feature.sizes, 0), (wall_s, 1), (cpu_s, 1), (peak_mb, 0))
        )
        click.echo(markdown(name, feature.route, f"{size} {feature.unit}", *figures))


if __name__ == "__main__":
    main()
