"""Whether a phone's neighbours in the stack change its figures.

Their echoes move with the phone, so no sweep in one seating can tell them from the phone itself.
"""

from dataclasses import dataclass

import numpy as np

from micbench.carriers.problems import Problem
from micbench.carriers.sweeps import sweep_carriers
from micbench.rig.rig import Rig
from micbench.signals.stimuli import carriers_between

STEP_HZ = 100
MAX_SHIFT_HZ, MAX_LEVEL_CHANGE_DB = 200, 1.0


@dataclass(frozen=True)
class StackEffect:
    """How a phone in its place in the stack differs from the same phone alone."""

    edge_shift_hz: float  # Of the edge that moved most.
    level_change_db: float
    matters: bool


def stack_effect(
    rig: Rig, phone: str, distance_m: float, drive_vpp: float | None = None
) -> StackEffect | Problem:
    """Sweep the phone in the stack, and again after the operator has taken the other phones away."""
    carriers_hz = carriers_between(*rig.band_hz, STEP_HZ)
    stacked, alone = (
        sweep_carriers(rig, carriers_hz, distance_m, drive_vpp=drive_vpp, phones=[phone], axes=axes)[phone]
        for axes in ({}, {"stack": f"{phone} alone, in its usual place"})
    )
    if isinstance(stacked, Problem) or isinstance(alone, Problem):
        return stacked if isinstance(stacked, Problem) else alone  # type: ignore[return-value]
    edges = (stacked.low, alone.low), (stacked.high, alone.high)
    shifts_hz = [first.hz - second.hz for first, second in edges]
    limits_hz = [np.fmax(MAX_SHIFT_HZ, np.hypot(first.error_hz, second.error_hz)) for first, second in edges]
    change_db = stacked.peak_db - alone.peak_db
    matters = bool((np.abs(shifts_hz) > limits_hz).any() or abs(change_db) > MAX_LEVEL_CHANGE_DB)
    return StackEffect(max(shifts_hz, key=abs), change_db, matters)
