"""One carrier sweep by micbench and by the PyMeasure script, timed alike and judged by one estimator."""

import time
import tomllib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from micbench.carriers.smoothing import smooth
from micbench.carriers.table3 import COLUMNS
from micbench.lab import Probe, Simulator, Sweep, levels, open_bench
from micbench.runner.benches import Embedded
from tests.benches import serve
from tests.benchmarks import pymeasure_sweep
from tests.benchmarks.rows import Row, markdown, table_head
from tests.truth import EDGE_TOLERANCE_KHZ, against_truth

DISTANCE_M, BAND_DB, STEP_ERROR_DB = 0.3, 10, 0.3
LENGTHS_S = (0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.175, 0.2, 0.25, 0.3, 0.35, 0.5, 1)


@dataclass(frozen=True)
class Outcome:
    name: str
    seconds: float
    phones: pd.DataFrame

    @property
    def is_right(self):
        rows = self.phones
        return (rows.edge_error_khz <= EDGE_TOLERANCE_KHZ["free"]).all() and rows.best_is_right.all()

    def __str__(self):
        rows = self.phones
        errors = (
            f"{1e3 * error:.0f} Hz"
            for error in np.quantile(rows.edge_error_khz.fillna(np.inf), [0.5, 1], method="higher")
        )
        best = f"{rows.best_is_right.sum()} of {len(rows)}"
        return markdown(self.name, f"{self.seconds:.1f} s", *errors, best, "yes" if self.is_right else "no")


def carrier_columns(rows):
    """Table III's, from one sweep. The product's own estimator needs a second drive."""
    if len(rows) < 5:
        return pd.Series(np.nan, ["low_khz", "high_khz", "best_khz"])
    level_db = (rows.level_db + rows.off_axis_db).to_numpy()
    curve = smooth(rows.carrier_hz.to_numpy(), level_db, np.full(len(rows), STEP_ERROR_DB**2), BAND_DB + 4)
    best, khz = curve.level_db.argmax(), curve.frequency_hz / 1e3
    low_khz, high_khz = (
        np.interp(BAND_DB, np.maximum.accumulate(curve.level_db[best] - curve.level_db[side]), khz[side])
        for side in (slice(best, None, -1), slice(best, None))
    )
    return pd.Series({"low_khz": low_khz, "high_khz": high_khz, "best_khz": khz[best]})


class Contest:
    """Our sweep runs first, which leaves the emitter in place. Both sides add back the off-axis losses."""

    def __init__(self, source, bench, truth, clock, carriers_hz, folder):
        self._bench, self._truth, self._clock = bench, truth, clock
        self._carriers_hz, self._folder = carriers_hz, folder
        self._clock_name = "real time" if clock is time else "virtual clock"
        with open_bench(source, folder / "ours", show_progress=False) as rig:
            rig.take(Probe(27_000, rig.drive_vpp), DISTANCE_M)  # Moves the emitter and reads the meter.
            began_s = clock.monotonic()
            rows = levels(rig.take(Sweep(carriers_hz, rig.drive_vpp), DISTANCE_M))
            seconds = clock.monotonic() - began_s
        rows = rows[rows.status == "ok"]
        off_axis_db = rig.conditions.air.off_axis_loss_db
        self._off_axis = pd.concat(
            pd.DataFrame({"phone": phone.name, "carrier_hz": carriers_hz}).assign(
                off_axis_db=off_axis_db(
                    carriers_hz, rig.conditions.emitter_diameter_m, phone.offset_m, DISTANCE_M
                )
            )
            for phone in rig.run.phones
        )
        self.ours = self._judged("micbench", seconds, rows)

    def peer(self, recording_s):
        path = self._folder / f"{len(list(self._folder.iterdir()))}.csv"
        seconds, rows = pymeasure_sweep.sweep(self._bench, self._carriers_hz, recording_s, path, self._clock)
        return self._judged(f"PyMeasure, {recording_s * 1e3:g} ms", seconds, rows.merge(self._off_axis))

    def _judged(self, name, seconds, rows):
        table = rows.groupby("phone").apply(carrier_columns, include_groups=False)
        table = table.reindex(self._truth.phone)
        table = table.reindex(columns=[name for name in COLUMNS if name != "phone"])
        (self._folder / "tables").mkdir(exist_ok=True)
        table.to_csv(self._folder / "tables" / "table3.csv")
        return Outcome(f"{name}, {self._clock_name}", seconds, against_truth(self._folder, self._truth))


def shortest_recording(carriers_hz, folder):
    """The first length that is as accurate as ours is held to be, and the outcomes on the way to it."""
    with Simulator(room="free").build() as sim:
        truth = pd.DataFrame(sim.truth())
        contest = Contest(Embedded(sim), sim.bench_file(), truth, sim.clock, carriers_hz, folder)
        outcomes = [contest.ours]
        for length_s in LENGTHS_S:
            outcomes.append(contest.peer(length_s))
            if outcomes[-1].is_right:
                break
    return length_s, outcomes


def rows(carriers_hz, folder):
    """Returns the rows, and a table of each sweep's accuracy."""
    shortest_s, search = shortest_recording(carriers_hz, folder / "virtual")
    served = folder / "served"
    with serve(served, "--room", "free") as path:
        bench, truth = tomllib.loads(path.read_text()), pd.read_csv(served / "truth.csv")
        contest = Contest(path, bench, truth, time, carriers_hz, served)
        ours, usual, shortest = contest.ours, contest.peer(1), contest.peer(shortest_s)
    work = f"Sweep of {len(carriers_hz)} carriers, {len(truth)} phones", ours.seconds, "s"
    peer = "PyMeasure script, {} per carrier".format
    found = [
        Row(*work, peer("1 s"), usual.seconds, least_ratio=25, at_most=6, is_right=ours.is_right),
        Row(*work, peer(f"{shortest_s * 1e3:g} ms"), shortest.seconds, least_ratio=3, is_right=ours.is_right),
    ]
    head = table_head(
        "Sweep (simulated)", "Time", "Median edge error", "Worst", "Best carrier right", "Accurate"
    )
    return found, "\n".join([head, *map(str, [ours, usual, shortest, *search])])
