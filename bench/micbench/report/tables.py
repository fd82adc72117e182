"""A table, and its forms: CSV, Markdown, LaTeX and the terminal."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from micbench.report.text import latex_safe, markdown_safe, one_line, spreadsheet_safe

TERMINAL_ROWS = 70


@dataclass(frozen=True)
class Link:
    """A cell that, on the page, leads to a file such as another run's report. Elsewhere it is its text."""

    text: str
    path: Path

    def __str__(self) -> str:
        return self.text


def cell_text(value: object) -> str:
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if abs(float(value)) >= 1000 else f"{value:.3g}"
    return one_line(str(value))


def csv_text(rows: pd.DataFrame) -> str:
    safe = rows.copy()
    for name in rows.select_dtypes(exclude=["number", "bool"]):
        safe[name] = rows[name].map(
            lambda value: spreadsheet_safe(str(value)) if isinstance(value, str | Link | Path) else value
        )
    safe.columns = [spreadsheet_safe(str(name)) for name in rows.columns]
    return safe.to_csv(index=False, float_format="%.6g", lineterminator="\n")


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    rows: pd.DataFrame  # For programs.
    shown: pd.DataFrame  # For people.
    notes: tuple[str, ...]

    @property
    def cells(self) -> list[list[str]]:
        """The headings, then the rows."""
        return [
            [cell_text(value) for value in row]
            for row in (self.shown.columns, *self.shown.itertuples(index=False))
        ]

    def markdown(self) -> str:
        head, *body = ("| " + " | ".join(map(markdown_safe, row)) + " |" for row in self.cells)
        notes = (f"- {markdown_safe(note)}" for note in self.notes)
        return (
            "\n".join(
                [
                    f"**{markdown_safe(self.title)}**",
                    "",
                    head,
                    "|---" * self.shown.shape[1] + "|",
                    *body,
                    "",
                    *notes,
                ]
            ).rstrip()
            + "\n"
        )

    def latex(self) -> str:
        head, *body = (" & ".join(map(latex_safe, row)) + r" \\" for row in self.cells)
        lines = [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{latex_safe(self.title)}}}",
            rf"\begin{{tabular}}{{{'l' * self.shown.shape[1]}}}",
            *(r"\hline", head, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            rf"\par\smallskip{{\footnotesize {' '.join(map(latex_safe, self.notes))}}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    def terminal(self) -> str:
        head, *body = self.cells
        hidden = len(body) - TERMINAL_ROWS
        body = body[:TERMINAL_ROWS]
        widths = [max(map(len, column)) for column in zip(head, *body, strict=True)]
        rows = (head, ["-" * width for width in widths], *body)
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        more = [f"and {hidden} more rows"] if hidden > 0 else []
        return "\n".join(
            [one_line(self.title), "", *lines, *more, "", *(f"- {one_line(note)}" for note in self.notes)]
        ).rstrip()
