"""What every take, reading and answer goes through: look it up, or else arrange, time and store it."""

import contextlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from micbench.errors import HardwareError
from micbench.rig.drivers.hardware import Hardware
from micbench.rig.events import Events, Stored
from micbench.rig.identity import identify_batch
from micbench.rig.positions import Positioner
from micbench.rig.replay import Replay
from micbench.runs.records import Entry, Placement, Reading
from micbench.runs.requests import request_key
from micbench.runs.run import Run
from micbench_instruments import Reading as MeterReading


@dataclass(frozen=True)
class Request:
    """What a script asks for. `what` is a take's stimulus and phones, or a reading's sound and seconds."""

    what: list[Any]
    label: str
    placement: Placement
    tags: dict[str, Any]

    @cached_property
    def key(self) -> str:
        return request_key([*self.what, self.tags], self.label, self.placement)


class Journal:
    """Adds a rig's entries to its run, with the bench time that each took, and publishes them."""

    def __init__(
        self,
        run: Run,
        replay: Replay,
        positioner: Positioner,
        hardware: Hardware,
        events: Events,
        opened_s: float,
    ) -> None:
        self._run, self._replay, self._positioner, self._events = run, replay, positioner, events
        self._clock, self._recorders, self._operator = hardware.clock, hardware.recorders, hardware.operator
        self._began_s = self._accounted_until_s = opened_s
        self._batch = 0
        self._distance_m: float | None = None

    def stored(self, request: Request) -> Entry | None:
        """The entry that an earlier sitting of this run stored for the request."""
        self._distance_m = request.placement.distance_m or self._distance_m
        if entry := self._replay.next(request.key, request.label):
            self._events.publish(Stored(self._run, entry, is_new=False))
        return entry

    def arrange(self, request: Request, moves: bool = True) -> Entry:
        """Put everything in its place, and begin a new entry. The time of the moves is not bench time."""
        move_began_s, placement, moved = self._clock.monotonic(), request.placement, False
        if placement.batch != self._batch:
            self._swap_phones(placement.batch)
        if moves:
            placement, moved = self._positioner.arrange(placement, placement.distance_m or self._distance_m)
        self.start_timing()
        self._accounted_until_s += self._began_s - move_began_s
        return Entry(
            number=self._replay.next_number,
            request=request.key,
            label=request.label,
            placement=placement,
            tags=request.tags,
            moved=moved,
        )

    def start_timing(self) -> None:
        """The entry's own time counts from now."""
        self._began_s = self._clock.monotonic()

    def store[Kind: Entry](self, entry: Kind) -> Kind:
        ended_s = self._clock.monotonic()
        timed = replace(entry, own_s=ended_s - self._began_s, bench_s=ended_s - self._accounted_until_s)
        entry, self._accounted_until_s = self._replay.store(timed), ended_s
        self._events.publish(Stored(self._run, entry, is_new=True))
        return entry

    def store_reading(self, entry: Entry, level: MeterReading) -> Reading:
        return self.store(
            Reading(
                **vars(entry),
                level_db_spl=float(level.level_db),
                weighting=level.weighting,
                under_range=bool(level.under_range),
            )
        )

    def _swap_phones(self, batch: int) -> None:
        """Have the batch put in the stack, and identify it. Silent phones cost only their own results."""
        self._positioner.swap_phones(batch)
        header = self._run.header
        try:
            header = identify_batch(header, self._recorders, batch)
        except HardwareError as error:
            prompt = (
                "Connect them, then press Enter. If they still do not answer, the run goes on without them."
            )
            self._operator.ask(f"In batch {batch}, {error}\n{prompt}", "confirm")
            with contextlib.suppress(HardwareError):
                header = identify_batch(header, self._recorders, batch)
        self._run.amend(header)
        self._batch = batch
