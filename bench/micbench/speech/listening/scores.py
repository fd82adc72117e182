"""Listeners' answers as rows, and each condition's figures."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from micbench.analysis.intervals import interval_columns
from micbench.speech.listening.answers import Sheet
from micbench.speech.listening.design import Key, sentence_of
from micbench.speech.scoring.words import count_words

MIN_FOR_INTERVAL = 5  # Listeners, and sentences.
_RESAMPLES = 2000
# Each figure's numerator, denominator and scale.
FIGURES = {
    "recovered_percent": ("hits", "words", 100),
    "wer_percent": ("errors", "words", 100),
    "rating": ("rating", "answers", 1),
}


def answer_rows(key: Key, sheets: Sequence[Sheet]) -> pd.DataFrame:
    """A row for each answer. A clip that was not reached has none, and so never counts as unintelligible."""
    rows = []
    for sheet in sheets:
        for position, answer in enumerate(sheet.answers, 1):
            clip = key.clips[answer.clip]
            rows.append(
                dict(zip(key.factors, clip.condition, strict=True))
                | {"listener": sheet.listener, "position": position, "take": clip.take, "phone": clip.phone}
                | {"reference": clip.text, **answer.model_dump()}
                | {"transcript": " ".join(answer.transcript.split())}
                | asdict(count_words(clip.text, answer.transcript))
            )
    return pd.DataFrame(rows)


def by_condition(key: Key, rows: pd.DataFrame) -> pd.DataFrame:
    """A condition that nobody has heard yet has a row too, without figures."""
    rows = rows.assign(answers=1, sentence=rows.reference.map(sentence_of))
    heard_in = [key.clips[clip].condition for clip in rows["clip"]]
    found = []
    for condition in dict.fromkeys(clip.condition for clip in key.clips.values()):
        group = rows[[each == condition for each in heard_in]]
        row: dict[str, object] = dict(zip(key.factors, condition, strict=True))
        row |= {"listeners": group.listener.nunique(), "sentences": group.sentence.nunique()}
        row |= {"answers": len(group), "words": group.words.sum()}
        weights = _resampled_weights(group)
        for name, (above, below, scale) in FIGURES.items():
            row[name] = scale * group[above].sum() / group[below].sum() if len(group) else np.nan
            ratios = scale * (weights @ group[above].to_numpy()) / (weights @ group[below].to_numpy())
            interval = np.quantile(ratios, [0.025, 0.975]) if len(weights) else (np.nan, np.nan)
            row |= zip(interval_columns(name), interval, strict=True)
        found.append(row)
    return pd.DataFrame(found)


def _resampled_weights(group: pd.DataFrame) -> np.ndarray:
    """How often each answer counts when listeners and sentences are both drawn again, since both vary."""
    rng, weights = np.random.default_rng(0), np.ones((_RESAMPLES, len(group)))
    for column in ("listener", "sentence"):
        codes, names = pd.factorize(group[column])
        if len(names) < MIN_FOR_INTERVAL:
            return weights[:0]
        weights *= rng.multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)[:, codes]
    return weights[weights.any(axis=1)]
