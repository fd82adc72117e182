"""A merged Table III as people read it, and its plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from micbench.carriers.problems import NO_DEMODULATION
from micbench.carriers.shared_carrier import Band, shared_carrier
from micbench.carriers.table3_report import TITLE, shown_table3
from micbench.regression.setups import level_unit
from micbench.report.report import Report
from micbench.report.tables import Link
from micbench.runs.records import stacked_with
from micbench.runs.run import Run
from micbench.runs.status import Status
from micbench.study.plots import plot_by_phone
from micbench.study.stored import folder_name, stored_table

SKETCH_STEP_HZ = 100


def report_merged(report: Report, rows: pd.DataFrame, notes: Sequence[str]) -> None:
    """`rows` are those of table3.csv, each with the folder of its `run`."""
    runs = {str(run.folder): run for run in report.sources.runs}
    measured = rows.dropna(subset="best_khz")
    curves = _stored_curves(runs, measured)
    if not measured.empty:
        band_db = report.run.options.band_db
        carrier_hz, count = shared_carrier(
            _band(row, curves.get(row.phone), band_db) for row in measured.itertuples()
        )
        report.verdict(
            f"Best shared carrier: {carrier_hz / 1e3:.1f} kHz, "
            f"inside the range of {count} of {len(rows)} phones."
        )
        _plot(report, measured, curves)
    # An immune phone is a result only if its own batch showed that the bench worked.
    all_have_results = all(
        row.status == Status.OK or (row.status == NO_DEMODULATION and _has_witness(runs[row.run], row.phone))
        for row in rows.itertuples()
    )
    sources = [Link(folder_name(runs[run]), runs[run].folder / Report.page_name) for run in rows.run]
    report.table(
        "table3",
        rows,
        title=TITLE,
        notes=[
            *(f"{row.phone}: {row.note}." for row in rows.dropna(subset="note").itertuples()),
            *notes,
            *_method_notes(report),
        ],
        shown=shown_table3(rows).assign(Run=sources),
        judged=not all_have_results,
    )


def _has_witness(run: Run, phone: str) -> bool:
    return phone in stacked_with(run.phones, stored_table(run, "table3").dropna(subset="best_khz").phone)


def _stored_curves(runs: Mapping[str, Run], rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each phone's response, from the run of its row. The first release stored none."""
    curves: dict[str, pd.DataFrame] = {}
    for run, phones in rows.groupby("run").phone:
        if not (stored := stored_table(runs[run], "curves")).empty:
            curves |= {phone: curve for phone, curve in stored.groupby("phone") if phone in set(phones)}
    return curves


def _band(row: Any, curve: pd.DataFrame | None, band_db: float) -> Band:
    """With no stored curve, half a parabola from the peak to each end of the range stands in."""
    low_hz, best_hz, high_hz = 1e3 * row.low_khz, 1e3 * row.best_khz, 1e3 * row.high_khz
    if curve is not None:
        return Band(low_hz, high_hz, (1e3 * curve.carrier_khz.to_numpy()).round(), curve.level_db.to_numpy())
    carriers_hz = SKETCH_STEP_HZ * np.arange(low_hz // SKETCH_STEP_HZ, high_hz // SKETCH_STEP_HZ + 2)
    shares = np.interp(carriers_hz, [low_hz, best_hz, high_hz], [1, 0, 1])
    return Band(low_hz, high_hz, carriers_hz, -band_db * shares**2)


def _method_notes(report: Report) -> list[str]:
    run, options = report.run, report.run.options
    notes = [
        f"A carrier range is the band within {options.band_db:g} dB of the phone's peak. Intervals are 95 %. "
        "Each row's own run has more notes."
    ]
    if run.conditions.has_meter:
        notes.append(
            f"At the maximum distance, a tone at full depth is {options.margin_db:g} dB above a talker "
            f"at the emitter ({options.talker_db_spl:g} dB SPL at 5 cm)."
        )
    if run.header.origin != "imported":
        notes.append(
            report.conditions(f"drive {run.drive_vpp:g} Vpp", f"carriers swept at {options.distance_m:g} m")
        )
    return notes


def _plot(report: Report, rows: pd.DataFrame, curves: Mapping[str, pd.DataFrame]) -> None:
    plot_by_phone(
        report,
        "range",
        rows,
        ("best_khz", "low_khz", "high_khz"),
        title="Carrier range",
        x_label="Carrier (kHz)",
        caption="Each bar is a phone's carrier range, and its dot is the best carrier.",
    )
    plot_by_phone(
        report,
        "distance",
        rows[rows.distance_bound.isna()],
        ("max_distance_m", "distance_low_m", "distance_high_m"),
        title="Maximum distance",
        x_label="Distance (m)",
        caption="Each bar is the 95 % interval. A distance that is only a bound is left out.",
    )
    if curves:
        label = f"Demodulated level ({level_unit(report.run)})"
        caption = "Each line is a phone's curve, without the ripple of echoes."
        with report.axes("response", "Response per phone", "Carrier (kHz)", label, caption=caption) as axes:
            for phone, curve in curves.items():
                axes.plot(curve.carrier_khz, curve.level_db, label=phone, lw=0.9, **report.style(phone))
            axes.set_ylim(bottom=rows.peak_db.min() - report.run.options.band_db - 15)
    if lacking := sorted(set(rows.run[~rows.phone.isin(curves)])):
        report.note(
            f"{len(lacking)} of the runs stored no curves, so their phones are not in the plot of responses. "
            f"`micbench analyze` adds them, as in: micbench analyze {lacking[0]}"
        )
