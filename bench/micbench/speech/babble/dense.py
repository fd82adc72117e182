"""A track of the default babble: fast speech with no pauses, which a network reshapes to hide words."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft, ndimage

from micbench.speech.babble.vocoder import FRAME_S, POINTS, POINTS_HZ, Frames, interpolation
from micbench.speech.corpus import RATE_HZ
from micbench.speech.networks import WEIGHTS_DIR, network
from micbench.speech.spectrogram import spectrogram, waveform

TRACKS = 2
TEMPO = 1.5
HOP = round(FRAME_S * RATE_HZ)
TO_BINS = interpolation(POINTS_HZ, fft.rfftfreq(2 * HOP, 1 / RATE_HZ))
FEATURES = 2 * POINTS + 3

_SWEEP_S = 0.004
_WOBBLE = 0.14  # Of the pitch, before smoothing. It spreads the harmonics over the speaker's own.


@dataclass(frozen=True)
class Phrase:
    features: np.ndarray
    """For the network, (frames, FEATURES): the envelope, the voice's spectrum, voicing and two of pitch."""
    sources: np.ndarray
    """The white spectra that it shapes, (frames, 2, bins): a buzz at the phrase's pitch, and a hiss."""


class DenseVoice:
    """Makes phrases from `speech` that has been converted to the speaker's voice."""

    def __init__(self, speech: Frames, weights: Path = WEIGHTS_DIR / "dense.onnx") -> None:
        self._speech, self._weights = speech[speech.speaking], weights
        self._spectrum = self._speech.long_time_spectrum
        voiced = np.flatnonzero(self._speech.pitch_hz)
        # Unbroken, so that the network may voice any frame.
        self._pitch_hz = np.interp(np.arange(len(self._speech)), voiced, self._speech.pitch_hz[voiced])
        self._median_hz = np.median(self._speech.pitch_hz[voiced])

    def __call__(self, rng: np.random.Generator) -> np.ndarray:
        """A few new seconds."""
        phrase = self.phrase(rng.uniform(1.5, 3), rng)
        (envelopes,) = network(self._weights).run(None, {"features": phrase.features[None]})[0]
        spectra = (np.exp(envelopes @ TO_BINS / 2) * phrase.sources).sum(axis=1)
        return waveform(spectra, (len(spectra) - 1) * HOP)

    def phrase(self, seconds: float, rng: np.random.Generator) -> Phrase:
        """A stretch from anywhere, at a tempo and pitch of its own, so that no waveform ever comes twice."""
        steps = TEMPO * rng.uniform(0.9, 1.1) * np.arange(round(seconds / FRAME_S) + 1)
        at = (rng.integers(len(self._speech)) + steps.astype(int)) % len(self._speech)
        wobble = ndimage.gaussian_filter1d(rng.normal(0, _WOBBLE, len(at)), 1.5)
        said, pitch_hz = self._speech[at], self._pitch_hz[at] * rng.lognormal(0, 0.025) * np.exp(wobble)
        features = np.column_stack(
            [
                said.envelope - self._spectrum,
                np.tile(self._spectrum - self._spectrum.mean(), (len(at), 1)),
                said.pitch_hz > 0,
                np.log2(pitch_hz / 150),
                np.log2(pitch_hz / self._median_hz),
            ]
        )
        buzz = _buzz(pitch_hz)
        sources = [spectrogram(source, 2 * HOP) for source in (buzz, rng.normal(size=len(buzz)))]
        return Phrase(features.astype(np.float32), np.stack(sources, axis=1))


def _buzz(pitch_hz: np.ndarray) -> np.ndarray:
    """Equal harmonics up to half the rate, at unit power, from the first frame to the last."""
    length = (len(pitch_hz) - 1) * HOP
    cycles_per_sample = np.interp(np.arange(length) / HOP, np.arange(len(pitch_hz)), pitch_hz) / RATE_HZ
    half_phase = np.pi * (np.cumsum(cycles_per_sample) % 1) + 1e-9
    harmonics = np.floor(0.5 / cycles_per_sample)
    pulses = (np.sin((2 * harmonics + 1) * half_phase) / np.sin(half_phase) - 1) / np.sqrt(2 * harmonics)
    # Each pulse becomes a falling sweep. Bare pulses would waste a loudspeaker's peaks and leave gaps.
    size = fft.next_fast_len(length, real=True)
    below_top_hz = RATE_HZ / 2 - fft.rfftfreq(size, 1 / RATE_HZ)
    sweep = np.exp(2j * np.pi * _SWEEP_S * below_top_hz**2 / RATE_HZ)
    return fft.irfft(fft.rfft(pulses, size) * sweep, size)[:length]
