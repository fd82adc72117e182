"""A phone's response across carriers: its curve, its best carrier and the edges of its range."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from micbench.carriers.emitter_response import without_emitter_db
from micbench.carriers.problems import NO_DEMODULATION, RUN_STOPPED, TOO_WEAK, Problem
from micbench.carriers.smoothing import DB_PER_NEPER, Curve, smooth
from micbench.carriers.square_law import LinearSweep, linear_sweep, on_axis, running_median
from micbench.runs.records import Conditions
from micbench.runs.status import Status

Bound = Literal["", "at least", "at most"]

FULL_DRIVE = "full_drive_vpp"  # A tag on lower sweeps, since exposure limits can leave the first one empty.
MIN_DEMODULATION_SNR_DB = 10
MIN_EDGE_SNR_DB = 8
ROOM_RIPPLE = 0.03  # The part of a step's error that a higher drive does not shrink.
PEAK_CLEAR_DB = 0.5  # A sweep that ends less than this under its peak may not have passed it.
SECOND_BAND_CLEAR_DB = 1.0
MAX_SUPPRESSED_SCATTER_DB = 1.5

# Standard errors of an edge's depth under the peak that no repeat shrinks.
SHAPE_ERROR_DB = 0.11  # The smoothing, and the phone's place in the beam.
RIPPLE_LEFT = 0.09  # Of each ripple that was taken out.
SUPPRESSOR_ERROR_DB = 0.15
UNSEEN_RIPPLE_DB, FINE_STEP_HZ, COARSE_STEP_HZ = 0.7, 200, 500  # Coarse steps cannot show a ripple.
BETWEEN_STEPS = 0.25  # The share of a step by which the curve between two carriers may be misplaced.


@dataclass(frozen=True)
class Edge:
    """A carrier that was read off the curve. Its errors are 95 % half-widths."""

    hz: float
    error_hz: float
    bound: Bound = ""  # Set where the sweep ended too soon to tell more.
    lasting_error_hz: float = 0.0  # The part of `error_hz` that repeats do not shrink.

    @property
    def chance_error_hz(self) -> float:
        return float(np.sqrt(np.maximum(self.error_hz**2 - self.lasting_error_hz**2, 0)))


@dataclass(frozen=True, eq=False)
class Response:
    """One phone's demodulated level against the carrier, on the axis at `distance_m` and `drive_vpp`.

    `best` is its best carrier, and `low` and `high` are the edges of its range. Each has `hz`, `error_hz` and
    `bound`. `peak_db` is the level on the best carrier, and `curve.at(carrier_hz)` the level on any.
    """

    curve: Curve
    points: pd.DataFrame  # carrier_hz, level_db
    best: Edge
    low: Edge
    high: Edge
    second_band_hz: tuple[float, float] | None
    peak_db: float
    peak_error_db: float  # One standard error, without that of the meter.
    slope: float  # dB per dB of drive, between the two highest drives that gave valid takes.
    edge_snr_db: float
    distance_m: float
    drive_vpp: float
    linear_drive_vpp: float  # The peak was measured at this drive, and scaled up.
    highest_level_db: float  # Up to which the phone is known to obey the square law.
    suppresses: bool  # It has noise suppression, and was measured in bursts.


def phone_response(
    rows: pd.DataFrame, conditions: Conditions, band_db: float = 10, suppresses: bool = False
) -> Response | Problem:
    """From one phone's `levels` rows of sweeps at one position. Two drives must agree with the square law."""
    if rows.empty:
        return RUN_STOPPED
    valid, failed = rows[rows.status == Status.OK], rows[rows.status != Status.OK]
    # Clipping is only the reason while the lowest drive clips too.
    failed = failed[(failed.status != Status.CLIPPING) | ~(failed.drive_vpp > valid.drive_vpp.min())]
    failed = failed[(failed.status != Status.SKIPPED) | valid.empty]
    failure = None if failed.empty else Problem(failed.status.iloc[-1], failed.detail.iloc[-1])
    if valid.empty:
        return failure or RUN_STOPPED
    full_vpp, points = float(rows.filter(["drive_vpp", FULL_DRIVE]).max(axis=None)), on_axis(valid)
    if silence := _silence(points, full_vpp):
        return silence
    sweep = linear_sweep(points, full_vpp, suppresses)
    if isinstance(sweep, Problem):
        return failure or sweep
    return _fit(sweep, conditions, band_db, float(valid.distance_m.iloc[0]), full_vpp, suppresses)


