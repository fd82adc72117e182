"""Scoring a run's speech takes."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import cloudpickle
import pandas as pd

from micbench.runs.records import Clip
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.speech.scoring.store import stored_results
from micbench.speech.scoring.take_scores import (
    Treatment,
    channel_number,
    reference_names,
    signal_scores,
    transcripts,
)
from micbench.speech.scoring.words import count_words, normalise
from micbench.speech.scoring.workers import each_batch, each_take

POOL_PAYS_FROM_S = 600  # Of audio. Less is scored before the workers have started.
COLUMNS = (
    *("take", "label", "distance_m", "phone", "reference", "status", "channel"),
    *("sdr_db", "sonr_db", "stoi", "cosine_distance", "level_dbfs"),
)
WORD_COLUMNS = ("transcript", "transcript_channel", "words", "errors", "hits")


def score_takes(
    takes: Iterable[Take], *, recogniser: str | None = None, treat: Treatment | None = None
) -> pd.DataFrame:
    """A table of scores, with a row for each take, phone and reference, and the take's tags as columns.

    An invalid clip has only its status. Of a phone's microphones, the one that hears the reference best
    counts, and the column `channel` names it.
    `recogniser` adds the transcript and word counts for each reference NAME whose words are in the tag
    `NAME_text`. `treat(heard, take)` changes each aligned recording first, as an attacker or a key's holder
    would. It is a module's function, or a `functools.partial` of one.
    """
    takes = [take for take in takes if reference_names(take)]
    treatment = _identity(treat)

    def score(missing: list[Take]) -> Iterable[tuple[Take, Any]]:
        audio_s = sum(len(take.valid_phones) * take.entry.attempts[0].body_s for take in missing)
        return each_take(partial(signal_scores, treat), missing, use_cores=audio_s >= POOL_PAYS_FROM_S)

    scores, texts = _stored(["scores", treatment], takes, score), {}
    if recogniser:
        spoken = [take for take in takes if any(_said(take, name) for name in reference_names(take))]
        transcribe = partial(each_batch, partial(transcripts, recogniser, treat))
        texts = _stored(["words", treatment], spoken, transcribe, recogniser)
    rows = []
    for take in takes:
        about = {**take.tags, "take": take.number, "label": take.label}
        about["distance_m"] = take.placement.distance_m
        for phone, clip in take.clips.items():
            for name in reference_names(take):
                row = about | {"phone": phone, "reference": name}
                row |= scores[take][phone][name] if clip.status == Status.OK else {"status": clip.status}
                if row["status"] == Status.OK and take in texts and (said := _said(take, name)):
                    row |= _best_words(said, texts[take][phone], clip)
                rows.append(row)
    tags = [name for take in takes for name in take.tags]
    columns = dict.fromkeys([*COLUMNS, *(WORD_COLUMNS if recogniser else ()), *tags])
    return pd.DataFrame(rows, columns=list(columns))


def score_words(takes: Iterable[Take], recognisers: Sequence[str]) -> pd.DataFrame:
    """The target's rows of `score_takes`, once for each of `recognisers`, or once if there is none."""
    takes = list(takes)
    parts = [score_takes(takes, recogniser=name).assign(recogniser=name) for name in recognisers or [""]]
    return pd.concat(parts, ignore_index=True).query("reference == 'target'")


def _best_words(said: str, transcripts_by_channel: Sequence[str], clip: Clip) -> dict[str, Any]:
    """The word columns of the channel that gave away the most words."""
    rows: list[dict[str, Any]] = [
        {
            "transcript": text,
            "transcript_channel": channel_number(clip, index),
            **asdict(count_words(said, text)),
        }
        for index, text in enumerate(transcripts_by_channel)
    ]
    return max(rows, key=lambda row: (row["hits"], -row["errors"]))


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


def _stored(purpose: list, takes: list[Take], compute: Callable, recogniser: str = "") -> dict[Take, Any]:
    """The result for each take that has a valid clip, from the store of the take's own run."""
    results: dict[Take, Any] = {}
    for folder in dict.fromkeys(take.folder for take in takes):
        inputs = {
            take: [purpose, take.entry.request, take.entry.sounds, _clip_identities(take)]
            for take in takes
            if take.folder == folder and take.valid_phones
        }
        results |= stored_results(folder, inputs, compute, recogniser)
    return results


def _clip_identities(take: Take) -> dict[str, list]:
    return {
        phone: [take.clips[phone].checksum, str(take.clips[phone].alignment)] for phone in take.valid_phones
    }
