"""The report as a web page."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from micbench.report.facts import invalid_clips, phone_facts, run_facts, runs_table
from micbench.report.plots import Plot, heading
from micbench.report.recordings import Recordings, relative_url
from micbench.report.tables import Link, Table
from micbench.runs.status import Status

if TYPE_CHECKING:
    from jinja2 import Template

    from micbench.report.report import Report

FOLDED_ROWS = 500  # A longer table starts folded, so that the page opens quickly.
LONG_WORD = 18  # A longer word may be broken anywhere.
_BUTTON_LETTERS = 9
_WRAPPED_LETTERS = 12  # Text is not wrapped to lines shorter than this.


@dataclass(frozen=True)
class Cell:
    text: str
    url: str = ""
    colour: str = ""
    is_problem: bool = False

    @property
    def has_long_word(self) -> bool:
        return len(self.text) > LONG_WORD and max(map(len, self.text.split())) > LONG_WORD


class Page:
    """A report's page. With `reload_s` it reloads itself that often, and has no files beside it."""

    def __init__(self, report: Report, reload_s: float = 0) -> None:
        self._report, self._reload_s = report, reload_s
        self.recordings = Recordings(report.sources, report.path)

    def html(self, table_stems: Mapping[str, str], plot_stems: Mapping[str, str]) -> str:
        """The stems name the files that tables and plots link to."""
        report, sources = self._report, self._report.sources
        tables = {name: table for name, table in report.tables.items() if table is not report.cost}
        results = [self._table(table, table_stems.get(name)) for name, table in tables.items()]
        plots = [self._plot(plot, plot_stems.get(name)) for name, plot in report.plots.items()]
        details = [self._table(runs_table(sources), has_recordings=False)] if len(sources.runs) > 1 else []
        if report.is_of_one_run and (invalid := invalid_clips(sources.takes(report.run))):
            details.append(self._table(invalid))
        if report.cost:
            details.append(self._table(report.cost, has_recordings=False))
        verdict = report.outcome
        return _template().render(
            title=sources.marked(report.title),
            header=report.run.header if report.is_of_one_run else None,
            description=report.description.split("\n\n")[0],
            verdict=verdict,
            origins=sources.origins,
            is_partial=sources.is_partial,
            reload_s=self._reload_s,
            takes=len(sources.takes(report.run)) if self._reload_s else None,
            now=datetime.now(),
            results=results,
            notes=[note for note in report.notes if note not in verdict.problems],
            plots=plots,
            details=details,
            widths=sorted({table["width"] for table in (*results, *details)}),
            facts=run_facts(report.run) if len(sources.runs) == 1 else [],
            phones=[(phone.name, report.colour(phone.name), phone_facts(phone)) for phone in report.phones],
            script_folder=self.recordings.script_folder,
        )

    def _table(self, table: Table, stem: str | None = None, *, has_recordings: bool = True) -> dict[str, Any]:
        headings, *texts = table.cells
        rows = []
        for row, values, row_texts in zip(
            _rows_behind(table), table.shown.itertuples(index=False), texts, strict=True
        ):
            cells = [self._cell(value, text, row) for value, text in zip(values, row_texts, strict=True)]
            rows.append((cells, self._link(row) if has_recordings else None))
        has_links = any(link is not None for _, link in rows)
        letters = [_column_letters(*column) for column in zip(headings, *texts, strict=True)]
        letters += [_BUTTON_LETTERS] * has_links
        return {
            "title": table.title,
            "notes": table.notes,
            "stem": stem,
            "headings": headings,
            "rows": rows,
            "has_links": has_links,
            "is_folded": len(rows) > FOLDED_ROWS,
            "width": -(-sum(letters) // 5) * 5,  # With less room than this, each row becomes a card.
            "card_letters": max(letters[1:], default=1),
        }

    def _cell(self, value: object, text: str, row: Mapping[Any, Any]) -> Cell:
        style = self._report.sources.styles.get(text)
        return Cell(
            text,
            url=relative_url(Path(value.path), self._report.folder) if isinstance(value, Link) else "",
            colour=style.colour if style and text == str(row.get("phone", text)) else "",
            is_problem=text == "fail" or (text != Status.OK and text == str(row.get("status"))),
        )

    def _plot(self, plot: Plot, stem: str | None) -> dict[str, Any]:
        cells = [(cell, self._link(cell)) for cell in plot.cells.to_dict("records")]
        return {
            "title": plot.title,
            "caption": plot.caption,
            "stem": stem,
            "png": base64.b64encode(plot.png).decode(),
            "cells": [(cell, link) for cell, link in cells if link is not None],
        }

    def _link(self, row: Mapping[Any, Any]) -> int | None:
        return None if self._reload_s else self.recordings.link(row)


@cache
def _template() -> Template:
    from jinja2 import Environment, PackageLoader

    return Environment(loader=PackageLoader("micbench.report"), autoescape=True).get_template("report.html")


def _rows_behind(table: Table) -> list[dict]:
    """The values behind each row shown. If the two forms differ in length, they are read from its cells."""
    rows, shown = table.rows, table.shown
    if len(rows) != len(shown):
        columns = {heading(str(column)): column for column in rows.columns}
        rows = shown.loc[:, shown.columns.isin(columns)].rename(columns=columns)
        numeric = table.rows.select_dtypes("number").columns.intersection(rows.columns)
        rows = rows.assign(**{column: pd.to_numeric(rows[column], errors="coerce") for column in numeric})
    return [dict(zip(rows.columns, values, strict=True)) for _, *values in rows.itertuples()]


def _column_letters(title: str, *texts: str) -> int:
    """About the least width at which a column reads well, with the gap after it."""
    distinct = set(texts)
    longest_word = max((len(word) for text in (title, *distinct) for word in text.split()), default=0)
    longest_text = max(map(len, distinct), default=0)
    return max(min(longest_word, LONG_WORD), min(longest_text, _WRAPPED_LETTERS)) + 2
