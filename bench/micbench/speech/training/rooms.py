"""Synthetic rooms for training. Measured ones are kept for evaluation."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from micbench.speech.spectra import RATE_HZ

RESPONSE = RATE_HZ // 2  # Samples. By then the longest tail has fallen by 35 dB.
TIMES_S = np.arange(RESPONSE, dtype=np.float32) / RATE_HZ
OCTAVES_HZ = np.array([125, 500, 2_000, 8_000])
# Triangles over log frequency that sum to one, so that each band can decay at its own rate.
_LOG_BINS = np.log(fft.rfftfreq(RESPONSE, 1 / RATE_HZ).clip(1))
BAND_SPLIT = np.array([np.interp(_LOG_BINS, np.log(OCTAVES_HZ), row) for row in np.eye(4)], np.float32)


@dataclass(frozen=True)
class Room:
    """A room, as its reverberation times and how soon its echoes merge into noise."""

    t60_s: np.ndarray  # One for each of OCTAVES_HZ.
    mixing_time_s: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Room:
        middle_s = np.exp(rng.uniform(np.log(0.15), np.log(0.9)))
        tilt = np.array([rng.uniform(0.8, 1.4), 1, rng.uniform(0.75, 1.1), rng.uniform(0.4, 0.9)])
        return cls((middle_s * tilt).astype(np.float32), rng.uniform(0.01, 0.06))

    def response(self, direct_to_reverberant_db: float, rng: np.random.Generator) -> np.ndarray:
        """From one place in the room to the microphone: direct sound, sparse echoes, then a dense tail."""
        density = ((TIMES_S / self.mixing_time_s) ** 2).clip(0.02, 1)
        echoes = rng.standard_normal(RESPONSE, np.float32) * (rng.random(RESPONSE) < density) / density**0.5
        echoes[: int(rng.uniform(0.001, 0.008) * RATE_HZ)] = 0
        bands = fft.irfft(fft.rfft(echoes) * BAND_SPLIT)
        tail = (bands * 10 ** (-3 * TIMES_S / self.t60_s[:, None])).sum(axis=0)
        tail *= 10 ** (-direct_to_reverberant_db / 20) / np.linalg.norm(tail)
        tail[0] = 1
        return tail / np.linalg.norm(tail)

    def hear(
        self, sound: np.ndarray, direct_to_reverberant_db: float, rng: np.random.Generator
    ) -> np.ndarray:
        """The sound as it reaches the microphone, at the same length and power."""
        size = fft.next_fast_len(len(sound) + RESPONSE, real=True)
        response = self.response(direct_to_reverberant_db, rng)
        heard = fft.irfft(fft.rfft(sound, size) * fft.rfft(response, size), size)[: len(sound)]
        return heard * (sound.std() / (heard.std() + 1e-9))
