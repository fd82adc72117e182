"""Table III as people read it, with its notes and its plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from micbench.carriers.calibration import CALIBRATION
from micbench.carriers.distance import Criterion, Distance, SpeechCriterion
from micbench.carriers.findings import Finding, findings
from micbench.carriers.problems import NO_DEMODULATION, Problem
from micbench.carriers.shared_carrier import Band, shared_carrier
from micbench.carriers.table3 import COLUMNS, table3_row, tone_distance
from micbench.report.report import Report
from micbench.runs.records import stacked_with
from micbench.runs.run import Run
from micbench.runs.status import Status

TITLE = "Table III: carrier range, best carrier and maximum distance"
SAME_ECHO_MS = 0.15
_SIGNS = {"at least": "≥ ", "at most": "≤ "}


def _carrier(row: Any, name: str) -> str:
    value, error = row[f"{name}_khz"], row[f"{name}_error_khz"]
    sign = _SIGNS.get(row[f"{name}_bound"])
    return f"{sign}{value:.2f}" if sign else f"{value:.2f} ±{max(error, 0.01):.2f}"


def _distance(distance_m: float, low_m: float, high_m: float, bound: str) -> str:
    if pd.isna(distance_m):
        return ""
    sign = _SIGNS.get(bound)
    return f"{sign}{distance_m:.2f}" if sign else f"{distance_m:.2f} ({low_m:.2f}–{high_m:.2f})"


def _shown_row(row: Any) -> dict[str, str]:
    has_carriers = pd.notna(row.best_khz)
    return {
        "Phone": row.phone,
        "Brand": row.brand if pd.notna(row.brand) else "",
        "Carrier range (kHz)": f"{_carrier(row, 'low')} to {_carrier(row, 'high')}" if has_carriers else "",
        "Best (kHz)": _carrier(row, "best") if has_carriers else "",
        "Max. distance, tone (m)": _distance(
            row.max_distance_m, row.distance_low_m, row.distance_high_m, row.distance_bound
        ),
        "Speech hidden to (m)": _distance(
            row.speech_distance_m, row.speech_low_m, row.speech_high_m, row.speech_bound
        ),
        "Status": row.status,
    }


def shown_table3(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of table3.csv, of this release or an earlier one, as people read them."""
    shown = pd.DataFrame([_shown_row(row) for _, row in rows.reindex(columns=list(COLUMNS)).iterrows()])
    return shown.drop(columns=[name for name in shown if name.endswith("(m)") and not shown[name].any()])


def _phone_note(row: Any, unit: str, others_demodulate: bool, question: str) -> str:
    if row.status != NO_DEMODULATION:
        return f"{row.phone}: {row.note}."
    doubt = "" if others_demodulate else f" No phone in its stack demodulated: {question}"
    return f"{row.phone}: whatever it demodulates stays under {row.floor_db:.0f} {unit}.{doubt}"


def _echo_notes(good: Mapping[str, Finding], speed_m_per_s: float) -> list[str]:
    """The echoes that most phones met, so that the engineer can find the surfaces."""
    echoes = sorted(
        (echo for finding in good.values() for echo in finding.response.curve.echoes),
        key=lambda echo: echo.delay_s,
    )
    starts = np.flatnonzero(np.diff([echo.delay_s * 1e3 for echo in echoes]) > SAME_ECHO_MS) + 1
    notes = []
    for group in np.split(
        np.array([(echo.delay_s, echo.strength_db, echo.ripple_db) for echo in echoes]), starts
    ):
        if 2 * len(group) >= len(good):
            delay_s, strength_db, ripple_db = np.median(group, axis=0)
            notes.append(
                f"An echo came {delay_s * 1e3:.1f} ms late, so its path is "
                f"{delay_s * speed_m_per_s * 100:.0f} cm longer. It was about {-strength_db:.0f} dB under "
                f"the direct sound, and its ripple of ±{ripple_db:.1f} dB was taken out."
            )
    if any(finding.near_responses for finding in good.values()):
        notes.append(
            "A surface is very near the beam, so the carrier columns are the mean of several positions."
        )
    return notes


