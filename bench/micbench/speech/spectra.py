"""The short-time spectra that the encoder and the selector are given."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

RATE_HZ = 16_000
HOP = 320
WINDOW = np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP)).astype(np.float32)
BINS = HOP + 1


def analyse(samples: np.ndarray) -> np.ndarray:
    """(frames, bins, 2) for every whole window in the samples. ONNX has no complex numbers."""
    frames = sliding_window_view(samples.astype(np.float32, copy=False), len(WINDOW))[::HOP]
    return fft.rfft(frames * WINDOW).view(np.float32).reshape(-1, BINS, 2)


def frames_of(spectra: np.ndarray) -> np.ndarray:
    """Back to windows of samples, which add up to the sound where they overlap."""
    return fft.irfft(spectra.view(np.complex64)[..., 0]) * WINDOW
