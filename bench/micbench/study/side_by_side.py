"""Any number of runs on one page, with verdicts where their setups allow."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from micbench.errors import InputError
from micbench.regression.setups import has_sweep, setting_text
from micbench.report.report import Report
from micbench.runs.run import Run
from micbench.study.plots import plot_by_phone
from micbench.study.stored import experiment_name, folder_name, settings, shown_tables, stored_table
from micbench.study.verdicts import report_verdicts

_NOT_RESULTS = ("cost", "verdicts")
# A table's figure to plot, and the ends of its interval.
_PLOTTED = {
    "table3": ("max_distance_m", "distance_low_m", "distance_high_m"),
    "table4_phones": ("target_change_db", "target_change_low_db", "target_change_high_db"),
}
_PLOT_WORDS = {
    "table3": ("Maximum distance", "Distance (m)"),
    "table4_phones": ("Hiding the target", "Change in the target's SDR (dB)"),
}


def side_by_side(
    folders: Sequence[Path | str], out: Path | str, labels: Sequence[str] = (), with_plots: bool = True
) -> Report:
    """A report on these runs, ready to be written into `out`. The first run serves as the baseline.

    `labels` name the runs, one for each. By default a run has its own label, or else its folder's name.
    """
    if len(folders) < 2:
        raise InputError("give two runs or more")
    if labels and len(labels) != len(folders):
        raise InputError(f"give one --label for each of the {len(folders)} runs, or none")
    runs = [Run(folder) for folder in folders]
    own_labels = list(labels) or [run.header.label or run.conditions.emitter_name for run in runs]
    labelled = dict(zip(_distinct_labels(runs, own_labels), runs, strict=True))
    report = Report.of_runs(runs, out, "Comparison")
    report.verdict(f"{len(runs)} runs side by side")
    if are_sweeps := all(map(has_sweep, runs)):
        report_verdicts(report, labelled, means_to_differ=len(set(own_labels)) > 1, with_plots=with_plots)

    shown = {label: shown_tables(run) for label, run in labelled.items()}
    names = [
        name
        for name in next(iter(shown.values()))
        if name not in _NOT_RESULTS and all(name in tables for tables in shown.values())
    ]
    if not names and not are_sweeps:
        odd = next(run for run in runs if not has_sweep(run))
        raise InputError(
            f"these runs have no table in common, and {odd.folder} is a run of {experiment_name(odd)}, "
            "which has no carrier sweep. Give runs of one experiment"
        )
    for name in names:
        rows = _report_table(report, name, labelled, {label: tables[name] for label, tables in shown.items()})
        if with_plots and name in _PLOTTED and set(columns := _PLOTTED[name]) <= set(rows):
            title, x_label = _PLOT_WORDS[name]
            caption = "Each dot is one row of the table, and its bar is the 95 % interval."
            plotted = rows.assign(compared=rows.label)
            plot_by_phone(report, columns[0], plotted, columns, title=title, x_label=x_label, caption=caption)
    _report_settings(report, labelled)
    return report


def _distinct_labels(runs: Sequence[Run], own_labels: Sequence[str]) -> list[str]:
    """A label that is missing or shared gives way to the folder's name, and then to its path."""
    labels = list(own_labels)
    for spares in (map(folder_name, runs), (f"{number}: {run.folder}" for number, run in enumerate(runs, 1))):
        counts = Counter(labels)
        labels = [
            label if label and counts[label] == 1 else spare
            for label, spare in zip(labels, spares, strict=True)
        ]
    is_mixed = len({run.header.origin for run in runs}) > 1
    return [
        f"{label} ({run.header.origin})" if is_mixed else label
        for label, run in zip(labels, runs, strict=True)
    ]


def _report_table(
    report: Report, name: str, runs: Mapping[str, Run], shown: Mapping[str, tuple[str, pd.DataFrame]]
) -> pd.DataFrame:
    """One table of all the runs, in which rows that belong together follow each other."""
    rows = pd.concat(
        [stored_table(run, name).assign(label=label, run=str(run.folder)) for label, run in runs.items()],
        ignore_index=True,
    )
    cells = pd.concat({label: table for label, (_, table) in shown.items()}, names=["label", None])
    labels, subjects = cells.index.get_level_values("label"), cells.iloc[:, 0]
    order = np.lexsort((subjects.groupby([labels, subjects]).cumcount(), pd.factorize(subjects)[0]))
    cells.insert(1, "Run", labels, allow_duplicates=True)
    title = next(iter(shown.values()))[0].removesuffix(_marks(next(iter(runs.values()))))
    report.table(
        name,
        rows.iloc[order] if len(rows) == len(cells) else rows,
        title=title,
        notes=["Each run's own report explains the columns."],
        shown=cells.iloc[order],
        judged=False,
    )
    return rows


def _marks(run: Run) -> str:
    """What the run's own report added to each title."""
    return Report(run).sources.marked("")


def _report_settings(report: Report, runs: Mapping[str, Run]) -> None:
    known = {label: settings(run) for label, run in runs.items()}
    names = [name for name in next(iter(known.values())) if all(name in own for own in known.values())]
    differing = [name for name in names if len({str(own[name]) for own in known.values()}) > 1]
    rows = pd.DataFrame(
        {
            "label": label,
            "folder": str(run.folder),
            "started": run.header.started[:10],
            "origin": run.header.origin,
        }
        | {name: setting_text(known[label][name]) for name in differing}
        | {"note": run.header.note}
        for label, run in runs.items()
    )
    report.table("runs", rows, title="The runs, and the settings in which they differ")
