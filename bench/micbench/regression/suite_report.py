"""The report of a run of the regression suite: each phone's figures, and its verdicts."""

import pandas as pd

from micbench.regression.baseline import METRICS, Profile, with_immunity
from micbench.regression.baseline_files import Baselines
from micbench.regression.comparison import compare, immunity_text
from micbench.regression.comparison_report import report_comparison
from micbench.regression.profiles import profiles
from micbench.report.plots import heading
from micbench.report.report import Report
from micbench.runs.run import Run

BASELINES_COPY = "baselines"  # In the run's folder, so that its verdicts can be rebuilt.


def report_regression(run: Run, report: Report) -> None:
    """Report each phone's figures from the run's sweeps, and their changes if the run holds baselines."""
    measured = with_immunity(profiles(run), run.phones)
    if (run.folder / BASELINES_COPY).is_dir():
        comparison = compare(Baselines(run.folder / BASELINES_COPY).profiles, measured)
        report_comparison(report, "verdicts", comparison, "Changes since the baselines")
        if comparison.failed:
            report.fail("Not every phone matches its baseline.")

    rows = pd.DataFrame(map(_row, measured.values()))
    setup = next(iter(measured.values())).setup
    notes = [
        f"Levels are in {setup.level_unit}. The noise floor is the noise near the probe tone in one step.",
        report.conditions(f"drive {setup.drive_vpp:g} Vpp", f"distance {setup.distance_m:g} m"),
    ]
    shown = rows.drop(columns="immune_below_db")
    shown = shown.map(lambda value: f"{value:.2f}" if isinstance(value, float) else value, na_action="ignore")
    shown = shown.rename(columns=lambda name: METRICS[name].heading if name in METRICS else heading(name))
    report.table("regression", rows, title="Each phone's figures", notes=notes, shown=shown)

    curves = pd.DataFrame(
        [(name, *point) for name, profile in measured.items() for point in profile.curve_khz_db],
        columns=["phone", "carrier_khz", "level_db"],
    )
    if not curves.empty:
        report.plot("response", curves, x="carrier_khz", y="level_db", by="phone", title="Response per phone")


def _row(profile: Profile) -> dict:
    figures = {name: profile.figures.get(name) for name in METRICS if name != "max_distance_m"}
    return {
        "phone": profile.name,
        "status": profile.status,
        **{name: figure.value if figure else None for name, figure in figures.items()},
        "immune_below_db": profile.immune_below_db,
        "repeats": profile.seatings,
        "note": immunity_text(profile) if profile.is_immune else profile.detail,
    }
