"""The score store of a run: each result is computed once, and again only when something behind it changes."""

import contextlib
import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from micbench.errors import InputError
from micbench.runs.run import SCORES
from micbench.runs.take import Take
from micbench.speech.recognisers import model_revision

PACKAGE = Path(__file__).parents[2]
SCORER_FILES = ("signals/*.py", "analysis/*.py", "speech/**/*.py", "speech/weights/*")


def stored_results(
    folder: Path,
    inputs: Mapping[Take, list],
    compute: Callable[[list[Take]], Iterable[tuple[Take, Any]]],
    recogniser: str = "",
) -> dict[Take, Any]:
    """A result for each take, known by its `inputs`. `compute` is called only for those that the store lacks.

    A result of `recogniser` is computed again when that model's weights change. It is kept when the model
    is not on this computer, so a colleague can analyse the run without it.
    """
    keys = {take: _digest([about, recogniser, scorer_digest()]) for take, about in inputs.items()}
    revision = model_revision(recogniser)
    with _opened(folder) as store:
        results = {
            key: text
            for key, made_by, text in store.execute("SELECT key, revision, json FROM results")
            if revision in (made_by, "")
        }
        missing = list({key: take for take, key in keys.items() if key not in results}.values())
        for take, result in compute(missing) if missing else ():
            revision = revision or model_revision(recogniser)  # It may have been fetched just now.
            results[keys[take]] = text = json.dumps(result)
            with store:
                store.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", (keys[take], revision, text))
    return {take: json.loads(results[key]) for take, key in keys.items()}


@cache
def scorer_digest() -> str:
    """Changes with the code that aligns, treats and scores speech, and with the weights that come with it."""
    digest = hashlib.sha256(version("micbench").encode())
    for path in sorted(path for pattern in SCORER_FILES for path in PACKAGE.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _digest(inputs: list) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(folder / SCORES, timeout=60)) as store:
            store.execute(
                "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, revision TEXT, json TEXT NOT NULL)"
            )
            yield store
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"cannot use {folder / SCORES}: {error}. If it is damaged, delete it and analyze again"
        ) from error
