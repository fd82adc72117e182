"""Speech as WORLD's pitch and spectral envelope (Morise et al., 2016), and back."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from micbench.errors import MissingExtraError
from micbench.signals.audio import Audio
from micbench.speech.corpus import RATE_HZ

FRAME_S = 0.01
POINTS = 81
POINTS_HZ = 700 * (np.geomspace(1, 1 + RATE_HZ / 2 / 700, POINTS) - 1)
"""Where the envelope is kept: evenly spaced in mel."""

_SPEECH_RANGE_DB = 25
# Synthesis costs a few transforms per pitch pulse, and 257 bins resolve all that 81 points hold.
_ANALYSIS_HZ, _SYNTHESIS_HZ = np.linspace(0, RATE_HZ / 2, 513), np.linspace(0, RATE_HZ / 2, 257)
_WIDTHS_HZ = np.gradient(POINTS_HZ)
_VOICED_APERIODICITY = 10 ** (np.interp(_SYNTHESIS_HZ, (0, 3000, 8000), (-60, -9, 0)) / 20)


def interpolation(known_hz: np.ndarray, wanted_hz: np.ndarray) -> np.ndarray:
    """The matrix (known, wanted) that interpolates linearly."""
    return np.array([np.interp(wanted_hz, known_hz, row) for row in np.eye(len(known_hz))], np.float32)


_TO_POINTS, _TO_BINS = interpolation(_ANALYSIS_HZ, POINTS_HZ), interpolation(POINTS_HZ, _SYNTHESIS_HZ)


@dataclass(frozen=True)
class Frames:
    pitch_hz: np.ndarray
    """0 where unvoiced."""
    envelope: np.ndarray
    """The natural log of power, (frames, POINTS)."""

    def __len__(self) -> int:
        return len(self.pitch_hz)

    def __getitem__(self, which: np.ndarray) -> Frames:
        return Frames(self.pitch_hz[which], self.envelope[which])

    @property
    def level(self) -> np.ndarray:
        """The natural log of each frame's power."""
        return np.log(np.exp(self.envelope) @ _WIDTHS_HZ / _WIDTHS_HZ.sum()).astype(np.float32)

    @property
    def shape(self) -> np.ndarray:
        """The envelope without its level."""
        return self.envelope - self.level[:, None]

    @property
    def speaking(self) -> np.ndarray:
        level_db = 10 / np.log(10) * self.level
        return level_db > np.quantile(level_db, 0.95) - _SPEECH_RANGE_DB

    @property
    def long_time_spectrum(self) -> np.ndarray:
        return np.log(np.exp(self.envelope).mean(axis=0))

    def with_level(self, level: np.ndarray) -> Frames:
        return Frames(self.pitch_hz, self.shape + level[:, None])

    def with_spectrum(self, long_time_spectrum: np.ndarray) -> Frames:
        return Frames(self.pitch_hz, self.envelope + long_time_spectrum - self.long_time_spectrum)


def analyse(speech: Audio) -> Frames:
    world = _world()
    samples = speech.at_rate(RATE_HZ).samples.astype(np.float64)
    samples = (samples - samples.mean()) / (samples.std() + 1e-12)
    pitch_hz, times_s = world.dio(samples, RATE_HZ, 60.0, 500.0, frame_period=1000 * FRAME_S, speed=4)
    pitch_hz = world.stonemask(samples, pitch_hz, times_s, RATE_HZ)
    power = world.cheaptrick(samples, pitch_hz, times_s, RATE_HZ, fft_size=1024).astype(np.float32)
    hissing = power[:, _ANALYSIS_HZ > 4000].sum(axis=1) > 0.15 * power.sum(axis=1)
    return Frames(np.where(hissing, 0, pitch_hz), np.log(power + 1e-6) @ _TO_POINTS)


def synthesise(frames: Frames) -> np.ndarray:
    power = np.exp(frames.envelope @ _TO_BINS).astype(np.float64)
    aperiodicity = np.where(frames.pitch_hz[:, None] > 0, _VOICED_APERIODICITY, 1.0)
    return _world().synthesize(
        frames.pitch_hz.astype(np.float64), power, aperiodicity, RATE_HZ, 1000 * FRAME_S
    )


def _world() -> Any:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "pkg_resources is deprecated")
            import pyworld
    except ImportError as error:
        raise MissingExtraError("voice", "Babble in a speaker's voice") from error
    return pyworld
