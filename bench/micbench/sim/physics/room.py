"""The room: a log of what was played and where things stood, from which receivers render the past."""

import re
import threading
import weakref
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, Protocol

import numpy as np

from micbench.sim.emulators.faults import Faults
from micbench.sim.physics.acoustics import LOUDSPEAKER_DISTANCE_M, Placement
from micbench.sim.physics.emitter import AMPLIFIER_GAIN_DB, Emitter
from micbench.sim.physics.rooms import Conditions
from micbench.sim.physics.spectra import (
    AUDIBLE_HZ,
    OVERSAMPLING,
    RATE_HZ,
    WIDE_BINS,
    WIDE_HZ,
    fade_out,
    from_db,
    high_pass,
    pascals,
    spectrum_of,
    window_of,
)
from micbench.sim.physics.wiring import FOREVER, Burst, Playback, Track, emitter_volts, loudspeaker_signal
from micbench.sim.ports import Clock, Drive

LOUDSPEAKER_PA_AT_1_M = pascals(72) * LOUDSPEAKER_DISTANCE_M / 0.05  # For a sample of one.
MEMORY = 60 * RATE_HZ
LONGEST_MEMORY = 1_200 * RATE_HZ  # For a recording that nobody has read yet.
KEPT_BLOCKS = 40
IN_A_CASE = re.compile(r"^case$|\b(in|with) (\w+ )?case$", re.IGNORECASE)


class Reader(Protocol):
    def position(self) -> int:
        """The first sample that it has yet to render."""


@dataclass(frozen=True)
class Radiated:
    """One window's spectra in pascals at 1 m, for as long as one placement lasted. Silence is None."""

    placement: Placement
    loudspeaker: np.ndarray | None
    emitter: np.ndarray | None
    distortion: np.ndarray | None


@dataclass(frozen=True)
class Stay:
    start: int
    stop: int
    placement: Placement


@dataclass(frozen=True, eq=False)
class Log:
    """It is replaced and never changed, so that a command need not wait for a phone that is rendering."""

    stays: tuple[Stay, ...]
    bursts: tuple[Burst, ...] = ()
    playbacks: tuple[Playback, ...] = ()


@dataclass(frozen=True, eq=False)
class Epoch:
    """The time since the last reseed. Samples are counted from its origin."""

    number: int
    origin_s: float
    blocks: dict[int, tuple[Log | None, list[Radiated]]] = field(default_factory=dict)
    captures: dict[str, int] = field(default_factory=dict)  # How many each phone has begun.


