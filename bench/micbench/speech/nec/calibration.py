"""The loudspeaker's and the emitter's paths to one phone, and the filter that makes them alike.

Both play noise at once, on alternate frequency bins, so a phone's AGC changes them alike and drops out.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from micbench.signals.audio import Audio
from micbench.signals.modulation import fade

RATE_HZ = 16_000
PERIOD = RATE_HZ  # Each path gets half of it: 0.5 s of echo.
LEAD_IN = PERIOD // 2  # Until the echo is steady.
LEAD_OUT = PERIOD // 20
EARLY = 320  # Samples by which a path may precede the marker's strongest arrival.
BAND_HZ = (10, 7_900)
CORRECTED_HZ = (20, 50, 7_500, 7_800)  # The filter fades out where the noise ends.
SPEECH_BAND_HZ = (200, 3_000)
LOUDSPEAKER_RMS, EMITTER_RMS = 0.03, 0.2
MIN_SNR_DB = 10
FLOOR_DB = 30  # Below the speech band. A weaker part of the emitter's path is given up, not boosted.
_HZ = fft.rfftfreq(PERIOD, 1 / RATE_HZ)
_FILTER_HZ = _HZ[::2]


def _period(parity: int, rms: float) -> np.ndarray:
    """Falls like speech, so that it is strong where errors matter."""
    used = (np.arange(len(_HZ)) % 2 == parity) & (BAND_HZ[0] <= _HZ) & (BAND_HZ[1] >= _HZ)
    phases = np.exp(2j * np.pi * np.random.default_rng(parity).random(len(_HZ)))
    samples = fft.irfft(used * phases / np.sqrt(1 + _HZ / 500))
    return samples * rms / samples.std()


# The emitter takes the even bins, where its own square term also falls.
_LOUDSPEAKER, _EMITTER = _period(1, LOUDSPEAKER_RMS), _period(0, EMITTER_RMS)


def calibration_noises(periods: int) -> tuple[Audio, Audio]:
    """What the loudspeaker and the emitter play: two or more periods of a second."""
    at = np.arange(-LEAD_IN, periods * PERIOD + LEAD_OUT) % PERIOD
    left, right = (
        fade(noise[at].clip(-1, 1).astype(np.float32), RATE_HZ) for noise in (_LOUDSPEAKER, _EMITTER)
    )
    return Audio(left, RATE_HZ), Audio(right, RATE_HZ)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The responses from the loudspeaker and from the emitter to one phone's recording, every 2 Hz."""

    loudspeaker: np.ndarray
    emitter: np.ndarray
    emitter_noise: np.ndarray  # The variance of `emitter`.

    frequency_hz = _FILTER_HZ

    @property
    def emitter_snr_db(self) -> float:
        return _band_db(abs(self.emitter) ** 2) - _band_db(self.emitter_noise)

    @property
    def is_usable(self) -> bool:
        return self.emitter_snr_db >= MIN_SNR_DB

    @property
    def gain_db(self) -> float:
        """Of the emitter's path over the loudspeaker's."""
        return _band_db(abs(self.emitter) ** 2) - _band_db(abs(self.loudspeaker) ** 2)

    @property
    def delay_s(self) -> float:
        """Of the emitter's path after the loudspeaker's."""
        fineness = 16
        match = abs(fft.fftshift(fft.ifft(self.emitter * self.loudspeaker.conj(), fineness * PERIOD // 2)))
        return (int(match.argmax()) - len(match) // 2) / fineness / RATE_HZ

    def corrected(self, shadow: Audio) -> Audio:
        """What the emitter must send for `shadow` to arrive as if the loudspeaker had played it."""
        power = abs(self.emitter) ** 2
        floor = self.emitter_noise + 10 ** ((_band_db(power) - FLOOR_DB) / 10)
        passed = np.interp(_FILTER_HZ, CORRECTED_HZ, (0, 1, 1, 0))
        taps = np.roll(fft.irfft(passed * self.loudspeaker * self.emitter.conj() / (power + floor)), EARLY)
        samples = shadow.at_rate(RATE_HZ).samples
        size = fft.next_fast_len(len(samples) + len(taps), real=True)
        filtered = fft.irfft(fft.rfft(samples, size) * fft.rfft(taps, size), size)
        return Audio(filtered[EARLY:][: len(samples)].astype(np.float32), RATE_HZ)


def measure_calibration(heard: Audio) -> Calibration:
    """From an aligned recording of `calibration_noises`."""
    steady = heard.at_rate(RATE_HZ).samples[LEAD_IN:]
    periods = steady[: len(steady) // PERIOD * PERIOD].reshape(-1, PERIOD)
    spectra = fft.rfft(periods.astype(float))

    def responses(sent: np.ndarray) -> np.ndarray:
        known = fft.rfft(sent)
        ratio = spectra * known.conj() / (abs(known) ** 2 + 1e-9)
        # With every other bin empty, the impulse response comes twice a period, at half its size.
        impulses = 2 * np.roll(fft.irfft(ratio), EARLY, axis=1)[:, : PERIOD // 2]
        return fft.rfft(np.roll(impulses, -EARLY, axis=1))

    emitter = responses(_EMITTER)
    noise = uniform_filter1d(emitter.var(axis=0, ddof=1), 25) / len(periods)
    return Calibration(responses(_LOUDSPEAKER).mean(axis=0), emitter.mean(axis=0), abs(noise))


def _band_db(power: np.ndarray) -> float:
    inside = (SPEECH_BAND_HZ[0] <= _FILTER_HZ) & (SPEECH_BAND_HZ[1] >= _FILTER_HZ)
    return float(10 * np.log10(power[inside].mean() + 1e-30))
