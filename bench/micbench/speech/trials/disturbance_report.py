"""The table and plot of babble's level against distance."""

import pandas as pd

from micbench.report.report import Report
from micbench.speech.trials.masking_report import in_setting, with_intervals
from micbench.speech.trials.protection_report import speech_label


def report_disturbance(report: Report, rows: pd.DataFrame, clear_db: float) -> None:
    """From `over_background`, which flags what is within `clear_db` of the background."""
    options, at_floor = report.run.options, rows.floor != ""
    shown = rows.drop(columns="alone_high_db_spl").round({"background_db_spl": 1})
    shown["alone_db_spl"] = [
        f"at most {bound:.1f}" if floor else f"{level:.1f}"
        for level, bound, floor in zip(rows.alone_db_spl, rows.alone_high_db_spl, at_floor, strict=True)
    ]
    notes = [
        "Level is the A-weighted mean of the readings, background included; in brackets, its 95 % interval. "
        f"The meter's own ±{report.run.conditions.meter_tolerance_db:g} dB comes on top.",
        "Alone is the babble with the background taken out. At the floor only a bound is known: the meter "
        f"was at the lower end of its range, or read less than {clear_db:g} dB over the background.",
        f"The babble was set to {options.level_db_spl:g} dB at {min(options.distances_m):g} m. "
        f"Speech: {speech_label(report.run)}.",
    ]
    title = in_setting(report, "Babble's level against distance")
    report.table(
        "disturbance", rows, title=title, notes=notes, shown=with_intervals(shown, {"level_db_spl": 1})
    )
    with report.axes("disturbance", title, "Distance (m)", "Level (dB SPL, A-weighted)", log_x=True) as axes:
        for kind, its in rows.groupby("noise", sort=False):
            (line,) = axes.plot(its.distance_m, its.level_db_spl, "o-", label=kind, ms=4, lw=1.3)
            axes.vlines(
                its.distance_m, its.level_low_db_spl, its.level_high_db_spl, color=line.get_color(), lw=1
            )
        quiet, flagged = rows.drop_duplicates("distance_m"), rows[at_floor]
        axes.plot(quiet.distance_m, quiet.background_db_spl, "--", color="0.4", label="background", lw=1.3)
        if len(flagged):
            axes.plot(flagged.distance_m, flagged.level_db_spl, "kx", label="at the floor", ms=9)