def _method_notes(
    run: Run, good: Mapping[str, Finding], criterion: Criterion, speech: SpeechCriterion | None
) -> list[str]:
    distance_m, repeats = next(iter(good.values())).response.distance_m, run.options.repeats
    where = "" if np.isnan(distance_m) else f" at {distance_m:.2f} m"
    notes = [
        f"The best carrier is the peak of the phone's curve{where}. Its range is the band within "
        f"{run.options.band_db:g} dB of that peak. Intervals are 95 %.",
        f"The maximum distance is for a tone at full depth, heard directly. There it is "
        f"{criterion.margin_db:g} dB above a talker at the emitter ({criterion.talker_db_spl:g} dB SPL at "
        f"5 cm). Its interval includes the meter's ±{run.conditions.meter_tolerance_db} dB, its place "
        "and the room."
        if run.conditions.has_meter
        else "Without a meter, levels are relative and there is no distance.",
        "The emitter's response is taken out of the carrier columns."
        if run.conditions.emitter_curve
        else "The emitter's response is part of these figures.",
    ]
    if speech:
        notes.insert(
            2,
            f"Speech is hidden as far as the default shadow, at this bench's {speech.depth:.0%} depth, "
            "lowers that talker by 3 dB. This is a prediction for an ordinary room, which "
            "`micbench run distance` can check.",
        )
    if not all(finding.is_confirmed for finding in good.values()):
        notes.append(
            "Unconfirmed: no meter and no second position ruled out the emitter's own audible distortion."
        )
    if len(run.phones) > 1 and run.header.origin != "imported":
        notes.append(
            f"The figures rest on {repeats} seatings, with the stack shuffled each time."
            if repeats > 1
            else "The figures rest on one seating, so echoes from a phone's neighbours in the stack count "
            "as its own. `micbench doctor --stack` checks that, and --repeats shuffles the stack."
        )
    return notes + _echo_notes(good, run.conditions.air.speed_m_per_s)


def report_table3(run: Run, report: Report) -> None:
    """Write Table III and its plots into `report`, from a `run` with the options and takes of `table3`."""
    options = run.options
    criterion = Criterion(options.margin_db, options.talker_db_spl)
    depths = [take.tags["depth"] for take in run.takes if take.label == CALIBRATION]
    speech = SpeechCriterion(talker_db_spl=options.talker_db_spl, depth=depths[0]) if depths else None
    seatings = [
        findings(run, seating, criterion, options.band_db, options.law_tolerance_db)
        for seating in sorted({take.placement.seating for take in run.takes})
    ]
    results: dict[str, Sequence[Finding | Problem]] = {
        phone.name: [seating[phone.name] for seating in seatings if phone.name in seating]
        for phone in run.phones
    }
    rows = pd.DataFrame(
        [table3_row(phone, results[phone.name], criterion, speech) for phone in run.phones],
        columns=list(COLUMNS),
    )
    good = {
        phone: first
        for phone, own in results.items()
        if (first := next((result for result in own if isinstance(result, Finding)), None))
    }
    unit = "dB SPL" if run.conditions.has_meter else "dB against the pilot"
    witnessed, is_imported = stacked_with(run.phones, good), run.header.origin == "imported"
    question = "is the amplifier on, and aimed?" + " Was the file played at 192 kHz?" * is_imported
    notes = [
        _phone_note(row, unit, row.phone in witnessed, question) for row in rows.itertuples() if row.note
    ]
    if good:
        carrier_hz, count = shared_carrier(Band.of(finding.response) for finding in good.values())
        report.verdict(
            f"Best shared carrier: {carrier_hz / 1e3:.1f} kHz, "
            f"inside the range of {count} of {len(rows)} phones."
        )
        notes += _method_notes(run, good, criterion, speech)
        _plot_responses(report, good, options.band_db, unit)
        _plot_distances(report, good, criterion)
    if not is_imported:
        notes.append(
            report.conditions(f"drive {run.drive_vpp:g} Vpp", "depth 100 %", f"repeats {options.repeats}")
        )
    # A phone that does not demodulate is a result, once another in its stack has shown that the bench works.
    all_have_results = (rows.status.isin([Status.OK, NO_DEMODULATION]) & rows.phone.isin(witnessed)).all()
    report.table(
        "table3", rows, title=TITLE, notes=notes, shown=shown_table3(rows), judged=not all_have_results
    )


