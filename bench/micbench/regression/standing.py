"""The rig as the regression suite uses it: with the emitter standing at the reference distance."""

from typing import Any, cast

from micbench.errors import InputError
from micbench.regression.profiles import STATED_DISTANCE
from micbench.rig.rig import Rig
from micbench.runs.take import Take
from micbench.signals.stimuli import Steps

MAX_MISS_SHARE = 0.05  # Of the distance. It moves a level by about half of its limit.


def with_standing_emitter(rig: Rig, asks_position: bool = False) -> Rig:
    """A rig for unattended sweeps: an emitter that is moved by hand is taken to be in place already.

    A motor is still sent to each take's distance. With `asks_position` so is a person, and an emitter that
    they report to be over 5 % from that distance is refused.
    """
    return cast(Rig, _StandingRig(rig, moves=asks_position or not rig.needs_operator("distance_m")))


class _StandingRig:
    def __init__(self, rig: Rig, moves: bool) -> None:
        self._rig, self._moves = rig, moves

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rig, name)

    def take(self, stimulus: Steps, distance_m: float, **details: Any) -> Take:
        tags = {**(details.pop("tags", None) or {}), STATED_DISTANCE: distance_m}
        take = self._rig.take(stimulus, distance_m if self._moves else None, tags=tags, **details)
        reached_m = take.placement.distance_m or distance_m
        if abs(reached_m - distance_m) > MAX_MISS_SHARE * distance_m:
            raise InputError(
                f"the emitter stands at {reached_m:.3g} m, but the figures would be kept as those at "
                f"{distance_m:g} m. Put it within {100 * MAX_MISS_SHARE * distance_m:.2g} cm of that, "
                "and start again"
            )
        return take
