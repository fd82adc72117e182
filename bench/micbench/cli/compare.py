"""The command that shows what changed between two runs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from micbench.cli.options import PATH
from micbench.errors import InputError

if TYPE_CHECKING:
    from micbench.regression.comparison import Comparison
    from micbench.report.tables import Table


@click.command()
@click.argument("then", type=PATH, metavar="RUN")
@click.argument("now", type=PATH, metavar="RUN")
@click.option("--out", type=PATH, metavar="DIR", help="A new folder for comparison.csv and overlay plots.")
def compare(then: Path, now: Path, out: Path | None) -> None:
    """Show what changed from the first run to the second.

    Each is a run of table3, of the regression suite, or of `micbench import`. The exit status is 1 if a
    change is over its limit, a phone lacks a result in either run, or the runs' setups differ.
    """
    from micbench.regression.comparing import compare_runs
    from micbench.regression.comparison import PASS
    from micbench.regression.comparison_report import comparison_table, explanation
    from micbench.runs.run import Run, check_unused

    if out:
        check_unused(out)
    comparison = compare_runs(then, now)
    marks = (f"{run.header.origin}{', partial' * run.is_partial}" for run in (Run(then), Run(now)))
    origins = "; then ".join(dict.fromkeys(marks))
    table = comparison_table(comparison, f"Changes from {then} to {now} ({origins})")
    click.echo(table.terminal())
    for phone in comparison.phones.values():
        if any(check.verdict != PASS for check in phone.checks.values()):
            click.echo("\n".join(["", *explanation(phone, phone.checks)]))
    if out:
        _write(out, comparison, table, origins)
    sys.exit(int(comparison.failed))


def _write(folder: Path, comparison: "Comparison", table: "Table", origins: str) -> None:
    from micbench.regression.comparison_report import OVERLAY_LABELS, draw_overlay, overlays
    from micbench.report.plots import Plot, drawing
    from micbench.report.tables import csv_text

    files = {"comparison.csv": csv_text(table.rows.assign(origin=origins)).encode()}
    for phone, name in overlays(comparison).items():
        with drawing(plot := Plot(f"{phone} ({origins})"), *OVERLAY_LABELS) as axes:
            draw_overlay(axes, comparison.phones[phone])
        files[f"{name}.png"] = plot.png
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            (folder / name).write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
