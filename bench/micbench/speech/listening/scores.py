"""Listeners' answers as rows, and each condition's figures."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from micbench.analysis.intervals import bootstrap_interval, interval_columns, ratio_of_sums
from micbench.speech.listening.answers import Sheet
from micbench.speech.listening.design import Key, sentence_of
from micbench.speech.scoring.words import count_words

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
    summaries = []
    for condition in dict.fromkeys(clip.condition for clip in key.clips.values()):
        group = rows[[heard == condition for heard in heard_in]]
        row: dict[str, object] = dict(zip(key.factors, condition, strict=True))
        row |= {"listeners": group.listener.nunique(), "sentences": group.sentence.nunique()}
        row |= {"answers": len(group), "words": group.words.sum()}
        for name, (above, below, scale) in FIGURES.items():
            row[name] = scale * group[above].sum() / group[below].sum() if len(group) else np.nan
            interval = bootstrap_interval(  # Listeners and sentences both vary, so both are drawn again.
                ratio_of_sums, scale * group[above], group[below], groups=[group.listener, group.sentence]
            )
            row |= zip(interval_columns(name), interval, strict=True)
        summaries.append(row)
    return pd.DataFrame(summaries)
