"""What the emulators and the room see of each other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

type Record = Callable[[float, float, int], np.ndarray]  # A card's input between two times, at a rate.


class Clock(Protocol):
    def monotonic(self) -> float: ...

    def sleep(self, seconds: float) -> None:
        """Emulators sleep only while the controller waits for their answer."""

    def on_advance(self, callback: Callable[[], None]) -> None:
        """Call back as time passes: within each virtual sleep, or every few milliseconds of real time."""


@dataclass(frozen=True, eq=False)
class Drive:
    """What the generator's connector carries from some instant on. The default is silence."""

    peak_v: float = 0.0  # Open circuit, behind 50 ohm, before AM halves the carrier.
    carrier_hz: float = 0.0
    modulation: Literal["none", "internal", "external"] = "none"
    depth: float = 0.0
    probe_hz: float = 0.0
    suppressed_carrier: bool = False
    waveform: np.ndarray | None = None  # In -1..1. It replaces the sine and starts at this instant.
    waveform_rate_hz: float = 0.0
    waveform_cutoff_hz: float = 0.0  # The reconstruction filter's -3 dB point.
    waveform_passes: float = 1  # Infinite when it loops.


class Capture(Protocol):
    """One phone's open microphone, from the instant it was asked for."""

    rate_hz: int
    channels: int
    start_up_s: float  # From that instant until its first sound arrives.

    def read(self) -> np.ndarray:
        """The 16-bit frames captured since the last read, up to the clock's present.

        A phone with several microphones has a column for each.
        """

    def skip(self) -> None:
        """Drop all that `read` would give now. The microphone stays open."""


@dataclass(frozen=True)
class Handset:
    """What a phone's emulator knows of its phone."""

    name: str
    brand: str
    model: str
    capture: Callable[[str], Capture]  # From the audio source's name, such as "voice_recognition".
