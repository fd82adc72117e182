"""A listening test's tables."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from micbench.analysis.intervals import MIN_FOR_INTERVAL, interval_columns
from micbench.report.plots import heading
from micbench.report.report import Report
from micbench.speech.listening.answers import Sheet
from micbench.speech.listening.design import Key
from micbench.speech.listening.page import QUESTIONS
from micbench.speech.listening.scores import (
    FIGURES,
    answer_rows,
    by_condition,
)

_ANSWERS = "_answers"


class ListeningReport(Report):
    """Apart from the experiment's own report, so that neither's files replace the other's."""

    page_name = "listening.html"

    def faults(self) -> dict[str, str]:
        return {}  # No listener heard an invalid recording. The table's notes name those.

    def add_test(self, number: int, key: Key, sheets: Sequence[Sheet]) -> None:
        name = "listening" if number == 1 else f"listening_{number}"
        rows = answer_rows(key, sheets)
        summary = by_condition(key, rows)
        shown = summary[[*key.factors, "listeners", "sentences", "words"]].copy()
        for figure, (_, _, scale) in FIGURES.items():
            figures = summary[[figure, *interval_columns(figure)]].to_numpy()
            shown[figure] = [
                _with_interval(*figure_and_ends, digits=2 if scale == 1 else 0) for figure_and_ends in figures
            ]
        notes = _notes(key, sheets)
        if self.run.header.origin == "simulated":
            notes.insert(0, "The listeners heard simulated recordings, not those of real phones.")
        title = f"Listening test {number}"
        self.verdict(_verdict(title, key, summary, len(sheets)))
        self.table(name, summary, title=title, notes=notes, shown=shown.rename(columns=heading))
        columns = ["listener", *key.factors, "reference", "transcript", "words", "hits", "errors", "rating"]
        self.table(
            name + _ANSWERS, rows, title=f"{title}: answers", shown=rows[columns].rename(columns=heading)
        )

    def terminal(self) -> str:
        tables = (table.terminal() for name, table in self.tables.items() if not name.endswith(_ANSWERS))
        return "\n\n".join([self.outcome.terminal(), *tables, f"Report: {self.path}"])

    def write(self) -> None:
        self._write_files()  # The cost and the skipped carriers belong to the experiment's own report.


def _verdict(title: str, key: Key, summary: pd.DataFrame, listeners: int) -> str:
    """The conditions in which the fewest and the most words were recovered."""
    ranked = summary.dropna(subset="recovered_percent").sort_values("recovered_percent")
    shares = []
    for _, row in ranked.iloc[[0, -1]].iterrows():
        condition = ", ".join(f"{name} {row[name]}" for name in key.factors if row[name])
        shares.append(f"{row.recovered_percent:.0f} % ({condition})")
    heard_by = "1 listener" if listeners == 1 else f"{listeners} listeners"
    return f"{title}, with {heard_by}: words recovered were {' to '.join(dict.fromkeys(shares))}"


def _with_interval(value: float, low: float, high: float, *, digits: int) -> str:
    interval = "" if np.isnan(low) else f" [{low:.{digits}f}, {high:.{digits}f}]"
    return "" if np.isnan(value) else f"{value:.{digits}f}{interval}"


def _notes(key: Key, sheets: Sequence[Sheet]) -> list[str]:
    question = QUESTIONS[key.question]
    notes = [
        f"Listeners: {len(sheets)}. None heard a sentence twice. All clips had one loudness.",
        f"Mean rating, from 1 ({question.labels[0]}) to 5 ({question.labels[-1]}): {question.text}",
        "In brackets, 95 % bootstrap intervals over listeners and sentences, "
        f"given {MIN_FOR_INTERVAL} or more of each.",
    ]
    if unfinished := [
        f"listener {sheet.listener} ({len(sheet.answers)} of {total})"
        for sheet in sheets
        if len(sheet.answers) < (total := len(key.list_of(sheet.listener)))
    ]:
        notes.append(f"Unfinished, and counted only for the clips answered: {', '.join(unfinished)}.")
    heard = Counter((sheet.listener - 1) % len(key.lists) for sheet in sheets)
    if behind := [str(index + 1) for index in range(len(key.lists)) if heard[index] < max(heard.values())]:
        notes.append(
            "The lists are not balanced, so conditions differ in their sentences. Short of listeners: "
            f"list {', '.join(behind)}. Adding {len(key.lists)} to a listener's number gives the same list."
        )
    return [*notes, *key.notes]
