"""How far from the emitter a phone's demodulated level stays above a talker's."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from micbench.carriers.response import Problem, Response
from micbench.runs.records import OK, Conditions

NEAR_PEAK_DB = 4  # Carriers this close to the peak stand in for the best one; each meets other room modes.
MIN_SNR_DB = 10
SEATING_ERROR_M = 0.003
LAW_ERROR_DB_PER_DOUBLING = 0.4  # How much less a position counts for being far from the reach.
MAX_POSITION_RATIO = 2.6
_DISTANCES_M = np.geomspace(0.01, 50, 2000)


@dataclass(frozen=True)
class Criterion:
    """The NEC paper's power rule (a <= 0.6) for a talker who stands at the emitter."""

    margin_db: float = 4.4
    talker_db_spl: float = 77.0  # At 5 cm.

    def level_db_spl(self, distance_m: np.ndarray | float) -> np.ndarray:
        return self.talker_db_spl + self.margin_db - 20 * np.log10(np.asarray(distance_m) / 0.05)


@dataclass(frozen=True, eq=False)
class Reach:
    """A bound is "at least" or "at most" the outermost position; its open end is NaN."""

    distance_m: float
    low_m: float
    high_m: float
    bound: str
    points: pd.DataFrame  # distance_m, level_db_spl on the best carrier


def predicted_reach_m(
    response: Response, conditions: Conditions, criterion: Criterion, offset_db: float = 0
) -> float:
    """Where the distance law meets the criterion, for a level `offset_db` above the sweep's."""
    loss_db = conditions.air.demodulation_loss_db(response.best_hz, response.distance_m, _DISTANCES_M)
    shortfall_db = criterion.level_db_spl(_DISTANCES_M) - (response.peak_db + offset_db - loss_db)
    return float(np.interp(0, shortfall_db, _DISTANCES_M))


def bracketing_positions_m(
    reaches_m: Iterable[float], reference_m: float, limits_m: tuple[float, float]
) -> list[float]:
    """Few positions, besides the reference, that have every reach between two of them."""
    reaches_m = list(reaches_m)
    # At least one doubling is needed to see the distance law.
    far_m = min(max(1.2 * max(reaches_m), 2.2 * reference_m), limits_m[1])
    count = max(math.ceil(math.log(far_m / reference_m, MAX_POSITION_RATIO)), 0)
    positions_m = list(np.geomspace(reference_m, far_m, count + 1)[1:])
    if min(reaches_m) < 1.1 * reference_m and limits_m[0] < reference_m:
        positions_m.insert(0, max(min(reaches_m) / 1.2, limits_m[0]))
    return [float(np.clip(round(position_m, 2), *limits_m)) for position_m in positions_m]


def carriers_near_peak_hz(response: Response) -> np.ndarray:
    carriers_hz = response.points.carrier_hz.to_numpy()
    return carriers_hz[abs(response.curve.at(carriers_hz) - response.peak_db) <= NEAR_PEAK_DB]


def _departure(rows: pd.DataFrame, response: Response, conditions: Conditions) -> tuple[float, float] | None:
    """One position's level above the distance law, with its standard error; None where noise hides it."""
    rows = rows[rows.carrier_hz.isin(carriers_near_peak_hz(response))]
    carriers_hz = rows.carrier_hz.to_numpy()
    law_db = (
        response.curve.at(carriers_hz)
        - conditions.air.demodulation_loss_db(carriers_hz, response.distance_m, rows.distance_m.to_numpy())
        - rows.off_axis_db.to_numpy()
        + 40 * np.log10(rows.drive_vpp.to_numpy() / response.drive_vpp)
    )
    level_db, floor_db = rows.level_db.to_numpy(), rows.noise_db.to_numpy() + MIN_SNR_DB
    if len(rows) < 3 or max(np.median(law_db - floor_db), np.median(level_db - floor_db)) < 0:
        return None
    # Echoes weaker than the direct sound leave the mean in dB unbiased. Stronger ones lift it,
    # and widen the spread.
    spread_db = np.std(level_db - law_db, ddof=1)
    return float(np.mean(level_db - law_db)), float(
        np.hypot(spread_db / np.sqrt(len(rows)), 0.04 * spread_db**2)
    )


def phone_reach(
    rows: pd.DataFrame,
    response: Response,
    conditions: Conditions,
    criterion: Criterion,
    law_tolerance_db: float = 1.0,
) -> Reach | Problem | None:
    """From one phone's `levels` rows away from the reference position. None without a meter."""
    valid, failed = rows[rows.status == OK], rows[rows.status != OK]
    failure = None if failed.empty else Problem(failed.status.iloc[-1], failed.detail.iloc[-1])
    if valid.empty:
        return failure
    departures = {response.distance_m: (0.0, 0.05)}
    for distance_m, group in valid.groupby("distance_m"):
        if departure := _departure(group, response, conditions):
            departures[distance_m] = departure
    distances_m = np.array(list(departures))
    offsets_db, errors_db = np.transpose(list(departures.values()))
    excess_db = abs(offsets_db) - 3.5 * errors_db
    if excess_db[worst := excess_db.argmax()] > law_tolerance_db:
        causes = (
            "the phone is further off the axis than the bench file says, or the emitter distorts audibly"
            if (offsets_db[worst] > 0) == (distances_m[worst] > response.distance_m)
            else "the beam was blocked or turned away, the distance is wrong, or the amplifier changed"
        )
        detail = (
            f"at {distances_m[worst]:.2f} m the level is {offsets_db[worst]:+.1f} dB from the distance "
            f"law: {causes}"
        )
        return Problem("off the distance law", detail)
    if conditions.meter_tolerance_db is None:
        return None

    variances = errors_db**2 + (40 * np.log10(1 + SEATING_ERROR_M / distances_m)) ** 2
    reach_m = predicted_reach_m(response, conditions, criterion)
    for _ in range(2):
        weights = 1 / (variances + (LAW_ERROR_DB_PER_DOUBLING * np.log2(distances_m / reach_m)) ** 2)
        offset_db = float(np.average(offsets_db, weights=weights))
        reach_m = predicted_reach_m(response, conditions, criterion, offset_db)
    # The meter's error is taken as uniform within its tolerance.
    variance = conditions.meter_tolerance_db**2 / 3 + valid.room_error_db.median() ** 2 + 1 / weights.sum()
    low_m, high_m = (
        predicted_reach_m(response, conditions, criterion, offset_db + sign * 1.96 * np.sqrt(variance))
        for sign in (-1, 1)
    )
    loss_db = conditions.air.demodulation_loss_db(response.best_hz, response.distance_m, distances_m)
    points = pd.DataFrame(
        {"distance_m": distances_m, "level_db_spl": response.peak_db + offsets_db - loss_db}
    )
    points = points.sort_values("distance_m")
    visited_m = [response.distance_m, *valid.distance_m.unique()]
    if reach_m > (far_m := max(visited_m)):
        return failure or Reach(far_m, min(low_m, far_m), np.nan, "at least", points)
    if reach_m < (near_m := min(visited_m)):
        return failure or Reach(near_m, np.nan, max(high_m, near_m), "at most", points)
    return Reach(reach_m, low_m, high_m, "", points)
