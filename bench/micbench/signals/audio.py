"""Samples that never travel without their rate, and audio files."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile
import soxr

from micbench.errors import InputError
from micbench.signals.decoding import Track, audio_tracks

_BLOCK = 1 << 20  # Squared at once, so that a long recording is not held again in double precision.


@dataclass(frozen=True, eq=False)
class Audio:
    """One channel, with full scale at 1."""

    samples: np.ndarray
    rate_hz: int

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz

    @property
    def energy(self) -> np.float64:
        """The sum of the squared samples."""
        blocks = (self.samples[start : start + _BLOCK] for start in range(0, len(self.samples), _BLOCK))
        return np.sum([np.square(block, dtype=np.float64).sum() for block in blocks])

    @property
    def rms(self) -> float:
        return float(np.sqrt(self.energy / len(self.samples)))

    def at_rate(self, rate_hz: int) -> "Audio":
        if rate_hz == self.rate_hz:
            return self
        return Audio(soxr.resample(self.samples, self.rate_hz, rate_hz), rate_hz)

    def scaled(self, gain: float) -> "Audio":
        return Audio(self.samples * float(gain), self.rate_hz)

    def cut(self, start_s: float, duration_s: float) -> "Audio":
        """That stretch, with silence wherever it reaches past either end."""
        start, count = round(start_s * self.rate_hz), round(duration_s * self.rate_hz)
        inside = self.samples[max(start, 0) : max(start + count, 0)]
        before = min(max(-start, 0), count)
        return Audio(np.pad(inside, (before, count - before - len(inside))), self.rate_hz)


@dataclass(frozen=True, eq=False)
class Channel(Audio):
    """One channel of a file, which is one microphone of the device that recorded it."""

    number: int  # From 1, counted on through the file's tracks.
    codec: str
    bit_rate: int  # Of its whole track, in bit/s.
    damaged_s: tuple[float, ...]  # Where sound is missing, because a packet could not be decoded.


def read_channels(path: Path, rate_hz: int | None = None) -> list[Channel]:
    """Every channel of every audio track of a file, at `rate_hz` or else at the track's highest rate."""
    channels: list[Channel] = []
    for track in audio_tracks(path):
        for audio in _read_track(track, rate_hz):
            details = track.codec, track.bit_rate, track.damaged_s
            channels.append(Channel(audio.samples, audio.rate_hz, len(channels) + 1, *details))
    if not channels:
        raise InputError(f"{path} holds no audio that can be decoded")
    return channels


def _read_track(track: Track, rate_hz: int | None) -> list[Audio]:
    parts = []  # A new part begins wherever the rate or the number of channels changes.
    for (count, part_hz), blocks in groupby(
        track.blocks(rate_hz), lambda block: (block[0].shape[1], block[1])
    ):
        # Buffers grow in place; joining the blocks afterwards would take twice the memory.
        buffers = [bytearray() for _ in range(count)]
        for samples, _ in blocks:
            for buffer, column in zip(buffers, samples.T, strict=True):
                buffer += column.tobytes()
        parts.append([Audio(np.frombuffer(buffer, np.float32), part_hz) for buffer in buffers])
    if len(parts) < 2:
        return parts[0] if parts else []
    top_hz = max(part[0].rate_hz for part in parts)
    return [
        Audio(np.concatenate([part[index % len(part)].at_rate(top_hz).samples for part in parts]), top_hz)
        for index in range(max(map(len, parts)))
    ]


def read_audio(path: Path | str) -> Audio:
    """The loudest channel of the audio file at `path`, in any format that FFmpeg reads.

    Two microphones are never averaged, because their sum is a comb filter.
    """
    loudest = max(read_channels(Path(path)), key=lambda channel: channel.rms)
    if loudest.damaged_s:
        raise InputError(f"{path} is damaged: its sound at {loudest.damaged_s[0]:.1f} s cannot be decoded")
    return Audio(loudest.samples, loudest.rate_hz)


def write_wav(path: Path, *channels: Audio, subtype: str = "FLOAT") -> None:
    samples = np.column_stack([channel.samples for channel in channels])
    try:
        with path.open("wb") as file:
            soundfile.write(file, samples, channels[0].rate_hz, subtype, format="WAV")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error
