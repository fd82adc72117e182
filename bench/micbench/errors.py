"""Failures that are the user's to fix. The command line prints them without a traceback."""

import os
import shlex
from pathlib import Path


def quoted(path: Path | str) -> str:
    """A path as it must be typed in a command that a message suggests."""
    text = str(path)
    return shlex.quote(text) if os.name == "posix" else f'"{text}"'


class MicbenchError(Exception):
    """A failure with a message for the user, and an exit status."""

    exit_status = 1


class InputError(MicbenchError, ValueError):
    """A bad option, file or bench description."""

    exit_status = 2


class DamagedFileError(InputError):
    """An audio file of a run is missing, or is not as it was stored."""


class HardwareError(MicbenchError):
    """A part of the bench failed, and retrying did not help."""

    exit_status = 3


class MissingExtraError(InputError):
    """An optional part of micbench is not installed."""

    def __init__(self, extra: str, purpose: str) -> None:
        super().__init__(
            f'{purpose} needs the {extra} extra. In the micbench checkout, run: pip install ".[{extra}]"'
        )
