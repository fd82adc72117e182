"""The one carrier that serves the most phones."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from micbench.carriers.response import Response


class Band(NamedTuple):
    """A phone's carrier range, and its level at each carrier that was swept."""

    low_hz: float
    high_hz: float
    carriers_hz: np.ndarray
    level_db: np.ndarray

    @classmethod
    def of(cls, response: Response) -> Band:
        carriers_hz = np.unique(response.points.carrier_hz)
        return cls(response.low.hz, response.high.hz, carriers_hz, response.curve.at(carriers_hz))


def shared_carrier(bands: Iterable[Band]) -> tuple[float, int]:
    """The carrier inside the most bands, and their number. Of equals, the one kindest to its worst phone."""
    bands = list(bands)
    carriers_hz = np.unique(np.concatenate([band.carriers_hz for band in bands]))
    inside = np.array([(band.low_hz <= carriers_hz) & (carriers_hz <= band.high_hz) for band in bands])
    below_db = np.array(
        [band.level_db.max() - np.interp(carriers_hz, band.carriers_hz, band.level_db) for band in bands]
    )
    choice = np.lexsort(((below_db * inside).max(axis=0), -inside.sum(axis=0)))[0]
    return float(carriers_hz[choice]), int(inside[:, choice].sum())
