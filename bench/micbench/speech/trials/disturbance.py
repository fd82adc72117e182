"""How far a sound stands out of the background, and where the meter can no longer tell."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from micbench.runs.records import Reading
from micbench.signals.acoustics import power_difference_db
from micbench.speech.trials.loudness import CLEAR_OF_BACKGROUND_DB

UNDER_RANGE, NEAR_BACKGROUND = "end of range", "near background"


def over_background(readings: Sequence[Reading], backgrounds: Sequence[Reading]) -> pd.DataFrame:
    """A row for each distance and `noise` tag. At the `floor`, the sound alone has only a bound."""
    quiet, rows = _frame(backgrounds).groupby("distance_m"), []
    for (distance_m, noise), group in _frame(readings).groupby(["distance_m", "noise"], sort=False):
        background = quiet.get_group(distance_m)
        level_db, background_db = group.level_db_spl.mean(), background.level_db_spl.mean()
        doubt_db = stdtrit(len(group) - 1, 0.975) * group.level_db_spl.sem()
        floor = NEAR_BACKGROUND if level_db < background_db + CLEAR_OF_BACKGROUND_DB else ""
        floor = UNDER_RANGE if group.under_range.any() else floor
        rows.append({
            "distance_m": distance_m, "noise": noise, "readings": len(group), "level_db_spl": level_db,
            "level_low_db_spl": level_db - doubt_db, "level_high_db_spl": level_db + doubt_db,
            "background_db_spl": background_db,
            "alone_db_spl": np.nan if floor else power_difference_db(level_db, background_db),
            "alone_high_db_spl": level_db if floor else np.nan, "floor": floor,
        })  # fmt: skip
    return pd.DataFrame(rows)


def _frame(readings: Sequence[Reading]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "distance_m": round(reading.placement.distance_m or 0, 3),
            "level_db_spl": reading.level_db_spl,
            "under_range": reading.under_range,
            **reading.tags,
        }
        for reading in readings
    )
