"""Table III as people read it, and its plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from micbench.carriers.reach import Criterion
from micbench.carriers.response import Problem, shared_carrier
from micbench.carriers.table3 import COLUMNS, Finding, table3_row
from micbench.report.report import Report
from micbench.runs.records import OK

_SIGNS = {"at least": "≥ ", "at most": "≤ "}


def _with_error(row: Any, name: str) -> str:
    value, error = row[f"{name}_khz"], row[f"{name}_error_khz"]
    sign = _SIGNS.get(row.get(f"{name}_bound"))
    return f"{sign}{value:.2f}" if sign else f"{value:.2f} ±{max(error, 0.01):.2f}"


def _distance(row: Any) -> str:
    if np.isnan(row.max_distance_m):
        return ""
    sign = _SIGNS.get(row.distance_bound)
    if sign:
        return f"{sign}{row.max_distance_m:.2f}"
    return f"{row.max_distance_m:.2f} ({row.distance_low_m:.2f}–{row.distance_high_m:.2f})"


def _shown(row: Any) -> dict[str, str]:
    is_ok = row.status == OK
    return {
        "Phone": row.phone,
        "Brand": row.brand,
        "Carrier range (kHz)": f"{_with_error(row, 'low')} to {_with_error(row, 'high')}" if is_ok else "",
        "Best (kHz)": _with_error(row, "best") if is_ok else "",
        "Max. distance (m)": _distance(row),
        "Status": row.status,
    }


def _method_notes(
    report: Report, good: Mapping[str, Finding], criterion: Criterion, band_db: float
) -> list[str]:
    run = report.run
    if not good:
        return []
    response = next(iter(good.values())).response
    carrier_hz, count = shared_carrier(finding.response for finding in good.values())
    where = "" if np.isnan(response.distance_m) else f" at {response.distance_m:.2f} m"
    reach = (
        f"Maximum distance: where the level on the best carrier is {criterion.margin_db:g} dB above a "
        "talker at the emitter "
        f"({criterion.talker_db_spl:g} dB SPL at 5 cm). Its interval includes the meter's "
        f"±{run.conditions.meter_tolerance_db} dB and the room."
    )
    return [
        f"Best shared carrier: {carrier_hz / 1e3:.1f} kHz, "
        f"inside the range of {count} of {len(run.phones)} phones.",
        f"Best carrier: the peak of the smoothed level{where}. Range: "
        f"the band within {band_db:g} dB of it. Intervals are 95 %.",
        reach
        if run.conditions.meter_tolerance_db is not None
        else "Without a meter, levels are relative and there is no distance.",
        "The emitter's response is taken out of the carrier columns."
        if run.conditions.emitter_curve
        else "The emitter's response is part of these figures.",
    ]


def report_table3(
    report: Report, results: Mapping[str, Sequence[Finding | Problem]], criterion: Criterion, band_db: float
) -> None:
    """`results` holds each phone's finding per seating."""
    run = report.run
    rows = pd.DataFrame(
        [table3_row(phone, results.get(phone.name, ())) for phone in run.phones], columns=list(COLUMNS)
    )
    firsts = {
        name: next((each for each in found if isinstance(each, Finding)), None)
        for name, found in results.items()
    }
    good = {name: finding for name, finding in firsts.items() if finding}
    notes = [f"{row.phone}: {row.note}." for row in rows.itertuples() if row.note]
    notes += _method_notes(report, good, criterion, band_db)
    if run.header.origin != "imported":
        notes.append(
            report.conditions(
                f"drive {run.options.drive_vpp or run.conditions.drive_vpp:g} Vpp",
                "depth 100 %",
                f"repeats {run.options.repeats}",
            )
        )
    shown = pd.DataFrame([_shown(row) for _, row in rows.iterrows()])
    report.table(
        "table3",
        rows,
        title="Table III: carrier range, best carrier and maximum distance",
        notes=notes,
        shown=shown,
    )
    if good:
        _plot_responses(report, good, band_db)
        _plot_distances(report, good, criterion)


def _plot_responses(report: Report, good: Mapping[str, Finding], band_db: float) -> None:
    unit = "dB against the pilot" if report.run.conditions.meter_tolerance_db is None else "dB SPL"
    with report.axes(
        "response", "Response per phone", "Carrier (kHz)", f"Demodulated level ({unit})"
    ) as axes:
        for name, finding in good.items():
            colour = report.colour(name)
            response, curve = finding.response, finding.response.curve
            axes.plot(
                response.points.carrier_hz / 1e3, response.points.level_db, ".", color=colour, ms=2, alpha=0.5
            )
            axes.plot(curve.frequency_hz / 1e3, curve.level_db, color=colour, label=name, lw=1.3)
            axes.plot(response.best_hz / 1e3, response.peak_db, "v", color=colour)
            edges_hz = np.array([edge.hz for edge in (response.low, response.high) if not edge.is_bound])
            axes.plot(edges_hz / 1e3, curve.at(edges_hz), "|", color=colour, ms=11, mew=2)
        peaks_db = [finding.response.peak_db for finding in good.values()]
        axes.set_ylim(min(peaks_db) - band_db - 15, max(peaks_db) + 3)


def _plot_distances(report: Report, good: Mapping[str, Finding], criterion: Criterion) -> None:
    reaches = {name: finding.reach for name, finding in good.items() if finding.reach}
    if not reaches:
        return
    with report.axes(
        "distance", "Level against distance", "Distance (m)", "Level on the best carrier (dB SPL)", log_x=True
    ) as axes:
        for name in good:
            colour = report.colour(name)
            if reach := reaches.get(name):
                axes.plot(
                    reach.points.distance_m,
                    reach.points.level_db_spl,
                    "o-",
                    color=colour,
                    label=name,
                    ms=4,
                    lw=1.3,
                )
                axes.plot(
                    reach.distance_m, criterion.level_db_spl(reach.distance_m), "D", color=colour, mec="black"
                )
        span_m = np.array(axes.get_xlim())
        axes.plot(
            span_m, criterion.level_db_spl(span_m), "k--", lw=1, label=f"talker + {criterion.margin_db:g} dB"
        )
