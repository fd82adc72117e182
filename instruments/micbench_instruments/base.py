"""What instruments of a kind have in common."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np


class Clock(Protocol):
    """Bench time, which is real time by default. I/O deadlines never use it."""

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


class _RealClock:
    def monotonic(self) -> float:
        return time.perf_counter()  # On Windows, time.monotonic ticks only every 15.6 ms.

    def sleep(self, seconds: float, /) -> None:
        time.sleep(seconds)


REAL_CLOCK: Clock = _RealClock()


class Instrument(Protocol):
    identity: str

    def close(self) -> None:
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@dataclass(frozen=True)
class Reading:
    """A meter's level in dB SPL. If `under_range`, the true level is at most `level_db`."""

    level_db: float
    weighting: str = "A"
    under_range: bool = False


class Meter(Instrument, Protocol):
    """A sound level meter beside the phones. `needs_operator` means that a person reads it."""

    needs_operator: bool = False

    def read(self, seconds: float) -> Reading:
        """The A-weighted energy mean. A meter that is over range or on hold raises."""


class Rail(Instrument, Protocol):
    needs_operator: bool = False

    def move(self, distance_m: float) -> float:
        """Move the emitter, and return the distance at which it really stands."""


class Operator(Instrument, Protocol):
    def ask(self, prompt: str, action: str, **details: object) -> str:
        """A person reads the prompt; a program reads the action and its details."""


@dataclass(frozen=True)
class StreamReport:
    latency_s: float  # From a frame at the input to its result at the output, as the card reports it.
    dropouts: int
    added_latency_s: float = 0.0  # The most that it grew by for good, after a dropout.


Process = Callable[[np.ndarray], np.ndarray]


class Input(Instrument, Protocol):
    rate_hz: int

    def record(self, seconds: float) -> np.ndarray:
        """Mono samples from the first input. A player gives them while playing too."""


class Player(Input, Protocol):
    def play(self, samples: np.ndarray) -> None:
        """Start playing (frames, 2) samples in -1..1. Returns at about the moment the first one sounds."""

    def wait(self) -> None:
        """Block until the last frame has sounded. Raises DropoutError if any was skipped."""

    def stop(self) -> None: ...

    def stream(self, process: Process, block_frames: int, seconds: float) -> StreamReport:
        """Play the (frames, 2) block that `process` makes of each mono block of input, clipped to -1..1."""
