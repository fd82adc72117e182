"""What an open generator and an open axis must be able to do."""

from abc import abstractmethod
from typing import Protocol

from numpy.typing import ArrayLike

from micbench_instruments import Instrument, SettingError


class Generator(Instrument, Protocol):
    """One channel of a waveform generator. `identity` is its model and serial number.

    A drive is the peak-to-peak voltage at the amplifier's input, at the envelope's peak for a depth of 1.
    A depth is from 0 to 1. A method that fails raises InstrumentError, and the take is tried again.
    """

    has_arb: bool = False  # It has `load_waveform` and `trigger`.
    pace_s: float = 0.0  # How long `step` takes. A sweep adds it to the time of each step.
    switch_on_s: float = 0.0  # How long `output_on` takes. A take calls it that much earlier.

    @abstractmethod
    def set_internal_am(
        self, carrier_hz: float, drive_vpp: float, probe_hz: float, depth: float = 1.0
    ) -> None:
        """Modulate the carrier with a tone of the generator's own. The output stays off."""

    @abstractmethod
    def step(
        self, carrier_hz: float, probe_hz: float, drive_vpp: float | None = None, depth: float | None = None
    ) -> None:
        """Retune with the output on, and return once the change is in force. None means no change."""

    @abstractmethod
    def output_on(self) -> None: ...

    @abstractmethod
    def output_off(self) -> None:
        """Return only once the generator has said that it is off."""

    @abstractmethod
    def is_output_on(self) -> bool:
        """Ask the generator. If it reports that an overload switched it off, raise InstrumentError."""

    def arm(self) -> None:
        """Called just before a take. A driver may check its set-up here, so that `output_on` is quick."""
        return None

    def set_external_am(
        self, carrier_hz: float, drive_vpp: float, depth: float = 1.0, suppressed_carrier: bool = False
    ) -> None:
        """Modulate the carrier from Modulation In, as speech needs. The output stays off."""
        raise SettingError(f"the driver of {self.identity} cannot use Modulation In")

    def load_waveform(self, samples: ArrayLike, rate_hz: float, drive_vpp: float) -> None:
        """Upload samples in -1..1, to be played once for each `trigger()`. Full scale is `drive_vpp`."""
        raise SettingError(f"the driver of {self.identity} has no arbitrary waveforms")

    def trigger(self) -> None:
        raise SettingError(f"the driver of {self.identity} has no arbitrary waveforms")


class Axis(Instrument, Protocol):
    """Something that moves: a rail, a turntable. `identity` is its model."""

    needs_operator: bool = False

    @abstractmethod
    def move(self, value: float, /) -> float:
        """Move, wait until it stands still, and return the value that it really reached."""
