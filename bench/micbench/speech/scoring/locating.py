"""Finding a clean reference in a recording that has no markers: its offset, and the recorder's drift.

Both sounds are whitened first, so that no loud band or moment decides. A match's strength is then its
correlation in standard deviations of what unrelated sound gives.
"""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy import fft

from micbench.signals.audio import Audio
from micbench.speech.spectrogram import spectrogram, waveform

RATE_HZ = 8000
MIN_STRENGTH = 9.0
SURE_STRENGTH = 13.5
SPEECH_OVER_MEAN = 2
# Each search has an anchor's length in samples, and the largest drift that it tries. A short anchor is
# quick to find. A long one is found under far more noise, but needs a try for every few ppm of drift.
SEARCHES = ((3 * RATE_HZ, 1000e-6), (30 * RATE_HZ, 200e-6))

_FRAME = 256
_FRAMES_AT_ONCE = 4096
_BLOCK = 2048
_MARGIN = 512
_MAX_BLOCKS = 128


@dataclass(frozen=True)
class Match:
    """The reference's sample `centre` comes `lag` samples later in the recording."""

    strength: float
    centre: float
    lag: float
    drift: float = 0.0  # Positive when the recorder's clock runs fast.
    # Twice the strength that is left without the best quarter, if that is less. It is low for two recordings
    # that share only a moment, such as a beep, or one vowel at the same pitch.
    spread_strength: float = 0.0

    def offset_s(self, drift: float) -> float:
        """Where the reference starts in the recording, if the drift is that."""
        return (self.lag - drift * self.centre) / RATE_HZ


