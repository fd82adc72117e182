"""The maximum distance: how far from the emitter a phone's demodulated level stays above a talker's."""

from dataclasses import dataclass

import numpy as np

from micbench.carriers.distance_law import DistanceLaw, Position
from micbench.carriers.problems import OFF_THE_LAW, Problem
from micbench.carriers.response import Bound
from micbench.speech.nec.shadow_level import needed_tone_db

TALKER_DISTANCE_M = 0.05
_DISTANCES_M = np.geomspace(0.01, 50, 2000)


@dataclass(frozen=True)
class Criterion:
    """The level that a phone must demodulate: `margin_db` above a talker who stands at the emitter.

    The talker makes `talker_db_spl` at 5 cm. The defaults are the NEC paper's power rule (a <= 0.6).
    """

    margin_db: float = 4.4
    talker_db_spl: float = 77.0

    def level_db_spl(self, distance_m: np.ndarray | float) -> np.ndarray:
        return self.talker_db_spl + self.margin_db - 20 * np.log10(np.asarray(distance_m) / TALKER_DISTANCE_M)

    def error_db(self, distance_m: float) -> float:
        """The standard error of that level. A definition has none."""
        return 0.0


@dataclass(frozen=True)
class SpeechCriterion(Criterion):
    """The level of a tone at which the default shadow, at that AM `depth`, lowers the talker by 3 dB."""

    depth: float = 1.0

    def level_db_spl(self, distance_m: np.ndarray | float) -> np.ndarray:
        grid_m = _DISTANCES_M[::40]
        margins_db = [needed_tone_db(self.depth, at_m)[0] for at_m in grid_m]
        return super().level_db_spl(distance_m) - self.margin_db + np.interp(distance_m, grid_m, margins_db)

    def error_db(self, distance_m: float) -> float:
        """The standard error that talkers and rooms add."""
        return needed_tone_db(self.depth, distance_m)[1] / 2


@dataclass(frozen=True)
class Distance:
    """A distance with its 95 % interval. That of a bound is open at one end, which is NaN."""

    distance_m: float
    low_m: float
    high_m: float
    bound: Bound = ""

    def at_least(self, distance_m: float) -> Distance:
        return Distance(distance_m, min(self.low_m, distance_m), np.nan, "at least")

    def within(self, near_m: float, far_m: float) -> Distance:
        """As a bound, if it lies outside the positions that were visited."""
        if self.distance_m > far_m:
            return self.at_least(far_m)
        if self.distance_m < near_m:
            return Distance(near_m, np.nan, max(self.high_m, near_m), "at most")
        return self


def predicted_distance_m(law: DistanceLaw, criterion: Criterion, offset_db: float = 0) -> float:
    """The furthest that the law meets the criterion, for a level `offset_db` above the sweep's."""
    shortfall_db = criterion.level_db_spl(_DISTANCES_M) - law.predicted_db(_DISTANCES_M) - offset_db
    return float(np.interp(0, np.minimum.accumulate(shortfall_db[::-1])[::-1], _DISTANCES_M))


def measured_distance(law: DistanceLaw, criterion: Criterion, level_error_db: float) -> Distance:
    """Where the measured law meets the criterion. All its levels share `level_error_db`."""
    distance_m = predicted_distance_m(law, criterion)
    for _ in range(2):
        offset_db, error_db = law.offset_db(distance_m)
        distance_m = predicted_distance_m(law, criterion, offset_db)
    doubt_db = 1.96 * np.linalg.norm([error_db, level_error_db, criterion.error_db(distance_m)])
    low_m, high_m = (predicted_distance_m(law, criterion, offset_db + sign * doubt_db) for sign in (-1, 1))
    return Distance(distance_m, low_m, high_m)


def telling_distances_m(distances_m: list[float], reference_m: float, wanted_m: float) -> list[float]:
    """Those from the reference out to the first beyond `wanted_m`, and in to the first short of it."""
    far_m = min((at_m for at_m in distances_m if at_m > max(wanted_m, reference_m)), default=np.inf)
    near_m = max(
        (at_m for at_m in [*distances_m, reference_m] if at_m <= min(wanted_m, reference_m)), default=0
    )
    return [at_m for at_m in distances_m if near_m <= at_m <= far_m]


def worst_position(law: DistanceLaw, wanted_m: float, tolerance_db: float) -> Position | None:
    """The position that is furthest off the law, if that is more than `tolerance_db` beyond its scatter.

    A phone is judged on the way to `wanted_m`, and not where it has long stopped working.
    """
    telling_m = telling_distances_m(
        [position.distance_m for position in law.positions], law.response.distance_m, wanted_m
    )
    excess_db = {
        position: abs(position.offset_db) - 3.5 * position.error_db
        for position in law.positions
        if position.distance_m in telling_m
    }
    worst = max(excess_db, key=excess_db.__getitem__)
    return worst if excess_db[worst] > tolerance_db else None


def falls_too_slowly(law: DistanceLaw, position: Position) -> bool:
    return (position.offset_db > 0) == (position.distance_m > law.response.distance_m)


def off_the_law(law: DistanceLaw, position: Position, emitter_is_clean: bool) -> Problem:
    causes = "the beam was blocked or turned away, or the distance is wrong"
    if falls_too_slowly(law, position):
        causes = "the phone is further off the axis, or the emitter is wider, than the bench file says"
        causes += ", which also tilts its curve"
        causes += "" if emitter_is_clean else ". Or the phone recorded the emitter's own distortion"
    detail = f"at {position.distance_m:.2f} m the level is {position.offset_db:+.1f} dB from the distance law"
    return Problem(OFF_THE_LAW, f"{detail}: {causes}")
