"""Enrolment: from a few seconds of someone's speech to their d-vector, with no retraining."""

from collections.abc import Sequence

import numpy as np

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.networks import WEIGHTS_DIR, network
from micbench.speech.spectra import RATE_HZ, analyse

D_VECTOR = 64
PIECE_S = 3.0
SHORTEST_S = 1.0
QUIET_PIECE = 0.1  # Of the RMS of the clip's loudest piece: a pause, not speech.


def enrol(clips: Sequence[Audio]) -> np.ndarray:
    """The speaker's unit d-vector. Three clips of 3 s are enough; their level and rate do not matter."""
    return voice_profile(clips)[:D_VECTOR]


def voice_profile(clips: Sequence[Audio]) -> np.ndarray:
    """The d-vector, followed by the voice's pitches and long-time spectrum."""
    if not clips:
        raise InputError("Enrolment needs at least one clip of the speaker; three of 3 s are best")
    pieces = [piece for number, clip in enumerate(clips, 1) for piece in _spoken_pieces(clip, number)]
    encoder = network(WEIGHTS_DIR / "encoder.onnx")
    profile = np.mean(
        [encoder.run(None, {"spectra": analyse(piece)[None]})[0][0] for piece in pieces], axis=0
    )
    profile[:D_VECTOR] /= np.linalg.norm(profile[:D_VECTOR])
    return profile


def _spoken_pieces(clip: Audio, number: int) -> list[np.ndarray]:
    if clip.duration_s < SHORTEST_S:
        raise InputError(
            f"Reference clip {number} lasts {clip.duration_s:.2f} s; enrolment needs {SHORTEST_S:g} s or more"
        )
    if not np.ptp(clip.samples) > 0:
        raise InputError(f"Reference clip {number} is silent")
    samples = clip.at_rate(RATE_HZ).samples
    samples = ((samples - samples.mean()) / clip.rms).astype(np.float32)
    pieces = np.array_split(samples, max(round(clip.duration_s / PIECE_S), 1))
    loudest = max(piece.std() for piece in pieces)
    return [piece for piece in pieces if piece.std() >= QUIET_PIECE * loudest]
