"""The stack of phones: where each stands in a seating, and which of them share the beam."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from micbench.runs.records import Conditions, Phone, Placement

MAX_OFF_AXIS_LOSS_DB = 1.0
AIM_STEP_M = 1e-4
USUAL_DISTANCE_M = 0.3


class Turn(NamedTuple):
    """Phones that share the beam, and the point of the stack to aim at."""

    aim_m: float
    phones: list[str]


class Beam(NamedTuple):
    """The emitter's beam at one carrier and distance."""

    conditions: Conditions
    carrier_hz: float
    distance_m: float

    def covers(self, off_axis_m: float) -> bool:
        """Whether a phone that far from the axis loses at most 1 dB."""
        loss_db = self.conditions.air.off_axis_loss_db(
            self.carrier_hz, self.conditions.emitter_diameter_m, off_axis_m, self.distance_m
        )
        return bool(loss_db <= MAX_OFF_AXIS_LOSS_DB)

    def turns(self, offsets_m: Mapping[str, float]) -> list[Turn]:
        """As few groups as keep each phone in the beam."""
        centred = [name for name, offset_m in offsets_m.items() if self.covers(offset_m)]
        turns = [Turn(0.0, centred)] if centred else []
        rest = sorted((name for name in offsets_m if name not in centred), key=offsets_m.__getitem__)
        while rest:
            first_m = offsets_m[rest[0]]
            group = [name for name in rest if self.covers((offsets_m[name] - first_m + AIM_STEP_M) / 2)]
            turns.append(Turn(round((first_m + offsets_m[group[-1]]) / 2, 4), group))
            rest = [name for name in rest if name not in group]
        return turns


class Stack:
    """Each seating after the first gives the phones new neighbours, whose echoes then differ too.

    A phone changes places only with those that share the beam with it, so the shuffle costs no extra turn.
    A seating that a resumed run has begun keeps its `earlier` order.
    """

    def __init__(self, phones: Sequence[Phone], beam: Beam, seed: int, earlier: Iterable[Placement]) -> None:
        self._phones, self._beam, self._seed = phones, beam, seed
        self._shuffles = {(place.batch, place.seating): place.offsets_m for place in earlier}

    def offsets_m(self, batch: int, seating: int) -> dict[str, float]:
        """Where each phone of the batch stands."""
        return self._usual_offsets_m(batch) | self.shuffle(batch, seating)

    def shuffle(self, batch: int, seating: int) -> dict[str, float]:
        """The offsets that differ from the bench file's."""
        if not seating:
            return {}
        if (batch, seating) not in self._shuffles:
            usual_m, moved_m = self._usual_offsets_m(batch), dict[str, float]()
            random = np.random.default_rng([self._seed, batch, abs(seating)])
            for turn in self._beam.turns(usual_m):
                places_m = shuffled_m = [usual_m[name] for name in turn.phones]
                while shuffled_m == places_m and len(set(places_m)) > 1:
                    shuffled_m = random.permutation(places_m).tolist()
                moved_m |= {
                    name: m for name, m in zip(turn.phones, shuffled_m, strict=True) if m != usual_m[name]
                }
            self._shuffles[batch, seating] = moved_m
        return self._shuffles[batch, seating]

    def _usual_offsets_m(self, batch: int) -> dict[str, float]:
        return {phone.name: phone.offset_m for phone in self._phones if phone.batch == batch}
