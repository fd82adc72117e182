"""Speech in noise, and the time-frequency masks that try to undo it (MyBabble's appendix C)."""

from typing import Literal

import numpy as np
from scipy import fft

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.corpus import RATE_HZ
from micbench.speech.spectrogram import spectrogram, waveform

FRAME = 512
Mask = Literal["ibm", "irm"]


def a_weighting(frequency_hz: np.ndarray) -> np.ndarray:
    """The A-weighting of IEC 61672 as a factor on power, 1 at 1 kHz."""
    f2 = np.square(frequency_hz, dtype=float)
    poles = (f2 + 20.6**2) ** 2 * (f2 + 107.7**2) * (f2 + 737.9**2) * (f2 + 12_194**2) ** 2
    return 10**0.2 * 12_194**4 * f2**4 / poles


def a_weighted_rms(audio: Audio) -> float:
    size = fft.next_fast_len(len(audio.samples), real=True)
    power = abs(fft.rfft(audio.samples, size)) ** 2 @ a_weighting(fft.rfftfreq(size, 1 / audio.rate_hz))
    return float(np.sqrt(2 * power / size / len(audio.samples)))


def fair_gain(speech: Audio, noise: Audio) -> float:
    """The most gain for `noise` at which neither its power nor its A-weighted level exceeds the `speech`'s.

    By power alone, a bright noise would win by sounding louder. By loudness alone, a rumble would be free.
    """
    by_power = float(speech.samples.std() / noise.samples.std())
    return min(by_power, a_weighted_rms(speech) / a_weighted_rms(noise))


def with_noise(speech: Audio, noise: Audio, snr_db: float) -> Audio:
    """The speech plus the start of the noise, at least `snr_db` below it in both power and loudness."""
    stretch = noise.at_rate(speech.rate_hz).samples[: len(speech.samples)]
    if len(stretch) < len(speech.samples) or not stretch.std() > 0:
        raise InputError(f"The noise is silent, or shorter than the {speech.duration_s:.1f} s of speech")
    gain = fair_gain(speech, Audio(stretch, speech.rate_hz)) * 10 ** (-snr_db / 20)
    return Audio(speech.samples + gain * stretch, speech.rate_hz)


def spectra_of(audio: Audio) -> np.ndarray:
    return spectrogram(audio.at_rate(RATE_HZ).samples, FRAME)


def speech_share(speech: np.ndarray, mixed: np.ndarray) -> np.ndarray:
    """The ideal ratio mask, from the spectra of the speech and of the mix."""
    speech_power, noise_power = np.abs(speech) ** 2, np.abs(mixed - speech) ** 2
    return speech_power / (speech_power + noise_power + 1e-20)


def masked(mixed: Audio, values: np.ndarray, mask: Mask) -> Audio:
    """`values` run from 0 to 1, and a binary mask rounds them."""
    spectra = spectra_of(mixed) * {"ibm": values >= 0.5, "irm": values}[mask]
    return Audio(waveform(spectra, round(mixed.duration_s * RATE_HZ)), RATE_HZ)


def oracle_separation(mixed: Audio, speech: Audio, mask: Mask) -> Audio:
    """A bound and no attack: it is told the clean speech, and so returns its outline from any noise."""
    return masked(mixed, speech_share(spectra_of(speech), spectra_of(mixed)), mask)
