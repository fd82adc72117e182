"""95 % intervals, and the columns in which a table keeps them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

MIN_FOR_INTERVAL = 5
_RESAMPLES = 2000


def interval_columns(column: str) -> tuple[str, str]:
    """Those of "wer_percent" are "wer_low_percent" and "wer_high_percent"."""
    unit = next((unit for unit in ("_db_spl", "_db", "_percent") if column.endswith(unit)), "")
    return f"{column.removesuffix(unit)}_low{unit}", f"{column.removesuffix(unit)}_high{unit}"


def ratio_of_sums(numerators: np.ndarray, denominators: np.ndarray) -> float:
    """A pooled share, such as hits over words."""
    return numerators.sum() / denominators.sum()


def bootstrap_interval(
    statistic: Callable[..., Any], *columns: ArrayLike, groups: Sequence[ArrayLike] = ()
) -> tuple[float, float]:
    """The 95 % bootstrap interval of `statistic(*columns)`, such as `np.median` or `ratio_of_sums`.

    Rows with a missing value are left out. The rest are drawn again one by one or, if `groups` labels them,
    a whole group at a time. Several labellings, such as listener and sentence, are drawn independently.
    Both ends are NaN with fewer than MIN_FOR_INTERVAL rows or groups.
    """
    values = np.array([pd.Series(column).astype(float) for column in columns])
    is_known = ~np.isnan(values).any(axis=0)
    values, rng = values[:, is_known], np.random.default_rng(0)
    counts = np.ones((_RESAMPLES, values.shape[1]), np.int32)
    for labels in groups or [np.arange(len(is_known))]:
        codes, names = pd.factorize(np.asarray(labels)[is_known])
        if len(names) < MIN_FOR_INTERVAL:
            return np.nan, np.nan
        counts *= rng.multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)[:, codes]
    figures = [statistic(*values.repeat(drawn, axis=1)) for drawn in counts if drawn.any()]
    low, high = np.quantile(figures, [0.025, 0.975])
    return float(low), float(high)
