"""The table and plot of babble's level against distance."""

from collections.abc import Sequence

from micbench.report.report import Report
from micbench.runs.records import Reading
from micbench.speech.trials.disturbance import over_background
from micbench.speech.trials.loudness import CLEAR_OF_BACKGROUND_DB
from micbench.speech.trials.masking_report import in_setting, with_intervals
from micbench.speech.trials.protection_report import speech_label


def report_disturbance(report: Report, readings: Sequence[Reading], backgrounds: Sequence[Reading]) -> None:
    """Add the table and plot of babble's level, from the meter's `readings` and `backgrounds`."""
    rows = over_background(readings, backgrounds)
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
        f"was at the end of its range, or less than {CLEAR_OF_BACKGROUND_DB} dB over the background.",
        f"The babble was set to {options.level_db_spl:g} dB at {min(options.distances_m):g} m. "
        f"Speech: {speech_label(report.run)}.",
    ]
    title = in_setting(report, "Babble's level against distance")
    report.table(
        "disturbance", rows, title=title, notes=notes, shown=with_intervals(shown, {"level_db_spl": 1})
    )
    labels, caption = ("Distance (m)", "Level (dB SPL, A-weighted)"), "Vertical lines are 95 % intervals."
    with report.axes("disturbance", title, *labels, log_x=True, caption=caption) as axes:
        for kind, its in rows.groupby("noise", sort=False):
            (line,) = axes.plot(its.distance_m, its.level_db_spl, "o-", label=kind, ms=3)
            axes.vlines(
                its.distance_m, its.level_low_db_spl, its.level_high_db_spl, color=line.get_color(), lw=0.7
            )
        quiet, flagged = rows.drop_duplicates("distance_m"), rows[at_floor]
        axes.plot(quiet.distance_m, quiet.background_db_spl, "--", color="0.4", label="background")
        if len(flagged):
            axes.plot(flagged.distance_m, flagged.level_db_spl, "kx", label="at the floor", ms=6)
