"""Fitting a signal into full scale, without widening its spectrum.

Plain clipping spreads a signal far beyond its band. On a carrier, those sidebands would reach down to
where people hear them.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from micbench.signals.audio import Audio

_OVERSAMPLING = 3  # Peaks also lie between the samples.
_CEILING = 0.98  # Leaves room for the resampling on the way to the sound card.
_KEPT_BAND = (0.44, 0.46)  # Of the rate. A resampler changes what lies above, which would move the peaks.
_PASSES = 8
_OVERCORRECTION = 1.6  # Filtering gives back part of each peak, so more than the excess is taken off.
_MOST_GAIN = 8.0
_DUCK_S = 0.002


def limit_peaks(signal: Audio) -> Audio:
    """The signal with its peaks cut down to full scale. One that fits is returned as it is."""
    rate_hz = _OVERSAMPLING * signal.rate_hz
    samples = signal.at_rate(rate_hz).samples.astype(np.float32)
    if abs(samples).max(initial=0) <= _CEILING:
        return signal
    size = fft.next_fast_len(len(samples) + rate_hz // 100, real=True)
    kept = np.interp(_OVERSAMPLING * fft.rfftfreq(size), _KEPT_BAND, (1, 0)).astype(np.float32)

    def in_band(part: np.ndarray) -> np.ndarray:
        return fft.irfft(fft.rfft(part, size) * kept, size)[: len(part)]

    samples = in_band(samples)
    for turn in range(_PASSES):
        excess = samples - samples.clip(-_CEILING, _CEILING)
        samples -= in_band(excess) * (_OVERCORRECTION if turn else 1)
    return Audio(_ducked(samples, rate_hz)[::_OVERSAMPLING].copy(), signal.rate_hz)


def at_limited_level(signal: Audio, rms: float) -> Audio:
    """The signal at about that RMS with its peaks limited. Gain makes up for what limiting takes away."""
    if not signal.rms:
        return signal
    first_try = limit_peaks(_raised(signal, rms))
    # Keeping to the band costs more level than plain clipping does.
    return first_try if first_try.rms > 0.98 * rms else limit_peaks(_raised(signal, rms**2 / first_try.rms))


def _raised(signal: Audio, rms: float) -> Audio:
    """The signal at the gain at which plain clipping would leave that RMS."""
    samples, low, high = signal.scaled(rms / signal.rms).samples, 1.0, _MOST_GAIN
    for _ in range(12):
        gain = (low * high) ** 0.5
        too_loud = Audio((gain * samples).clip(-_CEILING, _CEILING), signal.rate_hz).rms > rms
        low, high = (low, gain) if too_loud else (gain, high)
    return Audio(low * samples, signal.rate_hz)


def _ducked(samples: np.ndarray, rate_hz: int) -> np.ndarray:
    """Turn the gain down smoothly around each peak that is left."""
    span = round(_DUCK_S * rate_hz) | 1
    over = maximum_filter1d(np.maximum(abs(samples) / _CEILING, 1), 2 * span + 1)
    return samples / uniform_filter1d(uniform_filter1d(over, span), span)
