"""The verdicts of `micbench compare`: each later carrier sweep, judged with the first as its baseline."""

import shutil
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from micbench.regression.comparing import compare_in_turn
from micbench.regression.comparison import FAIL, NOT_JUDGED, PASS, Comparison
from micbench.regression.comparison_report import comparison_table, explanation, overlay_name, plot_overlay
from micbench.report.report import Report
from micbench.runs.run import Run

TABLE = "comparison"


def report_verdicts(report: Report, runs: Mapping[str, Run], means_to_differ: bool, with_plots: bool) -> None:
    """A phone whose setup differs is not judged. That fails, unless the runs are meant to differ."""
    first, *later = runs
    comparisons = dict(zip(later, map(_excused, compare_in_turn(list(runs.values()))), strict=True))
    tables = {label: comparison_table(comparison, "") for label, comparison in comparisons.items()}
    rows = pd.concat(table.rows.assign(label=label) for label, table in tables.items())
    shown = pd.concat(table.shown for table in tables.values())
    notes = [note for table in tables.values() for note in table.notes]
    if len(later) > 1:
        shown.insert(1, "Run", [label for label, table in tables.items() for _ in table.shown.index])
        notes = notes[:1] + [
            f"{label}: {note}" for label, table in tables.items() for note in table.notes[1:]
        ]
    title = f"Changes from {first}" + (f" to {later[0]}" if len(later) == 1 else "")
    report.table(TABLE, rows, title=title, notes=notes, shown=shown)

    for label, comparison in comparisons.items():
        for phone in comparison.phones.values():
            if phone.verdict not in (PASS, NOT_JUDGED):
                cause, *details = map(str.strip, explanation(phone, phone.checks))
                line = f"{label}: " * (len(later) > 1) + ". ".join([cause, *details])
                (report.fail if phone.verdict == FAIL else report.note)(line)
    verdicts = set(rows.verdict)
    if NOT_JUDGED in verdicts and not means_to_differ:
        report.fail("The setups differ. If that is meant, give the runs different labels with --label.")
    if FAIL in verdicts:
        report.verdict(f'Not every phone matches the run "{first}"')
    elif NOT_JUDGED in verdicts:
        report.verdict(f"{len(runs)} runs side by side. Where their setups differ, changes are not judged")
    else:
        report.verdict(f'Every phone matches the run "{first}"')
    if with_plots:
        _plot_phones(report, first, comparisons)


def _excused(comparison: Comparison) -> Comparison:
    """Where the setups differ, a phone that only one run has is no failure either."""
    differs = any(phone.setup_differs for phone in comparison.phones.values())
    phones = {
        name: replace(
            phone, is_judged=not (phone.setup_differs or (differs and not (phone.then and phone.now)))
        )
        for name, phone in comparison.phones.items()
    }
    return replace(comparison, phones=phones)


def _plot_phones(report: Report, first: str, comparisons: Mapping[str, Comparison]) -> None:
    names = dict.fromkeys(name for comparison in comparisons.values() for name in comparison.phones)
    for number, name in enumerate(names, 1):
        compared = {label: own.phones[name] for label, own in comparisons.items() if name in own.phones}
        profiles = {first: next(iter(compared.values())).then}
        profiles |= {label: compared[label].now if label in compared else None for label in comparisons}
        if sum(bool(profile and profile.figures) for profile in profiles.values()) > 1:
            plot_overlay(report, overlay_name(number, name), name, profiles)


def copy_verdicts_to_top(report: Report) -> None:
    """Programs look for comparison.csv, and the plots of the phones that did not pass, beside the page."""
    if TABLE not in report.tables:
        return
    rows = report.tables[TABLE].rows
    shutil.copy(report.folder / "tables" / f"{TABLE}.csv", report.folder)
    for number, phone in enumerate(rows.phone.unique(), 1):
        name = overlay_name(number, phone)
        if name in report.plots and any(rows.verdict[rows.phone == phone] != PASS):
            (report.folder / f"{name}.png").write_bytes(report.plots[name].png)
