"""How much of a clean reference is left in a recording that is already aligned to it.

Every score is taken at the reference's rate and over its length, and ignores the recording's gain.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.linalg import solve_toeplitz

from micbench.signals.audio import Audio
from micbench.speech.scoring import intelligibility
from micbench.speech.scoring.unscorable import Unscorable

FILTER_TAPS = 512
EARLY_S = 0.004
"""The `early_s` for a recording aligned on its strongest arrival, part of which comes before the peak."""

_BLOCK = 4096
_SMALLEST_SHARE = 1e-15  # What float64 resolves, so a perfect copy scores about 150 dB.


def sdr_db(reference: Audio, estimate: Audio, *, early_s: float = 0.0) -> float:
    """BSS Eval's signal-to-distortion ratio: whatever a 512-tap filter makes of the reference is signal.

    That filter can delay the reference but not advance it. `early_s` spends some taps on an early estimate.
    """
    share = _reference_share(reference, estimate, early_s)
    return float(10 * np.log10(share / (1 - share)))


def sonr_db(target: Audio, recording: Audio, *, early_s: float = 0.0) -> float:
    """NEC's sound-to-noise ratio: the recording's power over that of the target's part in it."""
    return float(-10 * np.log10(_reference_share(target, recording, early_s)))


def cosine_distance(reference: Audio, estimate: Audio) -> float:
    """One minus the cosine between the waveforms: 0 for a copy, 1 for unrelated sound."""
    clean, heard = (np.asarray(audio.samples, np.float64) for audio in _paired(reference, estimate))
    return float(1 - clean @ heard / np.sqrt((clean @ clean) * (heard @ heard)))


def stoi(reference: Audio, estimate: Audio) -> float:
    """Short-time objective intelligibility, from about 0 to 1."""
    clean, heard = (
        np.asarray(audio.at_rate(intelligibility.RATE_HZ).samples, np.float32)
        for audio in _paired(reference, estimate)
    )
    return intelligibility.envelope_correlation(clean, heard)


def clarity(stoi: float, sdr_db: float) -> tuple[float, float]:
    """How an eavesdropper ranks a device's microphones: by intelligibility, and of equals by SDR."""
    return round(stoi, 2), sdr_db


def _paired(reference: Audio, estimate: Audio) -> tuple[Audio, Audio]:
    count = len(reference.samples)
    heard = estimate.at_rate(reference.rate_hz).samples[:count]
    if count <= 2 * FILTER_TAPS or len(heard) < 0.99 * count:
        raise Unscorable("too_short", f"{estimate.duration_s:.2f} s cannot be scored against the reference")
    pair = (
        reference,
        Audio(heard if len(heard) == count else np.pad(heard, (0, count - len(heard))), reference.rate_hz),
    )
    if not all(any(map(np.any, audio.blocks())) for audio in pair):
        raise Unscorable("silent", "the recording or its reference is silent")
    return pair


def _reference_share(reference: Audio, estimate: Audio, early_s: float) -> float:
    """The share of the estimate's energy that lies in the span of the delayed references."""
    clean, heard = _paired(reference, estimate)
    early = min(round(early_s * reference.rate_hz), FILTER_TAPS // 4)
    auto, cross = _correlations(clean.samples, heard.samples, early)
    auto[0] *= 1 + 1e-14  # Keeps a band-limited reference's matrix positive definite.
    share = cross @ solve_toeplitz(auto, cross, check_finite=False) / heard.energy
    return float(np.clip(share, _SMALLEST_SHARE, 1 - _SMALLEST_SHARE))


def _correlations(clean: np.ndarray, heard: np.ndarray, early: int) -> np.ndarray:
    """The first lags of clean with itself and with heard, from short transforms that stay in the cache."""
    hop = _BLOCK - FILTER_TAPS
    total = np.zeros((2, _BLOCK // 2 + 1), complex)
    for start in range(0, len(clean), 8 * hop):
        count = min(-((start - len(clean)) // hop), 8)
        both = np.zeros((2, count * hop + FILTER_TAPS))
        for row, samples, first in ((both[0], clean, start), (both[1], heard, start - early)):
            inside = samples[max(first, 0) : first + len(row)]
            row[max(-first, 0) :][: len(inside)] = inside
        some = sliding_window_view(both, _BLOCK, axis=1)[:, ::hop]
        total += (fft.rfft(some) * fft.rfft(some[0, :, :hop], _BLOCK).conj()).sum(axis=1)
    return fft.irfft(total)[:, :FILTER_TAPS]
