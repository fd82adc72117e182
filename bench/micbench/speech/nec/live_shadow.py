"""`overshadow`, block by block: from the microphone's samples to the signal that modulates the carrier."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from micbench.errors import InputError
from micbench.signals import markers
from micbench.signals.audio import Audio
from micbench.speech.nec.selector import Selector
from micbench.speech.spectra import RATE_HZ

MIX_RMS = 0.3  # Of full modulation. The mix is brought to this level, whatever the microphone's gain.
ATTACK_S, RELEASE_S = 0.2, 10.0  # Slow to let go, so that pauses are not filled with the room's noise.
CEILING = 0.8  # The filter that follows overshoots, and clipping after it would widen the spectrum.
OFFSET_MEMORY_S = 0.5
CUTOFF_HZ = 7_000
# Samples at 16 kHz, so each filter delays by 1 ms. A streaming resampler holds back far more.
FILTER_SPAN = 32
NEAR_PEAK_S = 0.025


class _Filter:
    """A polyphase filter: each `step` samples in give a sample out for each column of `taps`."""

    def __init__(self, taps: np.ndarray, step: int) -> None:
        self._taps, self._step, self._past = taps, step, np.zeros(len(taps) - 1, np.float32)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        known = np.concatenate([self._past, samples], dtype=np.float32)
        self._past = known[len(samples) :]
        windows = np.arange(0, len(samples), self._step)[:, None] + np.arange(len(self._taps))
        return (known[windows] @ self._taps).ravel()


def _low_pass(cutoff_hz: float, factor: int) -> np.ndarray:
    count = FILTER_SPAN * factor
    lags = np.arange(count) - (count - 1) / 2
    taps = np.sinc(2 * cutoff_hz / RATE_HZ / factor * lags) * np.kaiser(count, 7)
    return (taps / taps.sum()).astype(np.float32)


def _resamplers(factor: int) -> tuple[_Filter, _Filter]:
    """Down to 16 kHz, and up again. The selector gains more from the whole band than it loses to aliases."""
    down, up = _low_pass(RATE_HZ / 2, factor), _low_pass(CUTOFF_HZ, factor)
    return _Filter(down[:, None], factor), _Filter(factor * up.reshape(FILTER_SPAN, factor)[::-1].copy(), 1)


class LiveShadow:
    """Each block must hold a whole number of 16 kHz samples."""

    def __init__(self, references: Sequence[Audio], rate_hz: int, boost_db: float = 0) -> None:
        self._mix_rms = MIX_RMS * 10 ** (boost_db / 20)
        self._factor, remainder = divmod(rate_hz, RATE_HZ)
        if remainder:
            raise InputError(
                f"live mode needs a multiple of 16 kHz, not {rate_hz} Hz: set sound_card.rate_hz to 48000"
            )
        self._selector, self._rate_hz = Selector(references), rate_hz
        self._reset()

    def _reset(self) -> None:
        self._down, self._up = _resamplers(self._factor)
        self._stream = self._selector.stream()
        self._waiting = np.zeros(round(self._stream.delay_s * RATE_HZ))
        self._offset = self._power = self._gain = self._heard_s = 0.0

    def __call__(self, heard: np.ndarray) -> np.ndarray:
        block_s = len(heard) / self._rate_hz
        self._heard_s += block_s
        # A microphone's offset would count as level, and pass into the shadow.
        self._offset += block_s / min(OFFSET_MEMORY_S, self._heard_s) * (float(heard.mean()) - self._offset)
        mix = self._down(heard - self._offset)
        known = np.concatenate([self._waiting, mix])
        late, self._waiting = known[: len(mix)], known[len(mix) :]
        rest = (late - self._stream.push(mix)) * self._gains(mix)
        return self._up(rest.clip(-CEILING, CEILING)).clip(-1, 1)

    def measure_delay_s(self) -> float:
        """Time a chirp through it. This also warms the network up, and leaves no state behind."""
        chirp = Audio(markers.chirp(self._rate_hz), self._rate_hz)
        delay_s, _ = find_chirp(Audio(self(chirp.cut(0, 0.4).samples), self._rate_hz))
        self._reset()
        return delay_s

    def _gains(self, mix: np.ndarray) -> np.ndarray:
        block_s, power = len(mix) / RATE_HZ, float(mix @ mix) / len(mix)
        memory_s = min(ATTACK_S if power > self._power else RELEASE_S, self._heard_s)
        self._power += min(block_s / memory_s, 1) * (power - self._power)
        before, self._gain = self._gain, self._mix_rms / (self._power**0.5 + 1e-9)
        return before + (self._gain - before) / len(mix) * np.arange(len(mix))


def find_chirp(audio: Audio) -> tuple[float, float]:
    """When the markers' chirp starts, and how many times its match stands above the median one near it."""
    chirp, size = markers.chirp(audio.rate_hz), len(audio.samples)
    cross = fft.rfft(audio.samples) * fft.rfft(chirp, size).conj()
    match = abs(fft.ifft(cross, size))[: size - len(chirp)]  # Half a spectrum gives the envelope.
    # Speech stands out from the pauses too, but only a chirp gives a sharp peak.
    peak, reach = int(match.argmax()), round(NEAR_PEAK_S * audio.rate_hz)
    near = match[max(peak - reach, 0) : peak + reach]
    return peak / audio.rate_hz, float(match[peak] / (np.median(near) + 1e-30))
