"""A scan's bench time, moves and accuracy, simulated: python -m tests.benchmarks.scan [ROOM...]

The grid has 16 carriers, 4 drives, 4 distances and 5 angles. The room "busy" is the office without the
ultrasound's echoes, so that each cell has a true level to be held to.
"""

import tempfile
from pathlib import Path

import click
import pandas as pd

from micbench.lab import run_experiment
from micbench.sim.bench import SimBench
from micbench.sim.phones import built_in_phones
from tests.study.scans import BUSY_ROOM, cells_with_truth

GRID = {
    "carriers_hz": "20kHz:35kHz:1kHz",
    "drives_vpp": "0.125,0.25,0.5,1",
    "distances_m": "0.3,0.6,1.2,2.4",
    "angles_deg": "0:120:30",
}


@click.command()
@click.argument("rooms", nargs=-1)
@click.option("--phones", default=8)
@click.option("--seed", default=0)
@click.option("--keep", type=Path, help="A folder to keep the runs in.")
def main(rooms, phones, seed, keep):
    for room in rooms or ("lab", "office", "busy"):
        conditions = BUSY_ROOM if room == "busy" else room
        with (
            tempfile.TemporaryDirectory() as scratch,
            SimBench(built_in_phones()[:phones], room=conditions, seed=seed) as sim,
        ):
            folder = (keep or Path(scratch)) / room
            run_experiment("scan", sim, folder, GRID, show_progress=False)
            cells, cost = cells_with_truth(folder, sim), pd.read_csv(folder / "tables" / "cost.csv").iloc[0]
        print(f"{room}: {cost.bench_s:.0f} s in {cost.takes} takes at {cost.positions} positions")
        print(f"  {cells.status.value_counts().to_dict()}")
        for phone, own in cells[cells.status == "ok"].groupby("phone", sort=False) if room == "busy" else ():
            holding, shared_db = (own.miss_db.abs() <= own.level_error_db).sum(), own.miss_db.median()
            print(
                f"  {phone}: {holding} of {len(own)} intervals hold the truth. All are {shared_db:+.1f} dB "
                f"off, and the worst a further {(own.miss_db - shared_db).abs().max():.1f} dB"
            )


if __name__ == "__main__":
    main()
