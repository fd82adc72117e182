"""A run's audio files: lossless, durable and checked."""

import hashlib
import io
import os
import re
import zlib
from pathlib import Path

import numpy as np
import soundfile

from micbench.errors import DamagedFileError, InputError
from micbench.signals.audio import Audio

MAX_FLAC_CHANNELS = 8


def file_stem(name: str) -> str:
    """Users' text as part of a file name, on any system."""
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:40]


def write_durably(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_whole(path: Path, data: bytes) -> None:
    """Write or replace a file, so that a crash leaves either all of it or what was there before."""
    unborn = path.with_suffix(".new")
    try:
        write_durably(unborn, data)
        unborn.replace(path)
        sync_folders(path.parent)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def sync_folders(*folders: Path) -> None:
    """Make new names in these folders survive a power cut. Windows neither needs nor allows it."""
    for folder in folders if os.name == "posix" else ():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def checksum(*channels: Audio) -> int:
    samples = np.concatenate([channel.samples for channel in channels])
    return zlib.crc32((samples.astype("<f4") + 0).tobytes())  # Adding 0 turns -0 to 0.


def sound_digest(audio: Audio) -> str:
    """A name for the audio that follows from its content."""
    content = audio.samples.astype("<f4").tobytes() + str(audio.rate_hz).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def write_lossless(stem: Path, *channels: Audio) -> Path:
    """FLAC where the samples are 16-bit; otherwise float WAV."""
    samples = np.column_stack([channel.samples for channel in channels])
    whole = np.clip(samples * 32768, -32768, 32767).astype(np.int16)
    kind, subtype = "wav", "FLOAT"
    if len(channels) <= MAX_FLAC_CHANNELS and (whole == samples * 32768).all():
        samples, kind, subtype = whole, "flac", "PCM_16"
    encoded = io.BytesIO()
    soundfile.write(encoded, samples, channels[0].rate_hz, subtype, format=kind)
    path = stem.with_name(f"{stem.name}.{kind}")
    write_durably(path, encoded.getvalue())
    return path


def read_lossless(path: Path, expected_checksum: int | None = None) -> list[Audio]:
    """The file's channels."""
    try:
        samples, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise DamagedFileError(f"the run's file {path} is missing or damaged") from error
    channels = [Audio(np.ascontiguousarray(channel), rate_hz) for channel in samples.T]
    if expected_checksum is not None and checksum(*channels) != expected_checksum:
        raise DamagedFileError(f"the run's file {path} has changed since it was recorded")
    return channels
