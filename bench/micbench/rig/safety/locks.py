"""The folder in which all of this computer's accounts see which instruments are held, and ask a run to stop.

Any account can write there, so nothing in it is trusted: it holds no address, command or process number that
is ever acted on. The most that a file can do is to stop a run, or to keep one from starting.
"""

import contextlib
import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock, Timeout

FOLDER_VARIABLE = "MICBENCH_LOCK_DIR"
NAME_LENGTH = 16
MAX_HOLDER_BYTES = 400
WAIT_S = 1.5  # The last run's watchdog may still be finishing.


def lock_folder() -> Path:
    """Not the temporary folder, which on Windows and macOS is each account's own."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    shared = os.environ.get("PUBLIC", "C:/Users/Public") if sys.platform == "win32" else "/tmp"
    return Path(shared) / "micbench-locks"


def folder_problem(error: OSError) -> str:
    return (
        f"cannot use the lock folder {lock_folder()} ({error}). Make it a folder that every account can "
        f"write in, or set {FOLDER_VARIABLE} to one for all accounts"
    )


@dataclass(frozen=True)
class InstrumentLock:
    """Up to three files: the lock, a note of who holds it, and a request that its holder stop."""

    path: Path

    @classmethod
    def of(cls, instrument: str) -> Self:
        return cls(lock_folder() / hashlib.sha256(instrument.encode()).hexdigest()[:NAME_LENGTH])

    @property
    def _note(self) -> Path:
        return self.path.with_suffix(".holder")

    @property
    def _request(self) -> Path:
        return self.path.with_suffix(".stop")

    def acquire(self, holder: str) -> BaseFileLock:
        """It is held for as long as the result is kept. Raises Timeout if another process holds it."""
        with contextlib.suppress(FileExistsError):
            self.path.parent.mkdir(parents=True)
            self.path.parent.chmod(0o777)
        if self.path.parent.is_symlink():
            raise OSError("it is a symbolic link")
        lock = FileLock(self.path, mode=0o666)
        lock.acquire(timeout=WAIT_S)
        self._request.unlink(missing_ok=True)
        self._note.unlink(missing_ok=True)
        with self._note.open("x", encoding="utf-8") as note:  # "x" follows no link.
            note.write(holder)
        return lock

    @property
    def is_held(self) -> bool:
        if self.path.is_symlink() or not self.path.is_file():
            return False
        try:
            with FileLock(self.path, timeout=0, mode=0o666):
                return False
        except Timeout, PermissionError:
            return True

    @property
    def holder(self) -> str:
        """Who holds it, as one line that is safe to print."""
        flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)  # It may be a link or a pipe.
        text = ""
        with contextlib.suppress(OSError):
            note = os.open(self._note, os.O_RDONLY | flags)
            try:
                text = os.read(note, MAX_HOLDER_BYTES).decode(errors="replace")
            finally:
                os.close(note)
        return "".join(filter(str.isprintable, text)) or "another run"

    def ask_to_stop(self) -> None:
        with contextlib.suppress(FileExistsError):
            self._request.touch(exist_ok=False)

    @property
    def is_asked_to_stop(self) -> bool:
        return os.path.lexists(self._request)

    def confirm_stopped(self) -> None:
        """Removing the request is the answer to it."""
        with contextlib.suppress(OSError):
            self._request.unlink()


def held_locks() -> list[InstrumentLock]:
    locks = map(InstrumentLock, sorted(lock_folder().glob("[0-9a-f]" * NAME_LENGTH)))
    return [lock for lock in locks if lock.is_held]
