"""The carrier columns in the office, beside a PyMeasure script: python -m tests.benchmarks.office_sweep

Ours is all that `table3` plays for those columns. The script's one sweep is given our estimator.
"""

import tempfile
from pathlib import Path

import click
import pandas as pd

from micbench.lab import Run, Simulator, carriers_between, run_experiment
from micbench.runner.benches import Embedded
from tests.benchmarks.sweep import Contest
from tests.truth import against_truth

LENGTHS_S = (0.3, 0.5, 1.0)


def one_seed(seed, folder):
    """(name, seconds, rows right) for us and for each of the script's recording lengths."""
    recipe = Simulator(8, seed, "office")
    run_experiment("table3", recipe, folder / "table3", show_progress=False)
    seconds = sum(take.entry.bench_s for take in Run(folder / "table3").takes if take.label == "sweep")
    yield "micbench", seconds, against_truth(folder / "table3").carriers_right.sum()
    with recipe.build() as sim:
        carriers_hz, truth = carriers_between(20_000, 35_000, 100), pd.DataFrame(sim.truth())
        contest = Contest(Embedded(sim), sim.bench_file(), truth, sim.clock, carriers_hz, folder)
        for outcome in map(contest.peer, LENGTHS_S):
            yield outcome.name, outcome.seconds, outcome.phones.carriers_right.sum()


@click.command()
@click.option("--seeds", default=3)
@click.option("--first-seed", default=1000)
def main(seeds, first_seed):
    outcomes = []
    for seed in range(first_seed, first_seed + seeds):
        with tempfile.TemporaryDirectory() as folder:
            outcomes += one_seed(seed, Path(folder))
    for name, rows in pd.DataFrame(outcomes, columns=["name", "seconds", "right"]).groupby(
        "name", sort=False
    ):
        print(
            f"{name}: {rows.seconds.median():.0f} s, {rows.right.sum()} of {8 * seeds} rows right (simulated)"
        )


if __name__ == "__main__":
    main()
