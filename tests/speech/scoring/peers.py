"""What scores are checked against."""

import importlib.util

import numpy as np

from micbench.signals.audio import Audio
from tests.needs import need


def peer(name):
    need(importlib.util.find_spec(name), name)
    return importlib.import_module(name)


def speech_like_noise(speech, random):
    """Steady noise with this very speech's spectrum, which leaves it no quiet band."""
    spectrum = abs(np.fft.rfft(speech.samples))
    smooth = np.sqrt(np.convolve(spectrum**2, np.ones(201), "same"))
    noise = np.fft.irfft(smooth * np.exp(2j * np.pi * random.random(len(smooth))), len(speech.samples))
    return Audio(noise.astype(np.float32), speech.rate_hz)