class Room:
    def __init__(
        self, clock: Clock, conditions: Conditions, emitter: Emitter, seed: int, *, card_feeds_amplifier: bool
    ) -> None:
        self.conditions, self.emitter, self.seed = conditions, emitter, seed
        # Both are looked at when the generator's output comes on, or a card wired to the amplifier plays.
        self.faults = Faults("amplifier_off")
        self.amplifier_gain_error_db = 0.0
        self.epoch = Epoch(-1, clock.monotonic())
        self.rendering = threading.RLock()
        self.readers: weakref.WeakSet[Reader] = weakref.WeakSet()
        self._clock = clock
        self._card_feeds_amplifier = card_feeds_amplifier
        self._log = Log((Stay(-FOREVER, FOREVER, Placement()),))
        self._logging = threading.Lock()
        audible = high_pass(AUDIBLE_HZ, 70) * fade_out(AUDIBLE_HZ, 16_000, 23_000)
        self.loudspeaker_response = LOUDSPEAKER_PA_AT_1_M * audible
        self.distortion_response = emitter.distortion_pa_per_v2 * audible
        self.emitter_response = emitter.response(WIDE_HZ) * fade_out(WIDE_HZ, 54_000, 60_000)

    @property
    def placement(self) -> Placement:
        return self._log.stays[-1].placement

    def sample_at(self, time_s: float) -> int:
        # The inner rounding keeps float error, which grows with the clock's reading, from deciding a tie.
        return round(round((time_s - self.epoch.origin_s) * RATE_HZ, 3))

    def now(self) -> int:
        return self.sample_at(self._clock.monotonic())

    def add_reader(self, reader: Reader) -> None:
        with self._logging:
            self.readers.add(reader)

    def place(self, **changes: Any) -> None:
        """Change some fields of the placement."""
        with self._logging:
            now, placement = self.now(), replace(self.placement, **changes)
            if placement != self.placement:
                self._update(stays=(*_ended(self._log.stays, now), Stay(now, FOREVER, placement)))

    def set_axis(self, axis: str, value: Any) -> None:
        """Turn the phones, or put them in a named condition. An axis that is not modelled changes nothing."""
        if axis == "angle_deg":
            self.place(angle_deg=float(value))
        elif axis == "condition":
            self.place(in_case=bool(IN_A_CASE.search(str(value))))
        elif axis == "stack":
            self.place(alone="alone" in str(value))

    def drive(self, drive: Drive) -> None:
        with self._logging:
            now, bursts = self.now(), self._log.bursts
            if not drive.peak_v:
                self._update(bursts=_ended(bursts, now))
            elif bursts and bursts[-1].stop == FOREVER:
                self._update(bursts=(*_ended(bursts, now), bursts[-1].followed_by(drive, now)))
            else:
                self._update(bursts=(*bursts, Burst(now, FOREVER, drive, self._amplifier_gain())))

    def play(self, samples: np.ndarray, rate_hz: int, start_s: float) -> None:
        track = Track(samples, rate_hz)
        with self._logging:
            start = self.sample_at(start_s)
            gain = self._amplifier_gain() if self._card_feeds_amplifier else 0.0
            playback = Playback(start, start + track.length, track, gain)
            self._update(playbacks=(*_ended(self._log.playbacks, start), playback))

    def stop_playing(self) -> None:
        with self._logging:
            self._update(playbacks=_ended(self._log.playbacks, self.now()))

    def reseed(self, number: int) -> None:
        """Forget all but the placement and whatever is still sounding, and count time from now."""
        with self.rendering, self._logging:
            now, log = self.now(), self._log
            self.epoch = Epoch(number, self._clock.monotonic())
            self._log = Log(
                (Stay(-FOREVER, FOREVER, self.placement),),
                tuple(
                    Burst(
                        0 if b.drive.waveform is None else b.start - now, FOREVER, b.drive, b.amplifier_gain
                    )
                    for b in log.bursts
                    if b.stop == FOREVER
                ),
                tuple(
                    replace(p, start=p.start - now, stop=p.stop - now) for p in log.playbacks if p.stop > now
                ),
            )

    def signals(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The loudspeaker's samples, and the emitter's volts at the fast rate."""
        log = self._log
        return (
            loudspeaker_signal(log.playbacks, start, stop),
            emitter_volts(log.bursts, log.playbacks, start, stop),
        )

    def radiated(self, block: int) -> list[Radiated]:
        """The same list for as long as it holds. A block's future is rendered as if no command will come."""
        start, stop = window_of(block)
        with self._logging:
            log, is_past, blocks = self._log, stop <= self.now(), self.epoch.blocks
        if block not in blocks or blocks[block][0] not in (None, log):
            stays = [stay for stay in log.stays if max(start, stay.start) < min(stop, stay.stop)]
            blocks[block] = (
                None if is_past else log,
                [self._radiate(log, stay, start, stop) for stay in stays],
            )
            if len(blocks) > KEPT_BLOCKS:
                del blocks[next(iter(blocks))]
        return blocks[block][1]

    def _radiate(self, log: Log, stay: Stay, start: int, stop: int) -> Radiated:
        first, last = max(start, stay.start), min(stop, stay.stop)
        padding = np.array([first - start, stop - last])
        loudspeaker = emitter = distortion = None
        if (signal := loudspeaker_signal(log.playbacks, first, last)).any():
            loudspeaker = spectrum_of(np.pad(signal, padding)) * self.loudspeaker_response
        if (volts := emitter_volts(log.bursts, log.playbacks, first, last)).any():
            volts = np.pad(volts, padding * OVERSAMPLING)
            emitter = spectrum_of(volts, WIDE_BINS) * self.emitter_response
            distortion = spectrum_of(volts * volts) * self.distortion_response
        return Radiated(stay.placement, loudspeaker, emitter, distortion)

    def _amplifier_gain(self) -> float:
        is_off = self.faults.strikes("amplifier_off")
        return 0.0 if is_off else from_db(AMPLIFIER_GAIN_DB + self.amplifier_gain_error_db)

    def _update(self, **changes: Any) -> None:
        """Log the changes, and drop what no receiver can still ask for."""
        now, log = self.now(), replace(self._log, **changes)
        wanted = min([now, *(reader.position() for reader in self.readers)]) - MEMORY
        horizon = max(wanted, now - LONGEST_MEMORY)
        self._log = Log(*(_since(events, horizon) for events in (log.stays, log.bursts, log.playbacks)))


def _ended(events: tuple[Any, ...], stop: int) -> tuple[Any, ...]:
    """Cut short all that would go on past `stop`. So the events' stops stay in order."""
    over = bisect_right(events, stop, key=attrgetter("stop"))
    return events[:over] + tuple(replace(event, stop=stop) for event in events[over:])


def _since(events: tuple[Any, ...], horizon: int) -> tuple[Any, ...]:
    while events and events[0].stop < horizon:
        events = events[1:]
    return events
