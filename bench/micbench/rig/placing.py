"""Where a script wants things to stand, and which phones are then in the stack and in the beam."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from statistics import mean, median

from micbench.errors import InputError
from micbench.rig.stack import USUAL_DISTANCE_M, Beam, Stack, Turn
from micbench.rig.transmitter import ultrasound_of
from micbench.runs.records import AxisValue, Header, Placement
from micbench.signals.stimuli import Stimulus


class Placing:
    """Turns a script's arguments into placements. It moves nothing: `Positioner` does that.

    The distance and the axes stay as they were last named, until the next batch.
    """

    def __init__(self, header: Header, earlier: Iterable[Placement]) -> None:
        self._phones, self._conditions = header.phones, header.conditions
        usual_beam = Beam(self._conditions, mean(self._conditions.band_hz), USUAL_DISTANCE_M)
        self._stack = Stack(self._phones, usual_beam, header.seed, earlier)
        self.use_batch(self._phones[0].batch)

    def use_batch(self, batch: int) -> None:
        self.batch = batch
        self._axes: dict[str, AxisValue] = {}
        self._distance_m: float | None = None

    def placement(
        self,
        distance_m: float | None,
        axes: Mapping[str, AxisValue] | None,
        seating: int,
        talker: bool,
        aim_m: float,
    ) -> Placement:
        if distance_m is not None:
            self._distance_m = distance_m = float(distance_m)
        self._axes = self._axes | {name: _axis_value(name, value) for name, value in (axes or {}).items()}
        return Placement(
            distance_m,
            float(aim_m),
            int(seating),
            bool(talker),
            axes=self._axes,
            batch=self.batch,
            offsets_m=self._stack.shuffle(self.batch, int(seating)),
        )

    def in_stack(self, phones: Iterable[str] | None = None) -> list[str]:
        """Those of `phones`, or of all, that are in this batch. The others are left for their turn."""
        known = [phone.name for phone in self._phones]
        wanted = set(known if phones is None else [phones] if isinstance(phones, str) else phones)
        if unknown := wanted.difference(known):
            raise InputError(f"the run has no phone named {min(unknown)!r}; it has {', '.join(known)}")
        return [phone.name for phone in self._phones if phone.batch == self.batch and phone.name in wanted]

    def in_beam(self, phones: list[str], stimulus: Stimulus, place: Placement) -> list[str]:
        if not ultrasound_of(stimulus) or not self._distance_m:
            return phones
        beam = Beam(self._conditions, middle_carrier_hz(stimulus), self._distance_m)
        offsets_m = self._stack.offsets_m(place.batch, place.seating)
        return [phone for phone in phones if beam.covers(offsets_m[phone] - place.aim_m)]

    def turns(
        self, carrier_hz: float, distance_m: float, phones: Iterable[str] | None, seating: int
    ) -> list[Turn]:
        offsets_m = self._stack.offsets_m(self.batch, seating)
        beam = Beam(self._conditions, carrier_hz, distance_m)
        return beam.turns({phone: offsets_m[phone] for phone in self.in_stack(phones)})


def middle_carrier_hz(stimulus: Stimulus) -> float:
    """Each carrier counts once, so that bursts of the same steps have the same beam."""
    return median({sound.carrier_hz for sound in ultrasound_of(stimulus)} or [1.0])


def _axis_value(name: str, value: object) -> AxisValue:
    if name in Placement.__dataclass_fields__:
        raise InputError(f"{name} cannot name an axis: `take` has its own argument for it")
    if isinstance(value, str):
        return value
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise InputError(f"the axis {name} takes a number or text, not {value!r}")