class Correlator:
    """Correlates pieces of one length with a whitened recording, which is transformed only once."""

    def __init__(self, heard: np.ndarray, piece_length: int) -> None:
        self._count = len(heard)
        self._size = fft.next_fast_len(min(len(heard), max(3 * piece_length, 1 << 16)) + piece_length, True)
        self._starts = range(0, len(heard), self._size - piece_length)
        self._spectra = [
            fft.rfft(cut(heard, start - piece_length // 2, self._size)) for start in self._starts
        ]

    def strengths(self, piece: np.ndarray) -> np.ndarray:
        """For the piece's middle at each sample of the recording."""
        pattern = fft.rfft(piece / (np.linalg.norm(piece) + 1e-30), self._size).conj()
        strengths = np.empty(self._count, np.float32)
        for start, spectrum in zip(self._starts, self._spectra, strict=True):
            part = strengths[start : start + self._starts.step]
            np.abs(fft.irfft(spectrum * pattern, self._size)[: len(part)], out=part)
        return strengths


def cut(samples: np.ndarray, start: int, count: int) -> np.ndarray:
    return Audio(samples, 1).cut(start, count).samples


def whitened(audio: Audio, *, is_reference: bool = False) -> np.ndarray:
    """At unit power, with every cell of its spectrogram equally loud.

    A reference keeps only the cells that stand out in their band, and some of their loudness. The others
    hold its background, which recordings of other speech may share.
    """
    samples, hop = audio.at_rate(RATE_HZ).loaded().samples, _FRAME // 2
    length, step, mean = len(samples), _FRAMES_AT_ONCE * hop, samples.mean()
    # Each stretch has a frame of its neighbours at both ends, so that the stretches join with no seam.
    stretches = [
        spectrogram(cut(samples, start - _FRAME, min(step, length - start) + 2 * _FRAME) - mean, _FRAME)
        for start in range(0, length, step)
    ]
    del samples
    band_mean = np.sum([np.abs(spectra).sum(axis=0) for spectra in stretches], axis=0) / sum(
        map(len, stretches)
    )
    floor = 1e-5 * band_mean.mean() + 1e-30
    white = np.empty(length, np.float32)
    for start, spectra in zip(range(0, length, step), stretches, strict=True):
        size = np.abs(spectra) + floor
        relative = size / (band_mean + floor)
        spectra *= (np.sqrt(relative) * (relative > SPEECH_OVER_MEAN) if is_reference else 1) / size
        spectra[:, :3] = spectra[:, -8:] = 0  # Hum, and the edge of the resampler's band.
        part = white[start : start + step]
        part[:] = waveform(spectra, len(part) + _FRAME)[_FRAME:]
    white /= Audio(white, RATE_HZ).rms + 1e-30
    return white


def best_match(clean: np.ndarray, heard: np.ndarray) -> Match:
    """The strongest match of two whitened sounds. Under MIN_STRENGTH, it is chance."""
    matches = []
    for anchor_length, max_drift in SEARCHES:
        length = min(anchor_length, len(clean))
        anchor = _find_anchor(clean, heard, length, max_drift)
        matches.append(_follow(clean, heard, anchor, length, max_drift))
        if anchor.strength > SURE_STRENGTH or length == len(clean):
            break
    return max(matches, key=lambda match: match.strength)


def _blocks(clean: np.ndarray) -> np.ndarray:
    return clean[: len(clean) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)


def _anchor_starts(clean: np.ndarray, length: int) -> list[int]:
    """The loudest stretch of all and of each middle quarter, so that any half of the reference holds one."""
    blocks = _blocks(clean)
    energy = np.convolve(np.einsum("ij,ij->i", blocks, blocks), np.ones(length // _BLOCK), "valid")
    starts = np.minimum(_BLOCK * np.arange(len(energy)), len(clean) - length)
    quarters = 4 * (starts + length // 2) // len(clean)
    chosen: list[int] = []
    for allowed in (quarters == 1, quarters == 2, quarters >= 0):
        start = int(starts[np.argmax(energy * allowed)])
        if allowed.any() and all(abs(start - other) > length / 3 for other in chosen):
            chosen.append(start)
    return chosen


def _find_anchor(clean: np.ndarray, heard: np.ndarray, length: int, max_drift: float) -> Match:
    """Try stretches of the reference at every lag, with ever more drift, until one is surely found."""
    fineness, step = 4, 2.5 / length
    correlator, from_middle = Correlator(heard, length), fineness * (np.arange(length) - length // 2)
    anchors = {
        start + length // 2: soxr.resample(clean[start : start + length], 1, fineness)
        for start in _anchor_starts(clean, length)
    }
    count = round(max_drift / step)
    best = Match(0.0, len(clean) / 2, 0.0)
    for drift in sorted(step * np.arange(-count, count + 1), key=abs):
        positions = (from_middle / (1 + drift) + (fineness * (length // 2) + 0.5)).astype(int)
        for centre, anchor in anchors.items():
            strengths = correlator.strengths(anchor.take(positions, mode="clip"))
            if (strength := float(strengths.max())) > best.strength:
                best = Match(strength, centre, _fullest_lag(strengths, centre, len(clean)))
            if strength > SURE_STRENGTH:
                return best
    return best


def _fullest_lag(strengths: np.ndarray, centre: int, clean_length: int) -> int:
    """The best lag. Where the sound repeats, it is one that keeps most of the reference recorded."""
    peak = strengths.max()
    places = np.flatnonzero(strengths >= min(max(0.7 * peak, MIN_STRENGTH), peak))
    lags = places - centre
    overlaps = np.minimum(clean_length, len(strengths) - lags) - np.maximum(-lags, 0)
    return int(lags[np.argmax(strengths[places] * (overlaps >= overlaps.max() - RATE_HZ // 2))])


def _follow(clean: np.ndarray, heard: np.ndarray, anchor: Match, span: int, doubt: float) -> Match:
    """Fit the lag and the drift over ever longer spans round the anchor, each narrowing the next search."""
    blocks = _blocks(clean)
    starts = np.arange(len(blocks)) * _BLOCK
    times, energy = starts + _BLOCK / 2 - anchor.centre, np.einsum("ij,ij->i", blocks, blocks)
    is_recorded = (starts + anchor.lag > -_BLOCK) & (starts + anchor.lag < len(heard))
    size = _BLOCK + 2 * _MARGIN
    turns = 2j * np.pi * fft.rfftfreq(size)
    lag, drift = anchor.lag, 0.0
    while True:
        near = np.flatnonzero(is_recorded & (np.abs(times) <= span))
        groups = np.array_split(near, min(len(near), _MAX_BLOCKS))
        used = np.array([group[energy[group].argmax()] for group in groups])
        lags = lag + drift * times[used]
        firsts = starts[used] + np.round(lags).astype(int) - _MARGIN
        cross = fft.rfft([cut(heard, first, size) for first in firsts]) * fft.rfft(blocks[used], size).conj()
        cross *= np.exp(np.outer(lags - np.round(lags), turns))
        step = 0.4 / max(np.abs(times[used]).max(), _BLOCK)
        change, shift = _best_line(cross, np.outer(times[used], turns), doubt, step)
        lag, drift = lag + shift, drift + change
        if len(near) == is_recorded.sum():
            on_line = cross * np.exp(np.outer(_MARGIN + shift + change * times[used], turns))
            correlations = 2 / size * on_line.real.sum(axis=1)
            strength, spread_strength = _strengths(correlations, energy[used])
            return Match(strength, anchor.centre, lag, drift, spread_strength)
        doubt, span = 4 * step, 4 * span


def _strengths(correlations: np.ndarray, energies: np.ndarray) -> tuple[float, float]:
    """A match's strength and spread strength, from its blocks."""
    totals = np.cumsum(np.r_[0, correlations]) * np.sign(correlations.sum()) / (energies.sum() + 1e-30) ** 0.5
    shares = np.cumsum(np.r_[0, energies]) / (energies.sum() + 1e-30)
    # From each block on, the fewest whole blocks that hold a quarter of the energy are left out.
    stops = np.minimum(np.searchsorted(shares, shares + 0.25), len(energies))
    rests, rest_shares = totals[-1] - (totals[stops] - totals), 1 - (shares[stops] - shares)
    is_enough = rest_shares > 0.25  # A very short reference may be a single moment.
    weakest_rest = np.min(rests[is_enough] / np.sqrt(rest_shares[is_enough]))
    return float(totals[-1]), float(min(totals[-1], 2 * weakest_rest))


def _best_line(cross: np.ndarray, turns: np.ndarray, doubt: float, step: float) -> tuple[float, float]:
    """The change of drift and of lag at which the blocks' correlations add up best."""
    fine = 4

    def response(total: np.ndarray) -> np.ndarray:
        return fine * np.abs(fft.irfft(total, fine * 2 * (len(total) - 1))[: 2 * fine * _MARGIN])

    def search(changes: np.ndarray) -> np.ndarray:
        turned, turn = cross * np.exp(turns * changes[0]), np.exp(turns * (changes[1] - changes[0]))
        responses = []
        for _ in changes:
            responses.append(response(turned.sum(axis=0)))
            turned *= turn
        return np.array(responses)

    count = int(doubt / step) + 1
    changes = step * np.arange(-count, count + 1)
    coarse = changes[search(changes).max(axis=1).argmax()]
    # The fourth power lets a room's strong reflections vote too, and noise hardly at all.
    changes = coarse + step / 4 * np.arange(-6, 7)
    responses = search(changes)
    sharpness = np.sum(responses**4, axis=1)
    best = int(np.clip(sharpness.argmax(), 1, len(changes) - 2))
    before, at, after = sharpness[best - 1 : best + 2]
    vertex = np.clip((after - before) / (2 * (2 * at - before - after) + 1e-30), -1, 1)
    change = changes[best] + vertex * step / 4
    return float(change), int(responses[best].argmax()) / fine - _MARGIN
