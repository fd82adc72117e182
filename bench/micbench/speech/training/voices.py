"""Training speech: each speaker's recordings joined into a tape, and played at several speeds."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from micbench.errors import InputError
from micbench.signals.audio import read_audio
from micbench.speech.corpus import open_corpus
from micbench.speech.spectra import RATE_HZ

# A change of speed moves pitch and formants together, and so makes a new voice.
SPEEDS = (0.82, 0.88, 0.94, 1.0, 1.06, 1.13, 1.2)
CLIP = 3 * RATE_HZ
MOST_CLIPS = 32
HELD_OUT_EVERY, SHORTEST_S = 14, 10.8
TAPE_RMS = 1500


@dataclass(frozen=True)
class Voice:
    speaker: str
    speed: float
    tape: np.ndarray  # int16

    @property
    def clip_starts(self) -> np.ndarray:
        """Where its enrolment clips start, spread over the tape."""
        count = min(len(self.tape) // CLIP, MOST_CLIPS)
        return np.linspace(0, len(self.tape) - CLIP, count).astype(int)

    def cut(self, start: int | np.integer, length: int = CLIP) -> np.ndarray:
        return self.tape[start : start + length] * np.float32(1 / TAPE_RMS)


def read_tape(paths: list[Path]) -> np.ndarray:
    """The recordings end to end at 16 kHz, each at unit power."""
    pieces = []
    for path in paths:
        samples = read_audio(path).at_rate(RATE_HZ).samples
        pieces.append((samples - samples.mean()) / (samples.std() + 1e-9))
    return np.concatenate(pieces)


def load_voices(
    speech_dir: Path, work_dir: Path, speeds: Sequence[float] = SPEEDS
) -> tuple[list[Voice], list[Voice]]:
    """Voices to train on, and those of speakers set aside. `speech_dir` is a corpus."""
    speakers = {
        name: [each.path for each in speaker.utterances]
        for name, speaker in open_corpus(speech_dir).speakers.items()
    }
    _check_same_speech([path for paths in speakers.values() for path in paths], work_dir)
    voices = [_voices_of(speaker, paths, speeds, work_dir / "tapes") for speaker, paths in speakers.items()]
    voices = sorted(filter(None, voices), key=lambda played: len(played[0].tape), reverse=True)
    held_out = [played[speeds.index(1.0)] for played in voices[::HELD_OUT_EVERY]]
    del voices[::HELD_OUT_EVERY]
    if len(held_out) < 2:
        raise InputError(
            f"{speech_dir} needs more than {HELD_OUT_EVERY} speaker folders, "
            f"each with {SHORTEST_S:.0f} s of speech"
        )
    return [voice for played in voices for voice in played], held_out


def _check_same_speech(paths: list[Path], work_dir: Path) -> None:
    """Other speech would move the speakers set aside, and not match the folder's caches and checkpoints."""
    digest = hashlib.sha256(repr([(path.name, path.lstat().st_size) for path in paths]).encode()).hexdigest()
    check_begun_with(work_dir / "speech.sha256", digest, "on other speech")


def check_begun_with(record: Path, value: str, otherwise: str) -> None:
    """Keep the `value` in a new work folder, and refuse to resume with another."""
    if not record.exists():
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(value)
    elif record.read_text() != value:
        raise InputError(
            f"{record.parent} was begun {otherwise}. Give the same again to resume, or choose a new --out"
        )


def _voices_of(speaker: str, paths: list[Path], speeds: Sequence[float], cache_dir: Path) -> list[Voice]:
    """The speaker at every speed, or nothing if there is too little speech to enrol and to mix."""
    cache_dir.mkdir(parents=True, exist_ok=True)
    files = [cache_dir / f"{speaker}-{speed}.npy" for speed in speeds]
    if not all(file.exists() for file in files):
        tape = read_tape(paths) * TAPE_RMS
        for speed, file in zip(speeds, files, strict=True):
            played = soxr.resample(tape, RATE_HZ * speed, RATE_HZ, "MQ")
            np.save(file, played.clip(-32767, 32767).astype(np.int16))
    voices = [Voice(speaker, speed, np.load(file)) for speed, file in zip(speeds, files, strict=True)]
    return voices if len(voices[-1].tape) * speeds[-1] >= SHORTEST_S * RATE_HZ else []
