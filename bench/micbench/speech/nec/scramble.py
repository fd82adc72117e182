"""A baseline after Patronus (Li et al., SenSys 2020): hopping tones that the key's holder can subtract."""

import hashlib

import numpy as np
from scipy import fft

from micbench.signals.audio import Audio
from micbench.speech.defences import DEFAULT_KEY
from micbench.speech.spectra import RATE_HZ

TONES = 8
BAND_HZ = (100, 4000)
DWELL, GLIDE = 640, 80  # Samples: a tone holds for 35 ms, then slides, since a jump would click.
EARLY_S = 0.004


def keyed_random(key: str) -> np.random.Generator:
    return np.random.default_rng(list(hashlib.sha256(key.encode(errors="surrogatepass")).digest()))


def scramble(key: str, duration_s: float) -> Audio:
    """At unit power. A longer scramble begins with the shorter one."""
    times = np.arange(round(duration_s * RATE_HZ))
    hops = len(times) // DWELL + 1
    knots = (DWELL * np.arange(hops)[:, None] + [0, DWELL - GLIDE]).ravel()
    total = np.zeros(len(times), np.float32)
    low, high = np.log(BAND_HZ)
    for tone_hz in np.exp(keyed_random(key).uniform(low, high, (hops + 1, TONES))).T:
        track_hz = np.interp(times, [*knots, hops * DWELL], tone_hz.repeat(2)[:-1])
        total += np.cos(2 * np.pi / RATE_HZ * track_hz.cumsum())
    return Audio(total * (2 / TONES) ** 0.5, RATE_HZ)


def recover(recording: Audio, key: str = DEFAULT_KEY, *, response_s: float = 0.032) -> Audio:
    """Authorised recovery: find the key's scramble, fit the path that it took, and subtract it.

    The recording's clock drift must be corrected first. Echoes later than `response_s` stay.
    """
    from scipy.linalg import solve_toeplitz

    heard, rate_hz = recording.samples.astype(float), recording.rate_hz
    size = fft.next_fast_len(2 * len(heard) + rate_hz, real=True)
    spectrum = fft.rfft(heard, size)
    sent = scramble(key, recording.duration_s + 1).at_rate(rate_hz)
    cross = spectrum * fft.rfft(sent.samples, size).conj()
    peak = int(np.abs(fft.irfft(cross / (np.abs(cross) + 1e-20) ** 0.5, size)).argmax())
    delay_s = (peak if peak < len(heard) else peak - size) / rate_hz

    known = fft.rfft(sent.cut(EARLY_S - delay_s, recording.duration_s).samples.astype(float), size)
    taps = round(response_s * rate_hz)
    auto, cross = fft.irfft(np.array([known, spectrum]) * known.conj(), size)[:, :taps]
    auto[0] = auto[0] * (1 + 1e-4) + 1e-20  # Outside the scramble's band there is nothing to fit.
    arrived = fft.irfft(known * fft.rfft(solve_toeplitz(auto, cross), size), size)
    return Audio(heard - arrived[: len(heard)], rate_hz)