def _silence(points: pd.DataFrame, full_vpp: float) -> Problem | None:
    """Where no carrier left a probe, at the highest drive that it was played at."""
    points = points[points.drive_vpp == points.groupby("carrier_hz").drive_vpp.transform("max")]
    points = points.sort_values("carrier_hz")
    neighbours = max(min(len(points) // 12, 9), 1)  # A voice can lift a few steps in a row.
    if running_median(points.level_db - points.noise_db, neighbours).max() >= MIN_DEMODULATION_SNR_DB:
        return None
    floor_db = (
        np.median(points.noise_db + 40 * np.log10(full_vpp / points.drive_vpp)) + MIN_DEMODULATION_SNR_DB
    )
    return Problem(NO_DEMODULATION, "no carrier left a probe above the noise", float(floor_db))


def _fit(
    sweep: LinearSweep,
    conditions: Conditions,
    band_db: float,
    distance_m: float,
    full_vpp: float,
    suppresses: bool,
) -> Response | Problem:
    points = sweep.points
    carriers_hz, level_db, noise_db = points[["carrier_hz", "level_db", "noise_db"]].to_numpy().T
    # A point's weight follows its neighbours' level; following its own would favour the lucky ones.
    noise = 10 ** ((noise_db - running_median(level_db)) / 20)
    variance_db2 = DB_PER_NEPER**2 * (ROOM_RIPPLE**2 + noise**2 / 2)
    curve = smooth(carriers_hz, level_db, variance_db2, band_db + 4, points.place_in_burst.to_numpy())

    shape_db = without_emitter_db(curve, conditions)
    best = int(shape_db.argmax())
    peak_db = float(curve.level_db[best])
    in_band = np.interp(carriers_hz, curve.frequency_hz, shape_db) >= shape_db[best] - band_db - 3
    quietest_db = points[in_band].groupby("carrier_hz").noise_db.min().median()
    if (edge_snr_db := float(peak_db - band_db - quietest_db)) < MIN_EDGE_SNR_DB:
        return Problem(
            TOO_WEAK, f"the peak is only {peak_db - quietest_db:.0f} dB above the noise: raise the drive"
        )
    if suppresses and curve.scatter_db > MAX_SUPPRESSED_SCATTER_DB:
        detail = f"it changes even short bursts, by {curve.scatter_db:.1f} dB: record with it switched off"
        return Problem(Status.NOISE_SUPPRESSION, detail)

    step_hz = float(np.median(np.diff(np.unique(carriers_hz)))) if np.ptp(carriers_hz) else 0.0
    lasting_db = np.linalg.norm(
        [
            SHAPE_ERROR_DB,
            sweep.error_db,
            SUPPRESSOR_ERROR_DB * suppresses,
            np.interp(step_hz, [FINE_STEP_HZ, COARSE_STEP_HZ], [0, UNSEEN_RIPPLE_DB]),
            *(RIPPLE_LEFT * echo.ripple_db for echo in curve.echoes),
        ]
    )
    shape = _Shape(curve, shape_db, best, float(lasting_db), BETWEEN_STEPS * step_hz)
    return Response(
        curve=curve,
        points=points[["carrier_hz", "level_db"]],
        best=shape.peak(),
        low=shape.edge(band_db, -1),
        high=shape.edge(band_db, +1),
        second_band_hz=shape.second_band_hz(band_db),
        peak_db=peak_db,
        peak_error_db=float(np.hypot(curve.error_db[best], lasting_db)),
        slope=sweep.slope,
        edge_snr_db=edge_snr_db,
        distance_m=distance_m,
        drive_vpp=full_vpp,
        linear_drive_vpp=float(points.drive_vpp.iloc[np.argmin(abs(carriers_hz - curve.frequency_hz[best]))]),
        highest_level_db=sweep.highest_level_db,
        suppresses=suppresses,
    )


@dataclass(frozen=True, eq=False)
class _Shape:
    """The curve without the emitter's response, from which the carrier columns are read."""

    curve: Curve
    level_db: np.ndarray
    best: int
    lasting_db: float
    lasting_hz: float

    @property
    def beyond(self) -> Bound:
        """The side on which the true peak may lie beyond the sweep."""
        for end, bound in ((-1, "at least"), (0, "at most")):
            doubt_db = 2 * np.hypot(self.curve.error_db[end], self.curve.error_db[self.best])
            if self.level_db[end] >= self.level_db[self.best] - PEAK_CLEAR_DB - min(doubt_db, 2):
                return bound  # type: ignore[return-value]
        return ""

    def peak(self) -> Edge:
        frequency_hz = self.curve.frequency_hz

        def half_width_hz(error_db: float) -> float:
            return float(np.ptp(frequency_hz[self.level_db >= self.level_db[self.best] - error_db])) / 2

        # An error that is smooth across the peak does not move it, so one standard error is counted, not two.
        error_hz = half_width_hz(np.hypot(self.curve.error_db[self.best], self.lasting_db))
        lasting_hz = np.hypot(half_width_hz(self.lasting_db), self.lasting_hz)
        return Edge(float(frequency_hz[self.best]), max(error_hz, lasting_hz), self.beyond, lasting_hz)

    def edge(self, band_db: float, direction: int) -> Edge:
        outward = slice(self.best, None, direction)
        frequency_hz = self.curve.frequency_hz[outward]
        depth_db = np.maximum.accumulate(self.level_db[self.best] - self.level_db[outward])
        if depth_db[-1] <= band_db:
            return Edge(float(frequency_hz[-1]), np.nan, "at least" if direction > 0 else "at most")
        edge_hz = float(np.interp(band_db, depth_db, frequency_hz))

        def error_hz(error_db: float) -> float:
            crossings_hz = np.interp(band_db + 2 * error_db * np.array([-1, 1]), depth_db, frequency_hz)
            return float(np.hypot(abs(crossings_hz - edge_hz).max(), self.lasting_hz))

        errors_db = self.curve.error_db[outward][[0, int(np.argmax(depth_db > band_db))]]
        whole_db = float(np.linalg.norm([*errors_db, self.lasting_db]))
        # A higher peak beyond the sweep would pull this edge towards it.
        return Edge(edge_hz, error_hz(whole_db), self.beyond, error_hz(self.lasting_db))

    def second_band_hz(self, band_db: float) -> tuple[float, float] | None:
        """The strongest other stretch that comes clearly within `band_db` of the peak."""
        above_db = self.level_db - (self.level_db[self.best] - band_db)
        stretch = np.cumsum(above_db < 0)
        clear_db = np.where(stretch == stretch[self.best], 0, above_db - 2 * self.curve.error_db)
        if clear_db.max() < SECOND_BAND_CLEAR_DB:
            return None
        band_hz = self.curve.frequency_hz[(stretch == stretch[clear_db.argmax()]) & (above_db >= 0)]
        return float(band_hz[0]), float(band_hz[-1])
