"""A phone's level against distance by the direct path: the law, and what each position says of it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from micbench.carriers.response import Response
from micbench.carriers.square_law import on_axis
from micbench.runs.records import Conditions
from micbench.runs.status import Status

NEAR_PEAK_DB = 4  # Carriers this close to the peak stand in for the best one; each meets other echoes.
MIN_SNR_DB = 8
SAME_PLACE = 0.05  # A hand misses its mark by less than this share of the distance.
SEATING_ERROR_M = 0.003
ECHO_BIAS = 2.0  # An echo that bends a position's levels can shift them all by this many times as much.
KNOWN_ECHO_DB_PER_M = 0.5  # At least this is assumed once the sweep has shown a hard surface.
SUPPRESSED_SHARE = 0.08
FEW_CARRIERS, USUAL_SPREAD_DB_PER_M, UNSEEN_ECHO_DB_PER_M = 6, 1.5, 0.6  # Too few show neither.
NEAR_SURFACE_ERRORS_DB = 2.0, 4.0  # Up to the sweep's position, and beyond it.
# The standard error of the law between two distances.
LAW_ERROR_DB_PER_DOUBLING, AIR_LOSS_ERROR = 0.2, 0.12


@dataclass(frozen=True)
class Position:
    """How far a phone's level at one distance lies above the law, with its standard error."""

    distance_m: float
    offset_db: float
    error_db: float
    is_resolved: bool = False  # It has enough carriers to show an echo.
    echo_db: float = 0.0  # The slow ripple over its carriers, which a surface near the beam makes.


def carriers_near_peak_hz(response: Response) -> np.ndarray:
    carriers_hz = np.unique(response.points.carrier_hz)
    under_db = abs(response.curve.at(carriers_hz) - response.peak_db)
    return carriers_hz[under_db <= max(NEAR_PEAK_DB, under_db.min())]


def is_same_place(first_m: float, second_m: float) -> bool:
    return abs(first_m / second_m - 1) < SAME_PLACE