def _plot_responses(report: Report, good: Mapping[str, Finding], band_db: float, unit: str) -> None:
    bands = {phone: Band.of(finding.response) for phone, finding in good.items()}
    curves = (
        pd.DataFrame({"phone": phone, "carrier_khz": band.carriers_hz / 1e3, "level_db": band.level_db})
        for phone, band in bands.items()
    )
    report.data("curves", pd.concat(curves))
    caption = (
        "Dots are single steps, and lines the curves without the ripple of echoes. "
        "A triangle marks the best carrier, and bars the ends of the range."
    )
    with report.axes(
        "response", "Response per phone", "Carrier (kHz)", f"Demodulated level ({unit})", caption=caption
    ) as axes:
        for phone, finding in good.items():
            response, curve, colour = finding.response, finding.response.curve, report.colour(phone)
            axes.plot(
                response.points.carrier_hz / 1e3, response.points.level_db, ".", color=colour, ms=1, alpha=0.5
            )
            axes.plot(
                curve.frequency_hz[::3] / 1e3, curve.level_db[::3], label=phone, lw=0.9, **report.style(phone)
            )
            axes.plot(response.best.hz / 1e3, response.peak_db, "v", color=colour, ms=3.5)
            edges_hz = np.array([edge.hz for edge in (response.low, response.high) if not edge.bound])
            axes.plot(edges_hz / 1e3, curve.at(edges_hz), "|", color=colour, ms=6, mew=1.2)
        peaks_db = [finding.response.peak_db for finding in good.values()]
        axes.set_ylim(min(peaks_db) - band_db - 15, max(peaks_db) + 3)


def _plot_distances(report: Report, good: Mapping[str, Finding], criterion: Criterion) -> None:
    distances = {phone: tone_distance(finding, criterion) for phone, finding in good.items()}
    if not report.run.conditions.has_meter:
        return
    caption = (
        "Lines are the direct sound, and dots the levels at each position, which echoes also move. "
        "A diamond marks the maximum distance, where a line meets the dashed one."
    )
    with report.axes(
        "distance",
        "Level against distance",
        "Distance (m)",
        "Level on the best carrier (dB SPL)",
        log_x=True,
        caption=caption,
    ) as axes:
        for phone, finding in good.items():
            law, colour = finding.law, report.colour(phone)
            at_m, offsets_db = np.transpose(
                [(position.distance_m, position.offset_db) for position in law.positions]
            )
            axes.plot(at_m, law.predicted_db(at_m) + offsets_db, "o", color=colour, ms=2.5)
            line_m = np.geomspace(*finding.visited_m, 20)
            line_db = law.predicted_db(line_m) + [law.offset_db(distance_m)[0] for distance_m in line_m]
            axes.plot(line_m, line_db, label=phone, lw=0.9, **report.style(phone))
            if isinstance(distance := distances[phone], Distance) and not distance.bound:
                level_db = criterion.level_db_spl(distance.distance_m)
                axes.plot(distance.distance_m, level_db, "D", color=colour, mec="black", mew=0.5, ms=3.5)
        span_m = np.array(axes.get_xlim())
        axes.plot(
            span_m,
            criterion.level_db_spl(span_m),
            "k--",
            lw=0.8,
            label=f"talker + {criterion.margin_db:g} dB",
        )
