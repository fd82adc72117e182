"""A baseline after Patronus (Li et al., SenSys 2020): hopping tones that the key's holder can subtract."""

import hashlib
from collections.abc import Iterator

import numpy as np
from scipy import fft

from micbench.signals.audio import Audio, spooled
from micbench.speech.defences import DEFAULT_KEY
from micbench.speech.spectra import RATE_HZ

TONES = 8
BAND_HZ = (100, 4000)
DWELL, GLIDE = 640, 80  # Samples: a tone holds for 35 ms, then slides, since a jump would click.
EARLY_S = 0.004
_BLOCK = 10 * RATE_HZ


def keyed_random(key: str) -> np.random.Generator:
    return np.random.default_rng(list(hashlib.sha256(key.encode(errors="surrogatepass")).digest()))


def scramble(key: str, duration_s: float) -> Audio:
    """At unit power. A longer scramble begins with the shorter one."""
    return spooled(scramble_blocks(key, duration_s), RATE_HZ).loaded()


def scramble_blocks(key: str, duration_s: float) -> Iterator[np.ndarray]:
    """Its samples at 16 kHz, some seconds at a time."""
    count = round(duration_s * RATE_HZ)
    hops = count // DWELL + 1
    knots = np.r_[(DWELL * np.arange(hops)[:, None] + [0, DWELL - GLIDE]).ravel(), hops * DWELL].astype(float)
    low, high = np.log(BAND_HZ)
    tones_hz = np.exp(keyed_random(key).uniform(low, high, (hops + 1, TONES))).T.repeat(2, axis=1)[:, :-1]
    sums_hz = np.zeros(TONES)  # Each tone's phase so far.
    for start in range(0, count, _BLOCK):
        times = np.arange(start, min(start + _BLOCK, count))
        total = np.zeros(len(times), np.float32)
        for tone, tone_hz in enumerate(tones_hz):
            track = sums_hz[tone] + np.interp(times, knots, tone_hz).cumsum()
            total += np.cos(2 * np.pi / RATE_HZ * track)
            sums_hz[tone] = track[-1] % RATE_HZ
        yield total * (2 / TONES) ** 0.5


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
