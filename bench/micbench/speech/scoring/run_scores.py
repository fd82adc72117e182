"""Scoring a run's speech takes. Each score is stored as it arrives, and never computed again."""

import contextlib
import hashlib
import inspect
import json
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from micbench.errors import InputError
from micbench.runs.records import OK
from micbench.runs.run import SCORES
from micbench.runs.take import Take
from micbench.speech.scoring.take_scores import Treatment, reference_names, signal_scores, transcripts
from micbench.speech.scoring.words import count_words, normalise
from micbench.speech.scoring.workers import Work, each_take

POOL_PAYS_FROM_S = 600  # Of audio. Less is scored before the workers have started.
COLUMNS = (
    *("take", "label", "distance_m", "phone", "reference", "status"),
    *("sdr_db", "sonr_db", "stoi", "cosine_distance", "level_dbfs"),
)
WORD_COLUMNS = ("transcript", "words", "errors", "hits")


def score_takes(
    takes: Iterable[Take], *, recogniser: str | None = None, treat: Treatment | None = None
) -> pd.DataFrame:
    """A row for each take, phone and reference, with the take's tags. An invalid clip has only its status.

    `recogniser` adds WORD_COLUMNS for each reference NAME whose words are in the tag `NAME_text`.
    `treat(heard, take)` changes each aligned recording first, as an attacker or a key's holder would.
    It is a module's function, or a `functools.partial` of one.
    """
    takes = [take for take in takes if reference_names(take)]
    treatment = _identity(treat)
    scores = _stored(partial(signal_scores, treat), ["scores", treatment], takes, use_cores=True)
    texts = {}
    if recogniser:  # It spreads over the cores by itself, and is too large to load on each.
        spoken = [take for take in takes if any(_said(take, name) for name in reference_names(take))]
        purpose = ["words", model_identity(recogniser), treatment]
        texts = _stored(partial(transcripts, recogniser, treat), purpose, spoken, use_cores=False)
    rows = []
    for take in takes:
        about = {**take.tags, "take": take.number, "label": take.label}
        about["distance_m"] = take.placement.distance_m
        for phone, clip in take.clips.items():
            for name in reference_names(take):
                row = about | {"phone": phone, "reference": name}
                row |= scores[take, phone][name] if clip.status == OK else {"status": clip.status}
                if row["status"] == OK and (take, phone) in texts and (said := _said(take, name)):
                    row |= {"transcript": texts[take, phone], **asdict(count_words(said, texts[take, phone]))}
                rows.append(row)
    tags = [name for take in takes for name in take.tags]
    columns = dict.fromkeys([*COLUMNS, *(WORD_COLUMNS if recogniser else ()), *tags])
    return pd.DataFrame(rows, columns=list(columns))


def score_words(takes: Iterable[Take], recognisers: Sequence[str]) -> pd.DataFrame:
    """The target's rows of `score_takes`, once for each recogniser, or once if there is none."""
    takes = list(takes)
    parts = [score_takes(takes, recogniser=name).assign(recogniser=name) for name in recognisers or [""]]
    return pd.concat(parts, ignore_index=True).query("reference == 'target'")


def stored_results(
    folder: Path, inputs: Mapping[Take, list], compute: Callable[[list[Take]], Iterable[tuple[Take, Any]]]
) -> dict[Take, Any]:
    """A result for each take, known by its inputs. `compute` is called only if the store lacks some."""
    release = version("micbench")
    keys = {take: _digest([each, release]) for take, each in inputs.items()}
    with _store(folder) as store:
        known = dict(store.execute("SELECT key, json FROM scores"))
        if missing := list({key: take for take, key in keys.items() if key not in known}.values()):
            for take, result in compute(missing):
                known[keys[take]] = json.dumps(result)
                with store:
                    store.execute(
                        "INSERT OR REPLACE INTO scores VALUES (?, ?)", (keys[take], known[keys[take]])
                    )
    return {take: json.loads(known[key]) for take, key in keys.items()}


def _said(take: Take, reference: str) -> str:
    text = take.tags.get(f"{reference}_text") or ""
    return text if normalise(text) else ""


def _identity(treat: Treatment | None) -> str:
    """Changes when the treatment's arguments or its module's source do."""
    if treat is None:
        return ""
    function: Any = getattr(treat, "func", treat)
    module = sys.modules[function.__module__]
    if not function.__module__.startswith(("micbench.", "micbench_experiments.")):
        cloudpickle.register_pickle_by_value(module)  # Workers cannot import a lab's own script.
    arguments = cloudpickle.dumps((getattr(treat, "args", ()), getattr(treat, "keywords", {})))
    source = function.__qualname__ + inspect.getsource(module if hasattr(module, "__file__") else function)
    return hashlib.sha256(source.encode() + arguments).hexdigest()


def model_identity(recogniser: str) -> list:
    """A folder's model may be trained again under the same name."""
    return [recogniser, *sorted(path.stat().st_mtime_ns for path in Path(recogniser).glob("*"))]


def _stored(work: Work, purpose: list, takes: list[Take], *, use_cores: bool) -> dict[tuple[Take, str], Any]:
    """The result of `work` for each valid clip: from the run's store, or else computed and put there."""
    results: dict[tuple[Take, str], Any] = {}
    purpose = [*purpose, version("micbench")]
    for folder in dict.fromkeys(take.folder for take in takes):
        with _store(folder) as store:
            known = dict(store.execute("SELECT key, json FROM scores"))
            wanted: dict[Take, Take] = {}  # Each take cut down to its unscored clips, and the whole one.
            for take in (each for each in takes if each.folder == folder):
                missing = {}
                for phone in take.valid_phones:
                    if text := known.get(_key(purpose, take, phone)):
                        results[take, phone] = json.loads(text)
                    else:
                        missing[phone] = take.clips[phone]
                if missing:
                    wanted[replace(take, entry=replace(take.entry, clips=missing))] = take
            audio_s = sum(len(take.clips) * take.entry.attempts[0].body_s for take in wanted)
            pays = use_cores and audio_s >= POOL_PAYS_FROM_S
            for part, by_phone in each_take(work, list(wanted), use_cores=pays):
                results |= {(wanted[part], phone): result for phone, result in by_phone.items()}
                with store:
                    store.executemany(
                        "INSERT OR REPLACE INTO scores VALUES (?, ?)",
                        [(_key(purpose, part, phone), json.dumps(each)) for phone, each in by_phone.items()],
                    )
    return results


def _key(purpose: list, take: Take, phone: str) -> str:
    clip = take.clips[phone]
    return _digest([purpose, take.entry.request, take.entry.sounds, clip.checksum, str(clip.alignment)])


def _digest(inputs: list) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]


@contextlib.contextmanager
def _store(folder: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(folder / SCORES, timeout=60)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS scores (key TEXT PRIMARY KEY, json TEXT NOT NULL)")
            yield store
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"cannot use {folder / SCORES}: {error}. If it is damaged, delete it and analyze again"
        ) from error
