"""A run's folder and its SQLite journal."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Self

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from micbench.errors import DamagedFileError, HardwareError, InputError, quoted
from micbench.runs.files import checksum, file_stem, read_lossless, sound_digest, sync_folders, write_lossless
from micbench.runs.records import Answer, Clip, Conditions, Entry, Header, Phone, Reading, TakeEntry
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.audio import Audio

FORMAT_VERSION = 2
JOURNAL = "journal.sqlite"
SCORES = "scores.sqlite"
_UNBORN_JOURNAL = "journal.new"
_HEADER = TypeAdapter(Header)
_ENTRIES = {"take": TakeEntry, "reading": Reading, "answer": Answer}
_ADAPTERS: dict[str, TypeAdapter] = {kind: TypeAdapter(record) for kind, record in _ENTRIES.items()}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def check_unused(folder: Path) -> None:
    """Refuse a place for a new run that holds anything already."""
    if (folder / JOURNAL).exists():
        raise InputError(
            f"{folder} already holds a run. Choose another --out, or: micbench resume {quoted(folder)}"
        )
    if folder.is_file() or any(not path.name.startswith(_UNBORN_JOURNAL) for path in folder.glob("*")):
        raise InputError(f"{folder} is not an empty folder. Choose another --out")


class Run:
    """A folder of takes and their journal. `Run(folder)` opens one; it needs no closing.

    `header` holds what is recorded once, such as `experiment`, `seed`, `origin`, `label` and `note`.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self._damaged: dict[str, str] = {}
        if not (self.folder / JOURNAL).is_file():
            raise InputError(f"{self.folder} holds no run: it has no {JOURNAL}")
        with self._journal() as journal:
            (self._format_version,) = journal.execute("PRAGMA user_version").fetchone()
            if self._format_version > FORMAT_VERSION:
                raise InputError(
                    f"{self.folder} has run format {self._format_version}, which needs a newer micbench"
                )
            self.header: Header = _HEADER.validate_json(
                journal.execute("SELECT json FROM header").fetchone()[0]
            )

    @classmethod
    def create(cls, folder: Path, header: Header) -> Self:
        """Begin a run in a new or empty folder."""
        check_unused(folder)
        packages = ("micbench", "numpy", "scipy", "pyvisa", "pyvisa-py", "adb-shell", "sounddevice")
        header = replace(header, started=now(), versions={name: version(name) for name in packages})
        unborn = folder / _UNBORN_JOURNAL
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for leftover in folder.iterdir():
                leftover.unlink()
            with contextlib.closing(sqlite3.connect(unborn)) as journal, journal:
                journal.executescript(f"""
                    PRAGMA user_version = {FORMAT_VERSION};
                    CREATE TABLE header (json TEXT NOT NULL);
                    CREATE TABLE entries (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, json TEXT NOT NULL);
                """)
                journal.execute("INSERT INTO header VALUES (?)", (_HEADER.dump_json(header).decode(),))
            unborn.rename(folder / JOURNAL)  # A journal exists whole or not at all.
            sync_folders(folder)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot make a run in {folder}: {error}") from error
        return cls(folder)

    @property
    def options(self) -> SimpleNamespace:
        """The experiment's options as attributes, with JSON values."""
        return SimpleNamespace(**self.header.options)

    @property
    def phones(self) -> tuple[Phone, ...]:
        """The phones, each with its `name`, `kind`, `brand`, `model` and `os_build`."""
        return self.header.phones

    @property
    def conditions(self) -> Conditions:
        """What was known of the bench: the drive, the amplifier, the air and the emitter."""
        return self.header.conditions

    @property
    def drive_vpp(self) -> float:
        """The option `drive_vpp` if the run has it, and otherwise the bench file's usual drive."""
        return self.header.options.get("drive_vpp") or self.conditions.drive_vpp

    @property
    def is_partial(self) -> bool:
        """Whether the run stopped before its end."""
        return not self.header.finished

    @property
    def is_from_another_release(self) -> bool:
        """Whether another release of micbench began the run."""
        return (self._format_version, self.header.versions.get("micbench")) != (
            FORMAT_VERSION,
            version("micbench"),
        )

    @property
    def entries(self) -> list[Entry]:
        """The takes' entries, the readings and the answers, in the script's order."""
        return self._select(*_ENTRIES)

    @property
    def takes(self) -> list[Take]:
        """The takes, in order."""
        return [self.take(entry) for entry in self._select("take")]

    @property
    def readings(self) -> list[Reading]:
        """The meter's readings, in order. Those labelled "pilot" are the rig's own."""
        return self._select("reading")

    @property
    def answers(self) -> list[Answer]:
        """What `rig.ask` was told, in order. Each has its `prompt` and `answer`."""
        return self._select("answer")

    @property
    def set_aside(self) -> list[Entry]:
        """Entries that an experiment no longer asked for when it was resumed. They are in no result."""
        return self._select(*_ENTRIES, set_aside=True)

    def take(self, entry: TakeEntry) -> Take:
        """The take of one of the `entries`."""
        return Take(self.folder, self.header, entry)

    @property
    def damage(self) -> list[str]:
        """What `check_audio` found wrong."""
        return list(self._damaged.values())

    def check_audio(self, read: bool = True) -> None:
        """Find recordings that are missing or, if they are `read`, changed. Their clips become invalid."""
        for clip in (clip for take in self.takes for clip in take.clips.values() if clip.file):
            try:
                if read or not (self.folder / clip.file).is_file():
                    read_lossless(self.folder / clip.file, clip.checksum)
            except DamagedFileError as error:
                self._damaged[clip.file] = str(error)

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keep a second process from adding to this run."""
        lock = FileLock(self.folder / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"another process is working on {self.folder}") from None
        except OSError as error:
            raise InputError(
                f"cannot write to {self.folder}: {error.strerror}. Copy the run to a folder of your own"
            ) from error
        try:
            yield
        finally:
            lock.release()

    def store_clip(self, take_number: int, phone: str, clip: Clip, *channels: Audio) -> Clip:
        """Write a phone's audio, and return the clip with its file."""
        position = [known.name for known in self.phones].index(phone) + 1
        stem = self.folder / "takes" / f"{take_number:05}" / f"{position:02}-{file_stem(phone)}"
        with self._writing():
            path = write_lossless(stem, *channels)
            sync_folders(path.parent)
        return replace(clip, file=path.relative_to(self.folder).as_posix(), checksum=checksum(*channels))

    def store_sounds(self, sounds: Mapping[str, Audio]) -> dict[str, str]:
        """Each is named by its content, so one that many takes play is stored once."""
        files, folder = {}, self.folder / "sounds"
        with self._writing():
            for name, audio in sounds.items():
                digest = sound_digest(audio)
                path = next(folder.glob(f"{digest}.*"), None)
                if path is None:
                    written = write_lossless(folder / "new", audio)
                    path = written.rename(written.with_stem(digest))
                    sync_folders(folder)
                files[name] = path.relative_to(self.folder).as_posix()
        return files

    def store(self, entry: Entry) -> None:
        """On return the entry, and the files stored for it, survive a crash."""
        kind = next(kind for kind, record in _ENTRIES.items() if isinstance(entry, record))
        row = (entry.number, kind, _ADAPTERS[kind].dump_json(entry).decode())
        with self._writing() as journal:
            sync_folders(*filter(Path.is_dir, (self.folder / "takes", self.folder)))
            journal.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", row)

    def amend(self, header: Header) -> None:
        """Replace the header."""
        with self._writing() as journal:
            journal.execute("UPDATE header SET json = ?", (_HEADER.dump_json(header).decode(),))
        self.header = header

    def finish(self) -> None:
        """Mark the run as whole."""
        self.amend(replace(self.header, finished=now()))

    def _select(self, *kinds: str, set_aside: bool = False) -> list:
        with self._journal() as journal:
            query = f"SELECT kind, json FROM entries WHERE kind IN ({','.join('?' * len(kinds))})"
            entries = [_ADAPTERS[kind].validate_json(text) for kind, text in journal.execute(query, kinds)]
        wanted = (self._with_damage(entry) for entry in entries if entry.is_set_aside == set_aside)
        return sorted(wanted, key=lambda entry: entry.position or entry.number)

    def _with_damage(self, entry: Entry) -> Entry:
        if not self._damaged or not isinstance(entry, TakeEntry):
            return entry
        damaged = {
            phone: replace(clip, status=Status.FILE_DAMAGED, detail=self._damaged[clip.file])
            for phone, clip in entry.clips.items()
            if clip.file in self._damaged
        }
        return replace(entry, clips=entry.clips | damaged)

    @contextlib.contextmanager
    def _journal(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self.folder / JOURNAL)) as journal, journal:
                yield journal
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot use {self.folder / JOURNAL}: {error}") from error

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._journal() as journal:
                yield journal
        except (OSError, InputError) as error:
            raise HardwareError(
                f"cannot write to {self.folder}: {error.__cause__ or error}. Earlier takes are safe. "
                "If the disk is full, make room, then resume the run"
            ) from error
