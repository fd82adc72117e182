"""The page of a results folder: an index of its runs, and each phone over time."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from micbench.errors import InputError
from micbench.regression.baseline import METRICS
from micbench.regression.comparison import FAIL, NOT_JUDGED, PASS, VERDICTS
from micbench.report.report import Report
from micbench.report.tables import Link
from micbench.runs.run import Run
from micbench.runs.status import Status
from micbench.study.history import history
from micbench.study.stored import (
    PHONE_TABLES,
    check_report_folder,
    experiment_name,
    find_runs,
    folder_name,
    started,
)
from micbench.study.trends import rows_of

MOST_MARKED_RUNS = 40
MOST_LIMITS_SHOWN = 5  # A larger change is drawn at the plot's edge, so that it flattens no other.
_LIMITS_NOTE = (
    "A figure is held to the last baseline that the regression suite used under the same setup. "
    "Without one, it is held to the phone's first run under that setup, with the usual limits."
)


def report_trends(folder: Path | str, out: Path | str) -> Report:
    """Write a page of all the runs under `folder` into the folder `out`, and return it."""
    check_report_folder(Path(out))
    runs, unopened = find_runs(folder)
    if not runs:
        raise InputError("; ".join([f"{folder} holds no run that can be read", *unopened[:1]]))
    rows, unread = rows_of(runs, PHONE_TABLES)
    verdicts, unread_verdicts = rows_of(runs, ["verdicts"])
    checks = history(runs, rows, verdicts)
    results = _with_immunity(rows, runs)

    report = Report.of_runs(runs, out, f"Runs in {Path(folder).resolve().name}")
    report.verdict(f"{_counted(len(runs), 'run')}, with no carrier sweep to follow over time")
    if not rows.empty:
        _report_latest(report, results, checks, verdicts)
        report.data("trends", rows)
        report.data("history", checks)
    _report_index(report, runs, results, verdicts)
    for problem in (*unopened, *unread, *unread_verdicts):
        report.note(f"Left out: {problem}")
    for (phone, origin), own in checks.groupby(["phone", "origin"], sort=False):
        if own.started.nunique() > 1 and any(own.verdict != NOT_JUDGED):
            _plot_phone(report, f"{phone}, {origin}" if checks.origin.nunique() > 1 else phone, own)
    report.write()
    return report


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _link(run: Run) -> Link:
    return Link(folder_name(run), run.folder / Report.page_name)


def _with_immunity(rows: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """The rows' statuses. Table III says "no demodulation" where the suite says that a phone is immune."""
    rows = rows.reindex(
        columns=["run", "phone", "origin", "status", "peak_db", "floor_db", "immune_below_db"]
    )
    batches = {(str(run.folder), phone.name): phone.batch for run in runs for phone in run.phones}
    batch = pd.Series([batches.get(key, 0) for key in zip(rows.run, rows.phone, strict=True)], rows.index)
    has_witness = rows.peak_db.notna().groupby([rows.run, batch]).transform("any")
    is_immune = rows.immune_below_db.notna() | (rows.floor_db.notna() & has_witness)
    return rows.assign(is_immune=is_immune, status=rows.status.astype(object).mask(is_immune, Status.OK))


def _failures(verdicts: pd.DataFrame) -> pd.DataFrame:
    """The suite's failed checks."""
    rows = verdicts.reindex(columns=["run", "phone", "verdict", "note"])
    return rows[rows.verdict == FAIL]


