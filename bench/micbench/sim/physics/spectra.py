"""The grid on which the room renders, and the shapes that its responses are made of.

Time is counted in samples at RATE_HZ and rendered in blocks, by overlap-save. A block's window reaches back
far enough to hold the reverberation. Spectra are scaled by 1/length, so a bin means the same at every rate.
"""

import numpy as np
from scipy import fft

RATE_HZ = 48_000
OVERSAMPLING = 4  # The emitter's voltage is synthesised at 192 kHz.
WINDOW = 65_536
PAST = 20_480
BLOCK = 43_008

AUDIBLE_BINS = WINDOW // 2 + 1
WIDE_BINS = WINDOW * 5 // 4
WIDE_RATE_HZ = RATE_HZ * 5 // 4  # The emitter's sound is a complex signal that spans 0-60 kHz.
WIDE_HZ = np.arange(WIDE_BINS, dtype=np.float32) * np.float32(RATE_HZ / WINDOW)
AUDIBLE_HZ = WIDE_HZ[:AUDIBLE_BINS]

REFERENCE_PA = 20e-6


def window_of(block: int) -> tuple[int, int]:
    start = block * BLOCK - PAST
    return start, start + WINDOW


def spectrum_of(samples: np.ndarray, bins: int = AUDIBLE_BINS) -> np.ndarray:
    return fft.rfft(samples, norm="forward")[:bins].copy()


def from_db(level_db: float) -> float:
    return float(10 ** (level_db / 20))


def pascals(level_db_spl: float) -> float:
    return REFERENCE_PA * from_db(level_db_spl)


def db_spl(rms_pa: np.ndarray | float) -> np.ndarray:
    return 20 * np.log10(np.asarray(rms_pa) / REFERENCE_PA)


def fade_out(frequency_hz: np.ndarray, start_hz: float, stop_hz: float) -> np.ndarray:
    """One below `start_hz`, zero above `stop_hz`, a raised cosine between."""
    return 0.5 + 0.5 * np.cos(np.pi * np.clip((frequency_hz - start_hz) / (stop_hz - start_hz), 0, 1))


def high_pass(frequency_hz: np.ndarray, corner_hz: float) -> np.ndarray:
    """A second-order Butterworth filter."""
    s = 1j * frequency_hz / corner_hz
    return s * s / (s * s + 2**0.5 * s + 1)


def weighting_response(frequency_hz: np.ndarray, weighting: str) -> np.ndarray:
    """IEC 61672-1's analogue filters."""
    s = 1j * frequency_hz
    c_curve = (s / (s + 20.6) * 12_194 / (s + 12_194)) ** 2
    if weighting == "C":
        return c_curve * from_db(0.062)
    return c_curve * s / (s + 107.7) * s / (s + 737.9) * from_db(2.0)
