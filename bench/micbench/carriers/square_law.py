"""Which of a phone's sweeps obey the square law, by which half the drive gives 12 dB less."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from micbench.carriers.problems import COMPRESSED, NOT_SQUARE_LAW, SLOPE_NOT_CHECKED, Problem
from micbench.carriers.smoothing import DB_PER_NEPER
from micbench.runs.status import Status

MAX_COMPRESSION_DB = 0.8  # Up to this, compression is in proportion to the level, and is corrected for.
MAX_EXPANSION_DB = 0.25  # It moves a typical band edge by under 0.1 kHz.
# A suppressor takes more from a weaker probe. It takes only this share of that from a sweep's own weak steps,
# since they follow strong ones.
MAX_SUPPRESSOR_EXPANSION_DB, SUPPRESSOR_SHARE = 3.0, 0.25
MAX_OVERDRIVEN_SLOPE = 3  # Clipping ahead of an AGC squeezes the pilot most, and so raises the slope.
TOP_DB = 3.0
MIN_CHECKED_SNR = 2.5  # As a ratio of amplitudes.
WHOLE_SWEEP = 0.9  # Of the span of all carriers. Less is only a check of the peak.
CHECKED_ABOVE_DB = 3.0  # A check vouches for levels this far above its own.
CORRECTION_DOUBT = 0.3  # The share of a correction that counts as its standard error.


@dataclass(frozen=True)
class Check:
    """The top of one drive's sweep against the same carriers at the next lower drive."""

    drive_vpp: float
    lower_by_db: float  # What the square law takes from the lower drive.
    level_db: float
    shortfall_db: float  # How far the higher drive lies under the square law.
    error_db: float

    @property
    def slope(self) -> float:
        return 2 - 2 * self.shortfall_db / self.lower_by_db

    def passes(self, suppresses: bool) -> bool:
        most_expansion_db = MAX_SUPPRESSOR_EXPANSION_DB if suppresses else MAX_EXPANSION_DB
        return (
            -most_expansion_db - 3 * self.error_db
            <= self.shortfall_db
            <= MAX_COMPRESSION_DB + 2 * self.error_db
        )

    def informed_by(self, louder: Check) -> Check:
        """With what a louder check's compression says of this one's, which is nearer the noise."""
        if louder.shortfall_db < MAX_COMPRESSION_DB or louder.drive_vpp == self.drive_vpp:
            return self
        expected_db = louder.shortfall_db * (self.drive_vpp / louder.drive_vpp) ** 2
        weights = np.array([self.error_db, CORRECTION_DOUBT * expected_db]) ** -2.0
        shortfall_db = np.average([self.shortfall_db, expected_db], weights=weights)
        return replace(self, shortfall_db=float(shortfall_db), error_db=float(weights.sum() ** -0.5))

    def correction_db(self, level_db: np.ndarray, suppresses: bool) -> np.ndarray:
        """What to add to levels that were heard, for as much of the shortfall as stands out of the noise."""
        shortfall_db = self.shortfall_db**3 / (self.shortfall_db**2 + (2 * self.error_db) ** 2)
        if shortfall_db > 0:
            at_top_db = shortfall_db / (1 - 10 ** (-self.lower_by_db / 20))
            return at_top_db * 10 ** ((level_db - self.level_db) / 20)
        under_db = (self.level_db - level_db).clip(max=2 * self.lower_by_db)
        return -SUPPRESSOR_SHARE * shortfall_db * suppresses * under_db / self.lower_by_db


@dataclass(frozen=True, eq=False)
class LinearSweep:
    """A phone's levels on the axis, scaled by the square law to the full drive."""

    points: pd.DataFrame  # carrier_hz, level_db, noise_db, drive_vpp and place_in_burst, by rising carrier.
    slope: float
    error_db: float  # What the correction may have left between the peak and the edges.
    highest_level_db: float  # As heard, up to which the phone is known to be linear.


def on_axis(rows: pd.DataFrame) -> pd.DataFrame:
    """Valid `levels` rows, with the loss beside the axis added back and the noise's own share taken out."""
    power, usual_noise = (10 ** (rows[name].to_numpy() / 10) for name in ("level_db", "noise_db"))
    # The floor keeps a level that is all noise finite.
    level_db = 10 * np.log10(np.maximum(power - usual_noise / 2, usual_noise / 10))
    return rows.assign(level_db=level_db + rows.off_axis_db, noise_db=rows.step_noise_db + rows.off_axis_db)


def running_median(values: np.ndarray, count: int = 5) -> np.ndarray:
    return pd.Series(values).rolling(count, center=True, min_periods=1).median().to_numpy()


def top_db(points: pd.DataFrame) -> float:
    """The highest level of points that are sorted by carrier, but for single outliers."""
    return float(running_median(points.level_db.to_numpy(), 3).max())


