"""Find a clean reference in a recording that has no markers, and undo the recorder's offset and drift."""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy import fft

from micbench.signals.audio import Audio
from micbench.speech.scoring.scores import EARLY_S, sdr_db, stoi
from micbench.speech.scoring.unscorable import Unscorable
from micbench.speech.spectrogram import spectrogram, waveform

MAX_DRIFT = 1000e-6
MIN_DURATION_S = 0.5
MIN_PEAK = 9.0
"""In standard deviations of the correlation that unrelated speech gives."""

_RATE_HZ = 8000
_ANCHOR = 3 * _RATE_HZ
_BLOCK = 2048
_MARGIN = 512
_MAX_BLOCKS = 96


@dataclass(frozen=True)
class Aligned:
    audio: Audio
    """At the reference's rate and length."""
    offset_s: float
    """Where the reference starts in the recording."""
    drift_ppm: float
    """Positive when the recorder's clock runs fast."""


@dataclass(frozen=True)
class Score:
    status: str
    sdr_db: float | None = None
    stoi: float | None = None
    reason: str = ""


def score_recording(reference: Audio, recording: Audio) -> Score:
    try:
        heard = align(reference, recording).audio
        return Score("ok", sdr_db(reference, heard, early_s=EARLY_S), stoi(reference, heard))
    except Unscorable as problem:
        return Score(problem.status, reason=problem.reason)


def check_audible(audio: Audio) -> None:
    if audio.duration_s < MIN_DURATION_S:
        raise Unscorable("too_short", f"it lasts {audio.duration_s:.2f} s, less than {MIN_DURATION_S} s")
    if np.ptp(audio.samples) == 0:
        raise Unscorable("silent", "it is silent")


def align(reference: Audio, recording: Audio) -> Aligned:
    """Raises Unscorable unless the whole reference is in the recording, unbroken."""
    check_audible(reference)
    check_audible(recording)
    if recording.duration_s < reference.duration_s / 2:
        raise Unscorable("too_short", "it is less than half as long as the reference")
    clean, heard = _whitened(reference, keep=0.5), _whitened(recording, keep=0)
    centre, lag = _find_anchor(clean, heard)
    lag, drift = _follow(clean, heard, centre, lag)

    def undo(drift: float) -> Aligned:
        offset_s = (lag - drift * centre) / _RATE_HZ
        return Aligned(_retimed(recording, offset_s, drift, reference), offset_s, drift * 1e6)

    drifting, steady = undo(drift), undo(0.0)
    _check_unbroken(clean, _retimed(Audio(heard, _RATE_HZ), drifting.offset_s, drift, Audio(clean, _RATE_HZ)))
    # Files on one clock should not be resampled by the estimate's own small error.
    drifting_db, steady_db = (sdr_db(reference, each.audio, early_s=EARLY_S) for each in (drifting, steady))
    best = drifting if drifting_db > steady_db + 0.05 else steady
    _check_complete(reference, best)
    return best


def _whitened(audio: Audio, keep: float) -> np.ndarray:
    """Each cell's phase, with its magnitude to the power `keep`, so that no loud band or moment decides."""
    samples = audio.at_rate(_RATE_HZ).samples
    spectra = spectrogram(samples - samples.mean(), 256)
    size = np.abs(spectra)
    size += 1e-5 * size.mean() + 1e-30
    spectra *= (size / size.mean(axis=0)) ** keep / size
    spectra[:, :3] = spectra[:, -8:] = 0  # Hum, and the edge of the resampler's band.
    white = waveform(spectra, len(samples))
    return white / (white.std() + 1e-30)


def _correlation(piece: np.ndarray, heard: np.ndarray) -> np.ndarray:
    """In standard deviations, for the piece starting at each of -len(piece) ... len(heard) - 1."""
    size = fft.next_fast_len(len(heard) + len(piece), real=True)
    full = fft.irfft(fft.rfft(heard, size) * fft.rfft(piece[::-1], size), size)
    return np.abs(np.roll(full, 1)[: len(heard) + len(piece)]) / (np.linalg.norm(piece) + 1e-30)


