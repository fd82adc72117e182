"""The regression suite's sweep: each phone's noise floor, carrier range, best carrier, level and slope.

Sweep the carrier at the reference distance, and again at half the drive. An emitter that is moved by hand
is taken to stand there already, so nobody is asked to move it. Each of --repeats does it again with the
phones reseated.
"""

from typing import Annotated, Any, cast

import pandas as pd
from pydantic import Field

from micbench import lab
from micbench.lab import CarrierHz, Decibels, Hz, Metres, Report, Rig, Run, Seconds, Steps, Take, Vpp
from micbench.regression.baseline import METRICS
from micbench.regression.baseline_files import Baselines
from micbench.regression.comparison import Comparison, compare
from micbench.regression.comparison_report import OVERLAY_LABELS, comparison_table, draw_overlay, overlays
from micbench.regression.profiles import STATED_DISTANCE, profiles
from micbench.report.plots import heading

BASELINES_COPY = "baselines"  # In the run's folder, so that its verdicts can be rebuilt.


class _StandingRig:
    """The rig as the sweep sees it: takes are tagged, and only a motor is ever sent to the distance."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._has_motor = rig.run.header.bench["rail"]["kind"] != "operator"

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rig, name)

    def take(self, stimulus: Steps, distance_m: float, **details: Any) -> Take:
        sent_to_m = distance_m if self._has_motor else None
        return self._rig.take(stimulus, sent_to_m, tags={STATED_DISTANCE: distance_m}, **details)


def measure(
    rig: Rig,
    start_hz: CarrierHz = 20_000,
    stop_hz: CarrierHz = 35_000,
    step_hz: Hz = 100,
    drive_vpp: Vpp | None = None,
    dwell_s: Seconds = lab.SWEEP_DWELL_S,
    distance_m: Metres = 0.3,
    repeats: Annotated[int, Field(ge=1, le=100)] = 1,
    band_db: Annotated[Decibels, Field(gt=0, le=40)] = 10,
) -> None:
    carriers_hz = lab.carriers_between(start_hz, stop_hz, step_hz)
    standing = cast(Rig, _StandingRig(rig))
    for seating in range(repeats):
        rig.expect(2 * (repeats - seating))
        lab.sweep_carriers(
            standing,
            carriers_hz,
            distance_m,
            drive_vpp=drive_vpp,
            dwell_s=dwell_s,
            seating=seating,
            band_db=band_db,
        )


def analyze(run: Run, report: Report) -> None:
    found = profiles(run)
    rows = pd.DataFrame(
        {"phone": name, "status": profile.status}
        | {figure: each.value for figure, each in profile.figures.items()}
        | {"repeats": profile.seatings, "note": profile.detail}
        for name, profile in found.items()
    )
    setup = next(iter(found.values())).setup
    notes = [
        f"Levels are in {setup.level_unit}. The noise floor is that of one step, round the probe.",
        report.conditions(f"drive {setup.drive_vpp:g} Vpp", f"distance {setup.distance_m:g} m"),
    ]
    shown = rows.map(lambda value: f"{value:.2f}" if isinstance(value, float) else value, na_action="ignore")
    shown = shown.rename(columns=lambda name: METRICS[name].heading if name in METRICS else heading(name))
    report.table("regression", rows, title="Each phone's figures", notes=notes, shown=shown)
    curves = pd.DataFrame(
        [(name, *point) for name, profile in found.items() for point in profile.curve_khz_db],
        columns=["phone", "carrier_khz", "level_db"],
    )
    if not curves.empty:
        report.plot("response", curves, x="carrier_khz", y="level_db", by="phone", title="Response per phone")
    if (run.folder / BASELINES_COPY).is_dir():
        _report_verdicts(report, compare(Baselines(run.folder / BASELINES_COPY).profiles, found))


def _report_verdicts(report: Report, comparison: Comparison) -> None:
    table = comparison_table(comparison, "Changes since the baselines")
    report.table("verdicts", table.rows, title=table.title, notes=table.notes, shown=table.shown)
    for phone, name in overlays(comparison).items():
        with report.axes(name, phone, *OVERLAY_LABELS) as axes:
            draw_overlay(axes, comparison.phones[phone])
    if comparison.failed:
        report.fail("Not every phone matches its baseline.")
