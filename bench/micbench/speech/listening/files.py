"""A run's listening tests on disk: `listening/N/key.json`, and beside it each accepted answers file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from micbench.errors import InputError
from micbench.runs.files import sync_folders, write_whole
from micbench.runs.run import Run
from micbench.speech.listening.answers import Sheet, check_against, conflict, parse_sheet
from micbench.speech.listening.design import Key

MAX_ANSWERS_MB = 5
_KEY = TypeAdapter(Key)


@dataclass(frozen=True)
class StoredTest:
    folder: Path
    key: Key

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @property
    def key_path(self) -> Path:
        return self.folder / "key.json"

    @property
    def answer_paths(self) -> list[Path]:
        return sorted(self.folder.glob("listener-*.json"))

    def store(self, sheet: Sheet) -> None:
        """A longer sheet of one listener goes beside the shorter. The same one again changes nothing."""
        path = self.folder / f"listener-{sheet.listener:04}-{len(sheet.answers):03}.json"
        if not path.exists():
            write_whole(path, sheet.model_dump_json(indent=1).encode())


def store_key(run: Run, key: Key) -> StoredTest:
    number = 1 + max((int(folder.name) for folder in _folders(run)), default=0)
    test = StoredTest(run.folder / "listening" / str(number), key)
    write_whole(test.key_path, _KEY.dump_json(key, indent=1))
    sync_folders(test.folder.parent, run.folder)
    return test


def stored_tests(run: Run) -> dict[str, StoredTest]:
    """By the id that their answers carry."""
    tests = {}
    for folder in _folders(run):
        for path in folder.glob("key.json"):
            try:
                key = _KEY.validate_json(path.read_bytes())
            except (OSError, ValidationError) as error:
                raise InputError(f"the key {path} is damaged or cannot be read") from error
            tests[key.test] = StoredTest(folder, key)
    if not tests:
        raise InputError(f"no listening test was exported from {run.folder}. Is this the right run?")
    return tests


def read_sheets(tests: dict[str, StoredTest], paths: Sequence[Path]) -> list[Sheet]:
    """The stored sheets and these. If any file is refused all are, so that their order decides nothing."""
    sheets: list[tuple[str, Sheet]] = []
    problems = []
    for path in [*(path for test in tests.values() for path in test.answer_paths), *paths]:
        try:
            sheet = _read_sheet(path)
            if sheet.test not in tests:
                raise InputError("it answers a test of another run, or one whose key was deleted")
            check_against(tests[sheet.test].key, sheet)
            if reason := conflict(sheet, sheets):
                raise InputError(reason)
            sheets.append((str(path), sheet))
        except InputError as error:
            problems.append(f"  {path}: {error}.")
    if problems:
        raise InputError("\n".join(["nothing was stored or scored, because of these files:", *problems]))
    return [sheet for _, sheet in sheets]


def _read_sheet(path: Path) -> Sheet:
    try:
        if path.stat().st_size > MAX_ANSWERS_MB * 1e6:
            raise InputError(f"it is not an answers file: it is over the limit of {MAX_ANSWERS_MB} MB")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from error
    if data.lower().startswith(b"<!doctype html"):
        raise InputError('it is a web page, which holds no answers. They come from its "Save answers" button')
    return parse_sheet(data)


def _folders(run: Run) -> list[Path]:
    folders = (path for path in run.folder.glob("listening/*") if path.name.isdecimal())
    return sorted(folders, key=lambda folder: int(folder.name))