def _find_anchor(clean: np.ndarray, heard: np.ndarray) -> tuple[float, float]:
    """The middle of a stretch too short for drift to smear, and how much later it comes in the recording."""
    starts = sorted(range(0, len(clean), _ANCHOR), key=lambda at: -np.linalg.norm(clean[at : at + _ANCHOR]))
    found = []
    for start in starts[:4]:
        piece = clean[start : start + _ANCHOR]
        peaks = _correlation(piece, heard)
        found.append((peaks.max(), start + len(piece) / 2, int(peaks.argmax()) - len(piece) - start))
        if peaks.max() > 3 * MIN_PEAK:
            break
    return max(found)[1:]


def _follow(clean: np.ndarray, heard: np.ndarray, centre: float, lag: float) -> tuple[float, float]:
    """Fit the lag at `centre` and the drift over ever longer spans, each narrowing the next one's search."""
    blocks = np.pad(clean, (0, -len(clean) % _BLOCK)).reshape(-1, _BLOCK)
    times = (np.arange(len(blocks)) + 0.5) * _BLOCK - centre
    energy = np.einsum("ij,ij->i", blocks, blocks)
    size = _BLOCK + 2 * _MARGIN
    turns = 2j * np.pi * fft.rfftfreq(size)
    drift, doubt, span = 0.0, MAX_DRIFT, float(_ANCHOR)
    while True:
        near = np.flatnonzero(np.abs(times) <= span)
        groups = np.array_split(near, min(len(near), _MAX_BLOCKS))
        used = np.array([group[energy[group].argmax()] for group in groups])
        lags = lag + drift * times[used]
        starts = used * _BLOCK + np.round(lags).astype(int) - _MARGIN
        windows = np.array([Audio(heard, 1).cut(start, size).samples for start in starts])
        cross = fft.rfft(windows) * fft.rfft(blocks[used], size).conj()
        cross *= np.exp(np.outer(lags - np.round(lags), turns))
        step = 0.4 / max(np.abs(times[used]).max(), _BLOCK)
        change, shift, peak = _best_line(cross, np.outer(times[used], turns), doubt, step)
        lag, drift = lag + shift, drift + change
        if len(near) == len(blocks):
            break
        doubt, span = 4 * step, 4 * span
    if peak < MIN_PEAK * np.sqrt(energy[used].sum()):
        raise Unscorable("unaligned", "the reference was not found in it: another sound, or buried too deep")
    return lag, drift


def _best_line(cross: np.ndarray, turns: np.ndarray, doubt: float, step: float) -> tuple[float, float, float]:
    """The change of drift and of lag at which the blocks' correlations add up best, and their sum there."""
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
    return float(change), int(responses[best].argmax()) / fine - _MARGIN, float(responses[best].max())


def _retimed(recording: Audio, offset_s: float, drift: float, like: Audio) -> Audio:
    if drift == 0:
        return recording.at_rate(like.rate_hz).cut(offset_s, like.duration_s)
    samples = soxr.resample(recording.samples, recording.rate_hz * (1 + drift), like.rate_hz)
    return Audio(samples, like.rate_hz).cut(offset_s / (1 + drift), like.duration_s)


def _check_unbroken(clean: np.ndarray, heard: Audio) -> None:
    """After lost samples, the speech is plainly there but at another lag."""
    for second in range(int(heard.duration_s)):
        piece = clean[second * _RATE_HZ : (second + 1) * _RATE_HZ]
        peaks = _correlation(piece, heard.cut(second - 1, 3).samples)
        on_time = peaks[2 * _RATE_HZ - 4 : 2 * _RATE_HZ + 5].max()
        if peaks.max() > max(1.5 * MIN_PEAK, 3 * on_time) and piece.std() > 0.5:
            raise Unscorable("lost_samples", f"its timing jumps near {second} s into the reference")


def _check_complete(reference: Audio, aligned: Aligned) -> None:
    frame = reference.rate_hz // 50
    clean, heard = (
        audio.samples[: len(audio.samples) // frame * frame].reshape(-1, frame)
        for audio in (reference, aligned.audio)
    )
    energy = clean.var(axis=1)
    missing = energy[heard.std(axis=1) < 1e-4 * aligned.audio.rms].sum() / energy.sum()
    if missing > 0.01:
        raise Unscorable(
            "incomplete", f"it is cut off or blank during {missing:.0%} of the reference's energy"
        )
