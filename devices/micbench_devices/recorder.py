"""What every kind of recorder offers."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

MAX_START_UP_S = 2.0  # A microphone that still gives only zeros is muted, or behind a noise gate.


class PhoneError(Exception):
    """A recorder's failure. `status` is a few words for a table cell; the message gives cause and cure."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class PhoneInfo:
    """Which phone answered, as it is stored with a run."""

    brand: str
    model: str
    serial: str
    os_build: str


@dataclass(frozen=True, eq=False)
class Recording:
    """One recorder's audio of one take, as float32 with full scale at 1."""

    samples: np.ndarray  # The first microphone.
    rate_hz: int
    settings: dict[str, str] = field(default_factory=dict)  # As the phone reports them; has "source".
    other_channels: tuple[np.ndarray, ...] = ()  # Its other microphones, each as long as `samples`.

    @property
    def channels(self) -> list[np.ndarray]:
        """The samples of every microphone, the first one first."""
        return [self.samples, *self.other_channels]


class Recorder(Protocol):
    """Anything that records takes. Every call has a real-time deadline and raises only PhoneError."""

    def connect(self) -> PhoneInfo:
        """Get ready to record, from scratch if an earlier call failed. Cheap when already ready."""

    def live_s(self) -> float:
        """Open the microphone if it is closed, leave it open, and say for how long it has given sound."""

    def start(self) -> None:
        """Begin a take."""

    def peek(self) -> Recording:
        """Everything that has arrived since `start`. The take goes on."""

    def stop(self) -> Recording:
        """Everything since `start`. A recording with a gap or without a proper end is an error."""

    def close(self) -> None:
        """Close the microphone and the link."""


def seconds_live(open_s: float, start_up_s: float) -> float:
    """The answer to `live_s`, from the time since a microphone opened and the time to its first sound."""
    return max(open_s - min(start_up_s, MAX_START_UP_S), 0.0)
