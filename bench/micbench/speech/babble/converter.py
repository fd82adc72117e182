"""Voice conversion: anyone's speech in an enrolled speaker's voice, with no training."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.babble.vocoder import FRAME_S, Frames, analyse, synthesise
from micbench.speech.corpus import RATE_HZ
from micbench.speech.encoder import enrol
from micbench.speech.networks import WEIGHTS_DIR, network

ENROLMENT_S = 60
"""More than this adds nothing, and is not read."""
MIN_VOICED_S = 0.3  # In a low, creaky voice the tracker finds a pitch in only a fifth of the speech.

_FRAMES_AT_ONCE = 256


class Converter:
    """Enrols whoever speaks in `references`. It keeps their statistics, and none of their sound."""

    def __init__(self, references: Sequence[Audio], weights: Path = WEIGHTS_DIR / "converter.onnx") -> None:
        clips = _first_minute(references)
        self._d_vector = enrol(clips)
        self._weights = weights
        frames = analyse(Audio(np.concatenate([clip.samples / clip.rms for clip in clips]), RATE_HZ))
        spoken = frames[frames.speaking]
        self._pitch = _log_pitch(spoken, "The reference")
        self._mean, self._spread = spoken.shape.mean(axis=0), spoken.shape.std(axis=0)
        self._spectrum = spoken.long_time_spectrum

    def convert(self, speech: Audio) -> Audio:
        converted = Audio(synthesise(self.convert_frames(analyse(speech))).astype(np.float32), RATE_HZ)
        return converted.scaled(speech.rms / converted.rms).cut(0, speech.duration_s)

    def convert_frames(self, source: Frames) -> Frames:
        """`source` is one speaker."""
        speaking, shapes = source.speaking, source.shape
        median, spread = _log_pitch(source[speaking], "The speech to convert")
        # Clipped, because a pitch tracker's octave errors would be stretched too.
        swing = np.clip((np.log(np.maximum(source.pitch_hz, 1)) - median) / spread, -2.5, 2.5)
        pitch_hz = np.exp(self._pitch[0] + self._pitch[1] * swing) * (source.pitch_hz > 0)

        shapes = self._through_network(shapes - shapes[speaking].mean(axis=0))
        # A VAE's output is too smooth, so restore the speaker's own spread as well as their mean.
        shapes = (shapes - shapes[speaking].mean(axis=0)) * self._spread / shapes[speaking].std(axis=0)
        return Frames(pitch_hz, shapes + self._mean).with_level(source.level).with_spectrum(self._spectrum)

    def _through_network(self, shapes: np.ndarray) -> np.ndarray:
        run = network(self._weights).run
        blocks = np.array_split(shapes, 1 + len(shapes) // _FRAMES_AT_ONCE)
        return np.concatenate(
            [run(None, {"shapes": block[None], "d_vector": self._d_vector})[0] for block in blocks]
        )


def _first_minute(references: Sequence[Audio]) -> list[Audio]:
    clips, left_s = [], float(ENROLMENT_S)
    for clip in references:
        if left_s >= 1:
            clips.append(clip.cut(0, min(clip.duration_s, left_s)).at_rate(RATE_HZ))
            left_s -= clip.duration_s
    return clips


def _log_pitch(frames: Frames, what: str) -> tuple[float, float]:
    """The median and a robust standard deviation."""
    voiced_hz = frames.pitch_hz[frames.pitch_hz > 0]
    if len(voiced_hz) * FRAME_S < MIN_VOICED_S:
        raise InputError(f"{what} holds less than {MIN_VOICED_S:g} s of voiced speech")
    low, median, high = np.quantile(np.log(voiced_hz), [0.25, 0.5, 0.75])
    return float(median), max(float(high - low) / 1.35, 0.02)
