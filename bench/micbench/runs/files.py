"""A run's audio files: lossless, durable and checked."""

import io
import os
import re
import zlib
from pathlib import Path

import numpy as np
import soundfile

from micbench.errors import InputError
from micbench.signals.audio import Audio


def file_stem(name: str) -> str:
    """Users' text as part of a file name, on any system."""
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:40]


def write_durably(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folders(*folders: Path) -> None:
    """Make new names in these folders survive a power cut. Windows neither needs nor allows it."""
    for folder in folders if os.name == "posix" else ():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def checksum(audio: Audio) -> int:
    return zlib.crc32((audio.samples.astype("<f4") + 0).tobytes())  # Adding 0 turns -0 to 0.


def write_lossless(stem: Path, audio: Audio) -> Path:
    """FLAC where the samples are 16-bit; otherwise float WAV."""
    scaled = audio.samples * 32768
    whole = np.clip(scaled, -32768, 32767).astype(np.int16)
    samples, kind, subtype = (
        (whole, "flac", "PCM_16") if (whole == scaled).all() else (audio.samples, "wav", "FLOAT")
    )
    encoded = io.BytesIO()
    soundfile.write(encoded, samples, audio.rate_hz, subtype, format=kind)
    path = stem.with_name(f"{stem.name}.{kind}")
    write_durably(path, encoded.getvalue())
    return path


def read_lossless(path: Path, expected_checksum: int | None = None) -> Audio:
    try:
        audio = Audio(*soundfile.read(path, dtype="float32"))
    except soundfile.LibsndfileError as error:
        raise InputError(f"the run's file {path} is missing or damaged") from error
    if expected_checksum is not None and checksum(audio) != expected_checksum:
        raise InputError(f"the run's file {path} has changed since it was recorded")
    return audio