def _by_carrier(points: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The carriers, and the amplitude and noise of each. Repeats count by how quiet the room was."""
    carriers_hz, index = np.unique(points.carrier_hz.to_numpy(), return_inverse=True)
    weights = 10 ** (-points.noise_db.to_numpy() / 10)
    total = np.bincount(index, weights)
    return (
        carriers_hz,
        np.bincount(index, weights * 10 ** (points.level_db.to_numpy() / 20)) / total,
        total**-0.5,
    )


def _check(loud: pd.DataFrame, quiet: pd.DataFrame) -> Check | None:
    (loud_hz, high, loud_noise), (quiet_hz, low, noise) = _by_carrier(loud), _by_carrier(quiet)
    _, in_loud, in_quiet = np.intersect1d(loud_hz, quiet_hz, return_indices=True)
    if not len(in_loud):
        return None
    high, low, noise = high[in_loud], low[in_quiet], noise[in_quiet]
    top = high >= np.sort(high)[-3:][0] * 10 ** (-TOP_DB / 20)
    if np.median((high / loud_noise[in_loud])[top]) < MIN_CHECKED_SNR:
        return None  # Noise against noise would pass any check.
    drive_vpp = float(loud.drive_vpp.iloc[0])
    lower_by_db = 40 * float(np.log10(drive_vpp / quiet.drive_vpp.iloc[0]))
    shortfalls_db = DB_PER_NEPER * np.log(low[top] / high[top]) + lower_by_db
    # A median, since a voice or a bump can spoil a few of these steps.
    shortfall_db = float(np.median(shortfalls_db))
    spread_db = max(
        1.5 * np.median(abs(shortfalls_db - shortfall_db)),
        DB_PER_NEPER * np.median(noise[top] / low[top]) / 2**0.5,
    )
    level_db = float(DB_PER_NEPER * np.log(np.median(high[top])))
    return Check(drive_vpp, lower_by_db, level_db, shortfall_db, 1.25 * spread_db / np.sqrt(top.sum()))


def _loudest_points(points: pd.DataFrame, most_vpp: float) -> pd.DataFrame:
    """Each carrier at its highest drive up to `most_vpp`. Exposure limits can keep a carrier from a sweep."""
    points = points[points.drive_vpp <= most_vpp]
    return points[points.drive_vpp == points.groupby("carrier_hz").drive_vpp.transform("max")]


def _covers(points: pd.DataFrame, whole: pd.DataFrame) -> bool:
    """Whether the points are a sweep, and not only a check of its top."""
    return not points.empty and np.ptp(points.carrier_hz) >= WHOLE_SWEEP * np.ptp(whole.carrier_hz)


def linear_sweep(points: pd.DataFrame, full_vpp: float, suppresses: bool) -> LinearSweep | Problem:
    """From one phone's `on_axis` rows at one position. Bursts and steady steps are never compared."""
    points = points.sort_values("carrier_hz", kind="stable")
    layouts = [layout for _, layout in points.groupby(points.place_in_burst > 0)]
    by_drive = [[sweep for _, sweep in layout.groupby("drive_vpp")][::-1] for layout in layouts]
    checks = [check for sweeps in by_drive for pair in pairwise(sweeps) if (check := _check(*pair))]
    checks.sort(key=lambda check: -check.drive_vpp)
    checks = checks[:1] + [check.informed_by(louder) for louder, check in pairwise(checks)]
    passed = [check for check in checks if check.passes(suppresses)]
    if checks and not passed:
        last = checks[-1]
        lowest_vpp = last.drive_vpp * 10 ** (-last.lower_by_db / 40)
        detail = f"the level rises {last.slope:.2f} dB per dB of drive, not 2, even at {lowest_vpp:.3g} Vpp"
        if suppresses and last.shortfall_db < 0:
            return Problem(Status.NOISE_SUPPRESSION, detail)
        return Problem(COMPRESSED if last.slope < MAX_OVERDRIVEN_SLOPE else NOT_SQUARE_LAW, detail)
    if passed:
        check = max(passed, key=lambda check: check.level_db)
        for drive_vpp in np.unique(points.drive_vpp[points.drive_vpp <= passed[0].drive_vpp])[::-1]:
            chosen = max((_loudest_points(layout, drive_vpp) for layout in layouts), key=len)
            if _covers(chosen, points) and top_db(chosen) <= check.level_db + CHECKED_ABOVE_DB:
                return _scaled(chosen, check, full_vpp, checks[0].slope, suppresses)
    return Problem(SLOPE_NOT_CHECKED, "the peak was swept at one drive only, so demodulation is unconfirmed")


def _scaled(
    points: pd.DataFrame, check: Check, full_vpp: float, slope: float, suppresses: bool
) -> LinearSweep:
    level_db, scale_db = points.level_db.to_numpy(), 40 * np.log10(full_vpp / points.drive_vpp.to_numpy())
    scaled = points[["carrier_hz", "drive_vpp", "place_in_burst"]].assign(
        level_db=level_db + check.correction_db(level_db, suppresses) + scale_db,
        noise_db=points.noise_db + scale_db,
    )
    across_db = np.ptp(check.correction_db(check.level_db - np.array([0, 10]), suppresses))
    return LinearSweep(
        scaled,
        slope,
        across_db * (CORRECTION_DOUBT if check.shortfall_db > 0 else 1),
        check.level_db + CHECKED_ABOVE_DB,
    )