@dataclass(frozen=True, eq=False)
class DistanceLaw:
    """Beyond the near field, the level falls 12 dB per doubling of distance, plus twice the air loss."""

    response: Response
    conditions: Conditions
    positions: tuple[Position, ...] = ()  # By rising distance, the sweep's own among them.
    back: Position | None = None  # The sweep's own position, on returning to it.

    @classmethod
    def measured(cls, response: Response, conditions: Conditions, rows: pd.DataFrame) -> DistanceLaw:
        """With what one phone's `levels` rows say, at any distances and drives."""
        law, reference_m = cls(response, conditions), response.distance_m
        points = on_axis(
            rows[(rows.status == Status.OK) & rows.carrier_hz.isin(carriers_near_peak_hz(response))]
        )
        visits = [law._position(at_m, visit) for at_m, visit in points.groupby("distance_m")]
        # A surface beside the beam echoes more strongly the further away the phone is.
        positions, echo_db_per_m = [], KNOWN_ECHO_DB_PER_M * bool(response.curve.echoes)
        for position in filter(None, visits):
            at_m, echo_db = position.distance_m, position.echo_db
            if is_same_place(at_m, reference_m):
                law = replace(law, back=position)
                continue
            if at_m > reference_m:
                echo_db = max(echo_db, echo_db_per_m * (at_m - reference_m))
                echo_db_per_m = max(echo_db_per_m, echo_db / at_m)
            # A suppressor takes more from a probe the nearer it is to the noise.
            fallen_db = response.peak_db - float(law.predicted_db(at_m))
            suppressed_db = SUPPRESSED_SHARE * fallen_db * (response.suppresses and position.offset_db < 0)
            error_db = np.linalg.norm([position.error_db, ECHO_BIAS * echo_db, suppressed_db])
            positions.append(replace(position, error_db=float(error_db)))
        errors_db = [
            response.peak_error_db,
            _seating_error_db(reference_m),
        ]
        positions.append(Position(reference_m, 0.0, float(np.linalg.norm(errors_db))))
        return replace(law, positions=tuple(sorted(positions, key=lambda position: position.distance_m)))

    @property
    def further(self) -> list[Position]:
        return [position for position in self.positions if position.distance_m > self.response.distance_m]

    def near_a_surface(self) -> DistanceLaw:
        """The same, with the errors of an echo that shifts even the nearest levels."""
        positions = (
            replace(
                position,
                error_db=float(np.hypot(position.error_db, NEAR_SURFACE_ERRORS_DB[position in self.further])),
            )
            for position in self.positions
        )
        return replace(self, positions=tuple(positions))

    def predicted_db(self, distance_m: ArrayLike, carrier_hz: ArrayLike | None = None) -> np.ndarray:
        """By the sweep and the law alone, at the sweep's drive. The carrier is the best one by default."""
        air, diameter_m, from_m = (
            self.conditions.air,
            self.conditions.emitter_diameter_m,
            self.response.distance_m,
        )
        carrier_hz = np.asarray(self.response.best.hz if carrier_hz is None else carrier_hz)
        near_from_db, near_to_db = (
            air.near_field_loss_db(carrier_hz, diameter_m, at) for at in (from_m, distance_m)
        )
        loss_db = air.demodulation_loss_db(carrier_hz, from_m, distance_m) + near_to_db - near_from_db
        return self.response.curve.at(carrier_hz) - loss_db

    def offset_db(self, distance_m: float) -> tuple[float, float]:
        """What the positions add to the prediction at a distance, with its standard error.

        A position counts by its own error, and by how far the law must carry it.
        """
        at_m, offsets_db, errors_db = np.transpose(
            [(position.distance_m, position.offset_db, position.error_db) for position in self.positions]
        )
        air_db = 2 * self.conditions.air.loss_db_per_m(self.response.best.hz) * (at_m - distance_m)
        law_variance = (LAW_ERROR_DB_PER_DOUBLING * np.log2(at_m / distance_m)) ** 2 + (
            AIR_LOSS_ERROR * air_db
        ) ** 2
        weights = 1 / (errors_db**2 + law_variance)
        return float(np.average(offsets_db, weights=weights)), float(weights.sum() ** -0.5)

    def _position(self, distance_m: float, points: pd.DataFrame) -> Position | None:
        """None where noise hides the level."""
        carriers_hz, level_db, noise_db, drives_vpp = (
            points[["carrier_hz", "level_db", "noise_db", "drive_vpp"]].to_numpy(float).T
        )
        expected_db = self.predicted_db(distance_m, carriers_hz)
        if is_same_place(distance_m, self.response.distance_m):  # It meets the sweep's own ripple again.
            expected_db += np.interp(
                carriers_hz, *self.response.points.to_numpy().T
            ) - self.response.curve.at(carriers_hz)
        expected_db += 40 * np.log10(drives_vpp / self.response.drive_vpp)
        # Choosing each step by its own level would favour the lucky ones.
        usual_db = expected_db + max(np.median(level_db - expected_db, axis=0), 0) * (
            np.median(level_db - noise_db) > MIN_SNR_DB
        )
        counts = (usual_db >= noise_db + MIN_SNR_DB) & (expected_db <= self.response.highest_level_db)
        departures_db = (
            pd.Series((level_db - expected_db)[counts]).groupby(carriers_hz[counts]).mean().to_numpy()
        )
        if not (count := len(departures_db)):
            return None
        variance, echo_db = (USUAL_SPREAD_DB_PER_M * distance_m) ** 2, UNSEEN_ECHO_DB_PER_M * distance_m
        if count >= FEW_CARRIERS:
            variance, quick = departures_db.var(ddof=1), np.mean(np.diff(departures_db) ** 2) / 2
            echo_db = float(np.sqrt(max(variance - quick * (1 + 1.5 / count**0.5), 0)))
        # Echoes weaker than the direct sound leave the mean in dB unbiased. Stronger ones lift it,
        # and widen the spread.
        errors_db = [np.sqrt(variance / count), 0.04 * variance, _seating_error_db(distance_m)]
        return Position(
            float(distance_m),
            float(departures_db.mean()),
            float(np.linalg.norm(errors_db)),
            count >= FEW_CARRIERS,
            echo_db,
        )


def _seating_error_db(distance_m: float) -> float:
    return float(40 * np.log10(1 + SEATING_ERROR_M / distance_m))
