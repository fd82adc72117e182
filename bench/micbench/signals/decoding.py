"""Decoding an audio file, a block at a time, with FFmpeg."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from micbench.errors import InputError

if TYPE_CHECKING:
    import av

MAX_FILE_BYTES = 4_000_000_000
MAX_FILE_S = 4 * 3600
BLOCK_FRAMES = 1 << 16
# Recorders leave stray packets at a file's two ends. Nothing is missing there.
EDGE_S = 0.1


@dataclass
class Track:
    """One audio track of a file. The fields with defaults are filled in as it is decoded."""

    path: Path
    index: int
    codec: str
    duration_s: float = 0.0
    size_bytes: int = 0
    skipped_s: list[float] = field(default_factory=list)

    @property
    def bit_rate(self) -> int:
        return round(8 * self.size_bytes / self.duration_s)

    @property
    def damaged_s(self) -> tuple[float, ...]:
        """The times at which sound is missing, because a packet could not be decoded."""
        return tuple(time_s for time_s in self.skipped_s if EDGE_S < time_s < self.duration_s - EDGE_S)

    def blocks(self) -> Iterator[tuple[np.ndarray, int]]:
        """Samples (frames by channels) and their rate. The file may change both rate and channels midway."""
        for (_, _, rate_hz), frames in groupby(self._frames(), _frame_format):
            yield from ((block, rate_hz) for block in self._as_floats(frames))

    def _frames(self) -> Iterator[av.AudioFrame]:
        import av

        with _opened(self.path) as container:
            for packet in container.demux(container.streams.audio[self.index]):
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    self.skipped_s.append(self.duration_s)
                    continue
                self.size_bytes += packet.size
                for frame in frames:
                    self.duration_s += frame.samples / frame.sample_rate
                    yield frame
                _check_length(self.path, self.duration_s)

    def _as_floats(self, frames: Iterator[av.AudioFrame]) -> Iterator[np.ndarray]:
        import av

        to_float = av.AudioResampler(format="flt", frame_size=BLOCK_FRAMES)
        with _readable(self.path):
            for frame in chain(frames, [None]):
                for block in to_float.resample(frame):
                    samples = block.to_ndarray().reshape(block.samples, -1)
                    if not np.isfinite(samples).all():
                        raise InputError(f"{self.path} holds samples that are not numbers")
                    yield samples


def audio_tracks(path: Path) -> list[Track]:
    """The file's audio tracks that FFmpeg has a decoder for."""
    import av

    with _opened(path) as container:
        _check_length(path, (container.duration or 0) / av.time_base)
        return [
            Track(path, index, stream.codec_context.codec.canonical_name)
            for index, stream in enumerate(container.streams.audio)
            if stream.codec_context
        ]


def stated_duration_s(path: Path) -> float:
    """How long an audio file says that it is. Only its header is read."""
    import av

    with _opened(path) as container:
        if not any(
            stream.codec_context and stream.codec_context.sample_rate for stream in container.streams.audio
        ):
            raise InputError(f"{path} holds no audio that can be decoded")
        return (container.duration or 0) / av.time_base


def _frame_format(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def _check_length(path: Path, duration_s: float) -> None:
    if duration_s > MAX_FILE_S:
        raise InputError(f"{path} is longer than the limit of {MAX_FILE_S / 3600:g} hours")


@contextlib.contextmanager
def _readable(path: Path) -> Iterator[None]:
    import av

    try:
        yield
    except (OSError, av.FFmpegError) as error:
        raise InputError(f"{path} cannot be read as audio: {error.strerror}") from error


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[av.container.InputContainer]:
    import av

    with _readable(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")
        # A file object, so that FFmpeg never takes a name for a URL.
        with path.open("rb") as file, av.open(file, "r") as container:
            yield container
