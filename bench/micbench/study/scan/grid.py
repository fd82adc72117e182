"""A scan's grid, and the order in which to visit it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from micbench.errors import InputError
from micbench.runs.run import Run

MAX_CELLS = 100_000
MAX_POSITIONS = 2_000
CARRIER_STEP_HZ = 1_000


@dataclass(frozen=True)
class Grid:
    """The values that a scan combines. Each combination is a cell.

    `carriers_hz` and `drives_vpp` are stepped through within a take. `distances_m`, `angles_deg` and the
    named `conditions` need a move. With no angles or no conditions, the scan leaves that axis alone.
    No carriers stand for every kHz of the emitter's band, and no drives for the bench file's `drive_vpp`.
    """

    carriers_hz: Sequence[float]
    drives_vpp: Sequence[float]
    distances_m: Sequence[float]
    angles_deg: Sequence[float] = ()
    conditions: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("carriers_hz", "drives_vpp", "distances_m", "angles_deg"):
            object.__setattr__(self, name, sorted({float(value) for value in getattr(self, name)}))
        object.__setattr__(self, "conditions", list(dict.fromkeys(self.conditions)))
        if not self.distances_m:
            raise InputError("a scan needs at least one distance")
        if not all(self.conditions):
            raise InputError('every condition needs a name, such as "bare" or "in its case"')
        positions = math.prod(len(axis) or 1 for axis in (self.distances_m, self.angles_deg, self.conditions))
        cells = positions * len(self.carriers_hz) * len(self.drives_vpp)
        if cells > MAX_CELLS or positions > MAX_POSITIONS:
            raise InputError(
                f"this grid has {cells:,} cells at {positions:,} positions, and a scan takes at most "
                f"{MAX_CELLS:,} cells at {MAX_POSITIONS:,}. Use larger steps"
            )

    def with_defaults(self, run: Run) -> Grid:
        low_hz, high_hz = run.conditions.band_hz
        return replace(
            self,
            carriers_hz=self.carriers_hz or np.arange(low_hz, high_hz + 1, CARRIER_STEP_HZ).tolist(),
            drives_vpp=self.drives_vpp or [run.conditions.drive_vpp],
        )


def snake(axes: Sequence[Sequence]) -> list[tuple]:
    """Every combination, ordered so that only one axis changes at a time and the first changes least."""
    if not axes:
        return [()]
    inner = snake(axes[1:])
    return [
        (value, *rest) for index, value in enumerate(axes[0]) for rest in inner[:: -1 if index % 2 else 1]
    ]
