"""Samples that never travel without their rate, and audio files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import cast

import numpy as np
import soundfile
import soxr

from micbench.errors import InputError
from micbench.signals.decoding import MAX_FILE_BYTES, Track, audio_tracks
from micbench.signals.spool import Spool

_BLOCK = 1 << 18


@dataclass(frozen=True, eq=False)
class Audio:
    """One channel of sound: its `samples`, with full scale at 1, and their sample rate `rate_hz`."""

    samples: np.ndarray
    rate_hz: int

    @property
    def duration_s(self) -> float:
        """Its length in seconds."""
        return len(self.samples) / self.rate_hz

    @property
    def energy(self) -> np.float64:
        """The sum of the squared samples."""
        return np.sum([np.square(block, dtype=np.float64).sum() for block in self.blocks()])

    @property
    def rms(self) -> float:
        """The root of the mean squared sample."""
        return float(np.sqrt(self.energy / len(self.samples)))

    def at_rate(self, rate_hz: int) -> Audio:
        """The same sound, resampled to `rate_hz`."""
        if rate_hz == self.rate_hz:
            return self
        if isinstance(self.samples, Spool):
            return spooled(self.blocks(rate_hz), rate_hz)
        return Audio(soxr.resample(self.samples, self.rate_hz, rate_hz), rate_hz)

    def blocks(self, rate_hz: float | None = None) -> Iterator[np.ndarray]:
        """The samples in order, some seconds at a time, and resampled to `rate_hz` if that is given."""
        starts = range(0, len(self.samples), _BLOCK)
        blocks = (np.asarray(self.samples[start : start + _BLOCK]) for start in starts)
        if rate_hz is None or rate_hz == self.rate_hz:
            return blocks
        return _resampled(blocks, self.rate_hz, rate_hz)

    def loaded(self) -> Audio:
        """The same sound with its samples in memory, if they were spooled to a temporary file."""
        return Audio(np.asarray(self.samples), self.rate_hz)

    def scaled(self, gain: float) -> Audio:
        """The same sound with every sample multiplied by `gain`."""
        if isinstance(self.samples, Spool):
            return spooled((block * float(gain) for block in self.blocks()), self.rate_hz)
        return Audio(self.samples * float(gain), self.rate_hz)

    def cut(self, start_s: float, duration_s: float) -> Audio:
        """`duration_s` of it from `start_s` on, with silence wherever that reaches past either end."""
        start, count = round(start_s * self.rate_hz), round(duration_s * self.rate_hz)
        inside = self.samples[max(start, 0) : max(start + count, 0)]
        before = min(max(-start, 0), count)
        return Audio(np.pad(inside, (before, count - before - len(inside))), self.rate_hz)


@dataclass(frozen=True, eq=False)
class Channel(Audio):
    """One channel of a file, which is one microphone of the device that recorded it. It is spooled."""

    number: int  # From 1, counted on through the file's tracks.
    codec: str
    bit_rate: int  # Of its whole track, in bit/s.
    damaged_s: tuple[float, ...]  # Where sound is missing, because a packet could not be decoded.


def spooled(blocks: Iterable[np.ndarray], rate_hz: int) -> Audio:
    """Audio of any length, kept in a temporary file. Read it with `cut`, `blocks` or `loaded`."""
    return Audio(cast(np.ndarray, Spool(blocks)), rate_hz)


def _resampled(blocks: Iterator[np.ndarray], from_hz: float, to_hz: float) -> Iterator[np.ndarray]:
    """The same sound at another rate, with no seam between the blocks."""
    first = next(blocks, None)
    if first is not None:
        stream = soxr.ResampleStream(from_hz, to_hz, 1, first.dtype)
        yield from map(stream.resample_chunk, chain([first], blocks))
        yield stream.resample_chunk(first[:0], last=True)


def read_channels(path: Path) -> list[Channel]:
    """Every channel of every audio track of a file."""
    channels: list[Channel] = []
    for track in audio_tracks(path):
        for audio in _read_track(track):
            details = track.codec, track.bit_rate, track.damaged_s
            channels.append(Channel(audio.samples, audio.rate_hz, len(channels) + 1, *details))
    if not channels:
        raise InputError(f"{path} holds no audio that can be decoded")
    return channels


def _read_track(track: Track) -> list[Audio]:
    """Its channels. Where the format changes midway, they have the highest rate and number that occur."""
    parts = []
    for (count, rate_hz), blocks in groupby(track.blocks(), lambda block: (block[0].shape[1], block[1])):
        spools = [Spool() for _ in range(count)]
        for samples, _ in blocks:
            for spool, column in zip(spools, samples.T, strict=True):
                spool.append(column)
        parts.append([Audio(cast(np.ndarray, spool), rate_hz) for spool in spools])
    if len(parts) < 2:
        return parts[0] if parts else []
    top_hz = max(part[0].rate_hz for part in parts)
    return [
        spooled((block for part in parts for block in part[index % len(part)].blocks(top_hz)), top_hz)
        for index in range(max(map(len, parts)))
    ]


def read_spooled(path: Path) -> Audio:
    """A file's loudest channel, spooled. Two microphones are never averaged: their sum is a comb filter."""
    channels = read_channels(path)
    loudest = max(channels, key=lambda channel: channel.rms) if len(channels) > 1 else channels[0]
    if loudest.damaged_s:
        raise InputError(f"{path} is damaged: its sound at {loudest.damaged_s[0]:.1f} s cannot be decoded")
    return loudest


def read_audio(path: Path | str) -> Audio:
    """The loudest channel of the audio file at `path`, in any format that FFmpeg reads."""
    return read_spooled(Path(path)).loaded()


def write_wav(path: Path, *channels: Audio, subtype: str = "FLOAT") -> None:
    first = channels[0]
    # A WAV file ends at 4 GB. RF64 is the same format with longer size fields.
    kind = "RF64" if 4 * len(channels) * len(first.samples) > MAX_FILE_BYTES else "WAV"
    try:
        with (
            path.open("wb") as file,
            soundfile.SoundFile(
                file.fileno(), "w", first.rate_hz, len(channels), subtype, format=kind, closefd=False
            ) as wav,
        ):
            for blocks in zip(*(channel.blocks() for channel in channels), strict=True):
                wav.write(np.column_stack(blocks))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path} cannot be written: is the disk full?") from error