def _report_latest(report: Report, rows: pd.DataFrame, checks: pd.DataFrame, verdicts: pd.DataFrame) -> None:
    """Each phone's latest run. Simulated and measured runs of one phone get a row each."""
    runs = {str(run.folder): run for run in report.sources.runs}
    obstacles = _failures(verdicts).dropna().groupby(["run", "phone"]).note.first()
    judged_runs, latest = set(verdicts.run), []
    for (phone, origin), own in rows.groupby(["phone", "origin"], sort=False):
        last = own.iloc[-1]
        figures = checks[(checks.run == last.run) & (checks.phone == phone) & (checks.verdict != NOT_JUDGED)]
        changes = [
            f"{METRICS[row.check].title} {row.value - row.baseline:+.2f} {row.unit} (limit ±{row.limit:.2f})"
            for row in figures[figures.verdict != PASS].itertuples()
        ]
        obstacle = obstacles.get((last.run, phone), "")
        if last.status != Status.OK:
            obstacle = last.status
        elif last.run not in judged_runs and last.is_immune != own.is_immune[own.status == Status.OK].iloc[0]:
            obstacle = "it has become immune" if last.is_immune else "it is no longer immune"
        unjudged = PASS if last.is_immune else NOT_JUDGED
        verdict = FAIL if obstacle else max(figures.verdict, key=VERDICTS.index, default=unjudged)
        usual = "immune" if last.is_immune else "its first run under this setup" * (verdict == NOT_JUDGED)
        latest.append(
            {
                "phone": phone,
                "origin": origin,
                "runs": len(own),
                "latest_run": _link(runs[last.run]),
                "verdict": verdict,
                "reason": "; ".join(filter(None, [obstacle, *changes])) or usual,
            }
        )
    table = pd.DataFrame(latest)
    report.table("phones", table, title="Each phone's latest run", notes=[_LIMITS_NOTE])
    failing = list(dict.fromkeys(table.phone[table.verdict == FAIL]))
    state = f"these phones fail: {', '.join(failing)}" if failing else "no phone is over a limit"
    report.verdict(f"{_counted(len(runs), 'run')}. In their latest runs, {state}")


def _report_index(report: Report, runs: Sequence[Run], rows: pd.DataFrame, verdicts: pd.DataFrame) -> None:
    lacking = rows[rows.status != Status.OK].groupby("run").size()
    failing = _failures(verdicts).groupby("run").phone.nunique()

    def remarks(run: Run) -> str:
        counts = {"without a result": lacking, "failed": failing}
        counted = [
            f"{_counted(count, 'phone')} {what}"
            for what, per_run in counts.items()
            if (count := int(per_run.get(str(run.folder), 0)))
        ]
        return "; ".join(filter(None, ["partial" * run.is_partial, *counted, run.header.note]))

    index = pd.DataFrame(
        {
            "folder": _link(run),
            "started": f"{started(run):%Y-%m-%d %H:%M}",
            "experiment": experiment_name(run),
            "label": run.header.label,
            "origin": run.header.origin,
            "phones": len(run.phones),
            "remarks": remarks(run),
        }
        for run in reversed(runs)
    )
    report.table("runs", index, title="All runs, newest first", notes=["Times are in UTC."])


def _plot_phone(report: Report, name: str, checks: pd.DataFrame) -> None:
    caption = (
        "Each line is one figure's change from its baseline, as a share of its limit. Outside the green band "
        f"it fails. A line breaks where the setup changed, and is cut off at {MOST_LIMITS_SHOWN} limits."
    )
    shares = ((checks.value - checks.baseline) / checks.limit).clip(-MOST_LIMITS_SHOWN, MOST_LIMITS_SHOWN)
    times = checks.started.dt.tz_localize(None).to_numpy()
    marker = "o" if checks.run.nunique() <= MOST_MARKED_RUNS else ""
    with report.axes(f"trend-{name}", name, "Date (UTC)", "Change / limit", caption=caption) as axes:
        axes.axhspan(-1, 1, color="#2ca02c", alpha=0.12, linewidth=0)
        for (check, setup), places in checks.groupby(["check", "setup"], sort=False).indices.items():
            is_first = setup == checks.setup[checks.check == check].iloc[0]
            axes.plot(
                times[places],
                shares.iloc[places],
                color=f"C{list(METRICS).index(check)}",
                label=METRICS[check].title if is_first else None,
                marker=marker,
                markersize=2.5,
                linewidth=0.8,
            )
        reach = max(1.5, 1.1 * shares.abs().max())
        axes.set_ylim(-reach, reach)
