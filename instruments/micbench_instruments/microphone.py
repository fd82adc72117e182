"""A measurement microphone on a sound card's first input or on USB, as a sound level meter."""

import numpy as np

from .base import Input, Meter, Reading
from .calibration import AUDIBLE_TOP_HZ, Calibration
from .errors import InstrumentError, SettingError, require_range
from .levels import Weighting, weighting_gain
from .samples import MAX_SECONDS

AUDIBLE_BOTTOM_HZ = 10
MIN_ULTRASOUND_RATE_HZ = 96_000
USABLE_SHARE_OF_RATE = 0.46  # A converter's anti-alias filter starts about here.
MIN_SECONDS = 0.05
CLIPPED = 0.999
TAPER_SHARE = 0.05  # Enough to keep a loud carrier from leaking into the audible band.
WEIGHTINGS: tuple[Weighting, ...] = ("A", "C", "Z")


class MeasurementMicrophone(Meter):
    """`full_scale_db_spl` is the level of a 1 kHz tone that just fills the input.

    `player` is a sound card or an input device, and it is not closed with the microphone.
    """

    def __init__(
        self, player: Input, *, full_scale_db_spl: float, calibration: Calibration | None = None
    ) -> None:
        require_range("full_scale_db_spl", full_scale_db_spl, 60, 200)
        self._player, self._full_scale_db_spl, self._calibration = player, full_scale_db_spl, calibration
        serial = f" {calibration.serial}" if calibration and calibration.serial else ""
        self.identity = f"measurement microphone{serial} on {player.identity}"

    def read(self, seconds: float) -> Reading:
        return Reading(self.levels(seconds)["A"])

    def levels(self, seconds: float) -> dict[str, float]:
        """The A, C and Z levels of one recording, in dB SPL, from 10 Hz to 20 kHz."""
        frequency_hz, power = self._spectrum(seconds, AUDIBLE_BOTTOM_HZ, AUDIBLE_TOP_HZ)
        return {name: self._db_spl(power * weighting_gain(frequency_hz, name) ** 2) for name in WEIGHTINGS}

    def band_level_db(self, seconds: float, low_hz: float, high_hz: float) -> float:
        """The unweighted level in a band, such as a carrier's third of an octave."""
        rate_hz = self._player.rate_hz
        require_range("low_hz", low_hz, AUDIBLE_BOTTOM_HZ, high_hz - 1 / max(seconds, MIN_SECONDS))
        needed_hz = max(high_hz / USABLE_SHARE_OF_RATE, MIN_ULTRASOUND_RATE_HZ * (high_hz > AUDIBLE_TOP_HZ))
        if rate_hz < needed_hz:
            raise SettingError(
                f"a band up to {high_hz:g} Hz needs a rate of {needed_hz:.0f} Hz or more, not {rate_hz}"
            )
        return self._db_spl(self._spectrum(seconds, low_hz, high_hz)[1])

    def _spectrum(self, seconds: float, low_hz: float, high_hz: float) -> tuple[np.ndarray, np.ndarray]:
        """Each bin's frequency, and its power relative to a full-scale sine."""
        require_range("seconds", seconds, MIN_SECONDS, MAX_SECONDS)
        samples = self._player.record(seconds).astype(float)
        if np.abs(samples).max() >= CLIPPED:
            raise InstrumentError("the microphone's input is over range. Lower the volume, or move it away")
        if not samples.any():
            raise InstrumentError("the microphone's input is silent. Check that it is not muted or blocked")
        position = np.linspace(0, 1, len(samples))
        window = np.sin(np.pi / 2 * np.minimum(np.minimum(position, 1 - position) / TAPER_SHARE, 1)) ** 2
        spectrum = np.fft.rfft((samples - samples.mean()) * window)
        frequency_hz = np.fft.rfftfreq(len(samples), 1 / self._player.rate_hz)
        band = (low_hz <= frequency_hz) & (frequency_hz <= high_hz)
        power = 4 * np.abs(spectrum[band]) ** 2 / (len(samples) * np.sum(window**2))
        if self._calibration:
            power /= 10 ** (self._calibration.response_db(frequency_hz[band]) / 10)
        return frequency_hz[band], power

    def _db_spl(self, power: np.ndarray) -> float:
        return self._full_scale_db_spl + float(10 * np.log10(max(power.sum(), 1e-30)))
