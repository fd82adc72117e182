"""Table III against the simulator's truth over many seeds: python -m tests.benchmarks.accuracy

A row is right if its edges are within 0.3 kHz, its best carrier loses at most 1 dB,
and its distance is inside its interval or within 15 %.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import pandas as pd

from micbench.lab import run_experiment
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.phones import random_phones
from micbench.sim.physics.rooms import ROOMS
from tests.truth import against_truth

ROOMS = ROOMS | {
    "low-table": replace(ROOMS["office"], table_below_m=(0.10, 0.14)),
    "neighbours": replace(ROOMS["lab"], neighbour_echoes=3),
}


def one_seed(room, seed, phones, rail, options, keep):
    with (
        tempfile.TemporaryDirectory() as scratch,
        SimBench(random_phones(phones, seed), room=ROOMS[room], seed=seed, rail=rail) as sim,
    ):
        folder = keep / f"{room}-{seed}" if keep else Path(scratch)
        run_experiment("table3", Embedded(sim), folder, options, show_progress=False)
        cost = pd.read_csv(folder / "tables" / "cost.csv").iloc[0].drop("origin")
        return against_truth(folder).assign(seed=seed, **cost)


def summary(rows):
    is_ok = rows.status == "ok"
    edges, distances = (
        rows[rows.low_error_khz.notna() & rows.high_error_khz.notna()],
        rows[rows.half_width.notna()],
    )
    return "\n".join(
        [
            f"  of {len(rows)} rows: {(is_ok & rows.is_right).sum()} right, "
            f"{(is_ok & ~rows.is_right).sum()} wrong with status ok, "
            f"others {rows.status[~is_ok].value_counts().to_dict()}",
            f"  edges: median {rows.edge_error_khz.median():.3f} kHz off, "
            f"worst {rows.edge_error_khz.max():.3f}; "
            f"intervals hold {edges[['low_is_covered', 'high_is_covered']].to_numpy().mean():.1%}, "
            f"median ±{edges[['low_error_khz', 'high_error_khz']].stack().median():.3f}",
            f"  best carrier within 0.3 dB of the peak: {rows.best_is_right.sum()}",
            f"  distance: median {rows.distance_error.median():.1%} off, "
            f"worst {rows.distance_error.max():.1%}; "
            f"intervals hold {distances.is_covered.mean():.1%}, median ±{distances.half_width.median():.1%}",
            f"  most: sweep {rows.sweep_s.max()} s, bench {rows.bench_s.max()} s "
            f"(median {rows.bench_s.median():.0f}), {rows.positions.max()} positions",
        ]
    )


@click.command()
@click.option("--room", "rooms", multiple=True, type=click.Choice(ROOMS), default=["free", "lab", "office"])
@click.option("--seeds", default=25)
@click.option("--first-seed", default=1000)
@click.option("--phones", default=8)
@click.option("--rail", type=click.Choice(["grbl", "operator"]), default="grbl")
@click.option("--set", "options", multiple=True, help="An option of table3, such as step_hz=500.")
@click.option("--keep", type=Path, help="Keep the runs in this folder.")
def main(rooms, seeds, first_seed, phones, rail, options, keep):
    options = dict(option.split("=") for option in options)
    for room in rooms:
        seeded = range(first_seed, first_seed + seeds)
        rows = pd.concat(one_seed(room, seed, phones, rail, options, keep) for seed in seeded)
        print(f"{room} room (simulated)\n{summary(rows)}", flush=True)


if __name__ == "__main__":
    main()
