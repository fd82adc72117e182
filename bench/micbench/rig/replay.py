"""Replay: a resumed script asks for the same things in the same order, and gets the stored ones back."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import is_dataclass, replace
from typing import TypeVar, cast

import numpy as np

from micbench.errors import InputError
from micbench.rig.positions import Positioner
from micbench.runs.records import Entry, Placement
from micbench.runs.run import Run, sound_digest
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Steps
from micbench_instruments import Clock

Kind = TypeVar("Kind", bound=Entry)


def _plain(value: object) -> object:
    if isinstance(value, Audio):
        return sound_digest(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Steps) or is_dataclass(value):
        return vars(value)
    raise InputError(f"a take's tags must be numbers, text or lists of them, not {type(value).__name__}")


def as_json(value: object) -> str:
    return json.dumps(value, default=_plain, sort_keys=True)


class Ledger:
    def __init__(self, run: Run, positioner: Positioner, clock: Clock, opened_s: float) -> None:
        self._run, self._positioner, self._clock = run, positioner, clock
        self._accounted_until_s = opened_s
        self.count = 0

    def next(
        self, request: object, label: str, wanted: Placement, perform: Callable[[Entry], Kind]
    ) -> tuple[Kind, bool]:
        """The next entry, and whether it is new. `perform` completes the entry that it is given."""
        number = self.count + 1
        digest = hashlib.sha256(as_json([request, label, wanted]).encode()).hexdigest()[:16]
        if stored := self._run.entry(number):
            if stored.request != digest:
                raise InputError(
                    f"step {number} ({label}) differs from the stored one ({stored.label}): "
                    "the script has changed, "
                    "or it depends on something besides its options, rig.seed and the takes so far"
                )
            self._positioner.doubt(stored.placement)
            self.count = number
            return cast(Kind, stored), False

        move_began_s = self._clock.monotonic()
        placement, moved = self._positioner.arrange(wanted)
        began_s = self._clock.monotonic()
        entry = perform(Entry(number=number, request=digest, label=label, placement=placement, moved=moved))
        ended_s = self._clock.monotonic()
        own_s = ended_s - began_s
        entry = replace(entry, own_s=own_s, bench_s=own_s + move_began_s - self._accounted_until_s)
        self._run.store(entry)
        self.count, self._accounted_until_s = number, ended_s
        return entry, True
