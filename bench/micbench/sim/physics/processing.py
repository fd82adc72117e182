"""What a phone does to its microphone's signal. Each stage takes whole frames and keeps its state."""

import math
from collections import deque

import numpy as np
from scipy import fft

from micbench.sim.physics.spectra import RATE_HZ, from_db

FRAME = 480
FRAME_S = FRAME / RATE_HZ


def _smoothing(time_constant_s: float) -> float:
    return 1 - math.exp(-FRAME_S / time_constant_s)


class Agc:
    """Steers the level toward a target, quickly down and slowly up, with a limiter against overshoot."""

    TARGET_RMS = from_db(-30)
    MOST_GAIN = from_db(24)
    CEILING = 0.9
    ATTACK = _smoothing(0.02)
    RELEASE = _smoothing(0.3)

    def __init__(self) -> None:
        self._level = self.TARGET_RMS / self.MOST_GAIN

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        levels = [self._level]
        for rms in np.sqrt(np.mean(frames**2, axis=1)).tolist():
            self._level += (self.ATTACK if rms > self._level else self.RELEASE) * (rms - self._level)
            levels.append(self._level)
        gains = np.minimum(self.TARGET_RMS / np.array(levels, np.float32), self.MOST_GAIN)[:, None]
        ramps = gains[:-1] + (gains[1:] - gains[:-1]) * (np.arange(FRAME, dtype=np.float32) / FRAME)
        return frames * np.minimum(ramps, self.CEILING / np.abs(frames).max(axis=1, keepdims=True))


class _SpectralGain:
    """Multiplies each frame's spectrum by a gain that `_gain` derives from its power."""

    def __init__(self) -> None:
        self._window = np.sin(np.pi * (np.arange(2 * FRAME, dtype=np.float32) + 0.5) / (2 * FRAME))
        self._last_input = self._overlap = np.zeros((1, FRAME), np.float32)

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        spectra = fft.rfft(np.hstack([np.vstack([self._last_input, frames[:-1]]), frames]) * self._window)
        for spectrum, power in zip(spectra, np.abs(spectra) ** 2, strict=True):
            spectrum *= self._gain(power)
        heads, tails = np.hsplit(fft.irfft(spectra) * self._window, 2)
        output = heads + np.vstack([self._overlap, tails[:-1]])
        self._last_input, self._overlap = frames[-1:], tails[-1:]
        return output

    def _gain(self, power: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class NoiseSuppressor(_SpectralGain):
    """Spectral subtraction that takes whatever is steady for noise, so a tone is gone within two seconds."""

    LEARNING = _smoothing(1.0)
    TRACKING = _smoothing(0.05)
    OVERSUBTRACTION = 1.25
    LEAST_GAIN = from_db(-30)

    def __init__(self) -> None:
        super().__init__()
        self._power = np.full(FRAME + 1, 1e-20, np.float32)
        self._noise = np.zeros(FRAME + 1, np.float32)

    def _gain(self, power: np.ndarray) -> np.ndarray:
        self._power += self.TRACKING * (power - self._power)
        self._noise += self.LEARNING * (power - self._noise)
        return np.sqrt(np.maximum(1 - self.OVERSUBTRACTION * self._noise / self._power, self.LEAST_GAIN**2))


class SettledSuppressor(_SpectralGain):
    """A suppressor like WebRTC's moderate one: a Wiener filter of at most 12 dB.

    Its noise is each bin's lower quartile over the last two seconds, renewed three times in that span.
    """

    MEMORY, RENEWAL = 200, 67  # Frames.
    QUARTILE_TO_MEAN = 3.5  # For the power of Gaussian noise.
    LEAST_GAIN = from_db(-12)
    PERSISTENCE = 0.98  # Of the decision-directed estimate of each bin's SNR.

    def __init__(self) -> None:
        super().__init__()
        self._history: deque[np.ndarray] = deque(maxlen=self.MEMORY)
        self._frames = 0
        self._noise = np.full(FRAME + 1, 1e-20, np.float32)
        self._kept = np.zeros(FRAME + 1, np.float32)

    def _gain(self, power: np.ndarray) -> np.ndarray:
        self._history.append(power)
        self._frames += 1
        if self._frames % self.RENEWAL == 0 or self._frames == 5:
            quartile = len(self._history) // 4
            self._noise = (
                self.QUARTILE_TO_MEAN * np.partition(self._history, quartile, axis=0)[quartile] + 1e-20
            )
        excess = np.maximum(power - self._noise, 0)
        wanted = self.PERSISTENCE * self._kept + (1 - self.PERSISTENCE) * excess
        gain = np.maximum(wanted / (wanted + self._noise), self.LEAST_GAIN)
        self._kept = power * gain**2
        return gain
