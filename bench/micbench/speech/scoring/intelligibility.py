"""STOI, after Taal, Hendriks, Heusdens and Jensen (2011)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from micbench.speech.scoring.unscorable import Unscorable

RATE_HZ = 10_000
_FRAME, _HOP, _FFT = 256, 128, 512
_WINDOW = np.hanning(_FRAME + 2)[1:-1].astype(np.float32)
_SEGMENT_FRAMES = 30
_SPEECH_RANGE_DB = 40
_CLIP = 1 + 10 ** (15 / 20)
_BAND_EDGES = np.round(150 * 2 ** ((np.arange(16) - 0.5) / 3) * _FFT / RATE_HZ).astype(int)
_FRAMES_AT_ONCE = 512


def envelope_correlation(clean: np.ndarray, heard: np.ndarray) -> float:
    """The mean correlation of third-octave envelopes over 384 ms, for two signals at RATE_HZ."""
    power = np.einsum("ij,ij,j->i", _frames(clean), _frames(clean), _WINDOW**2)
    speaking = power > power.max() * 10 ** (-_SPEECH_RANGE_DB / 10)
    if speaking.sum() <= _SEGMENT_FRAMES:
        raise Unscorable("too_short", "STOI needs at least 0.4 s of speech in the reference")
    clean_segments, heard_segments = (
        sliding_window_view(_envelopes(_keep(samples, speaking)), _SEGMENT_FRAMES, axis=0)
        for samples in (clean, heard)
    )
    total = 0.0
    for first in range(0, len(clean_segments), _FRAMES_AT_ONCE):
        x, y = (_unit(side[first : first + _FRAMES_AT_ONCE]) for side in (clean_segments, heard_segments))
        y = np.minimum(y, _CLIP * x)
        total += float(np.sum(_unit(x - x.mean(-1, keepdims=True)) * _unit(y - y.mean(-1, keepdims=True))))
    return total / clean_segments[..., 0].size


def _frames(samples: np.ndarray) -> np.ndarray:
    return sliding_window_view(samples[:-1], _FRAME)[::_HOP]


def _keep(samples: np.ndarray, speaking: np.ndarray) -> np.ndarray:
    """The frames in which the reference speaks, overlapped and added again."""
    kept, all_frames = np.flatnonzero(speaking), _frames(samples)
    hops = np.zeros((len(kept) + 1, _HOP), np.float32)
    for first in range(0, len(kept), _FRAMES_AT_ONCE):
        frames = all_frames[kept[first : first + _FRAMES_AT_ONCE]] * _WINDOW
        hops[first : first + len(frames)] += frames[:, :_HOP]
        hops[first + 1 : first + 1 + len(frames)] += frames[:, _HOP:]
    return hops.ravel()


def _envelopes(samples: np.ndarray) -> np.ndarray:
    frames, bands = _frames(samples), []
    for first in range(0, len(frames), _FRAMES_AT_ONCE):
        spectra = fft.rfft(frames[first : first + _FRAMES_AT_ONCE] * _WINDOW, _FFT)[:, : _BAND_EDGES[-1]]
        bands.append(np.add.reduceat(spectra.real**2 + spectra.imag**2, _BAND_EDGES[:-1], axis=1))
    return np.sqrt(np.concatenate(bands))


def _unit(segments: np.ndarray) -> np.ndarray:
    return segments / (np.sqrt(np.einsum("...i,...i", segments, segments))[..., None] + 1e-20)
