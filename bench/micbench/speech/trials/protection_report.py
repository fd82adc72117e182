"""Tables and plots of what shadows changed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from micbench.analysis.intervals import MIN_FOR_INTERVAL, interval_columns
from micbench.report.plots import heading
from micbench.report.report import Report
from micbench.runs.run import Run
from micbench.runs.status import Status
from micbench.speech.corpus import open_corpus
from micbench.speech.nec.shadow_level import PROTECTING_FALL_DB
from micbench.speech.trials.protection import CHANGES, TALKERS, speech_distances

MAX_CLIPPED_PERCENT = 1
SDR_NOTE = (
    "SDR (signal-to-distortion ratio) is one talker's power in the recording against everything else in it."
)


def speech_label(run: Run) -> str:
    """A name for the `run`'s speech: the folder of its corpus or its own trials, or the built-in set."""
    folder = run.header.options.get("shadow_files") or run.header.options.get("corpus")
    return Path(folder).name if folder else open_corpus().label


def scene_notes(report: Report, rows: pd.DataFrame) -> list[str]:
    """Notes for a table of a Scene's `rows`: the conditions, and whatever weakened a shadow.

    It fails the report if a cancelling shadow could not be calibrated.
    """
    options = report.run.options
    shadowed = rows.dropna(subset="carrier_hz")
    level = f"{options.talker_db_spl:g} dB SPL at 5 cm (A-weighted)"
    if report.run.conditions.meter_tolerance_db is None:
        level = "an unknown level, since the bench has no meter"
    is_folder = getattr(options, "shadow_files", None) or getattr(options, "corpus", None)
    speech = ("the folder " if is_folder else "") + speech_label(report.run)
    notes = [f"Speech: {speech}. The talkers stand at the emitter, at {level}."]
    for (shadow, at_m), group in shadowed.groupby(["shadow", shadowed.distance_m.round(2)], sort=False):
        notes += _weakened(report, shadow, at_m, group)
    if corrected_for := [name for name in _tag(shadowed, "corrected_for").unique() if name]:
        notes.append(f"The cancelling shadow is corrected for {', '.join(corrected_for)}.")
    elif rows["take"].is_unique:
        notes.append(f"Recorded by {' and '.join(rows.phone.unique())}.")
    conditions = [
        f"distance {_listed(shadowed.distance_m)} m",
        f"carrier {_listed(shadowed.carrier_hz / 1e3)} kHz",
        f"drive {_listed(shadowed.drive_vpp)} Vpp",
    ]
    if len(depths := _tag(shadowed, "depth")):
        conditions.append(f"AM depth {_listed((100 * depths).round())} %")
    if hasattr(options, "route"):
        conditions.append(f"scheme {options.scheme}, route {options.route}")
    return [*notes, report.conditions(*conditions)]


def _tag(rows: pd.DataFrame, name: str) -> pd.Series:
    """The values of a tag that only some takes have."""
    return rows.get(name, pd.Series(dtype=float)).dropna()


def _weakened(report: Report, shadow: str, at_m: float, rows: pd.DataFrame) -> Iterator[str]:
    corrected_for = _tag(rows, "corrected_for")
    if not corrected_for.all():
        report.fail(
            f"At {at_m:g} m the chosen phone did not hear the emitter's calibration, so {shadow} went out "
            "uncorrected. Is the amplifier on, and is this one of the phone's carriers?"
        )
    if (clipped := _tag(rows, "clipped_percent").median()) > MAX_CLIPPED_PERCENT:
        cure = ""
        if len(needed_vpp := _tag(rows, "needed_vpp")):
            cure = f" To arrive whole it needs a --drive of about {needed_vpp.max():g} Vpp."
        yield f"At {at_m:g} m, {clipped:.0f} % of the samples of {shadow} were over full scale.{cure}"


def _listed(values: pd.Series) -> str:
    return " / ".join(f"{value:g}" for value in sorted(set(values.round(2))))


def report_medians(
    report: Report,
    name: str,
    summary: pd.DataFrame,
    title: str,
    notes: Sequence[str],
    *,
    shown: pd.DataFrame | None = None,
) -> None:
    """Add a `summary` from `medians` as the table `name`, with each interval beside its figure.

    `shown` is the summary with the columns that people should see, if those differ from the CSV file's.
    """
    shown = (summary if shown is None else shown).round(
        {column: 1 for column in summary if column.endswith(("_db", "_db_spl"))}
    )
    for column in CHANGES:
        low, high = interval_columns(column)
        figures = zip(summary[column], summary[low], summary[high], strict=True)
        shown = shown.drop(columns=[low, high]).assign(**{column: [change_text(*row) for row in figures]})
    method = (
        "Medians over the mixtures. A change is in a talker's SDR, against the same mixture with no shadow. "
        f"In brackets is its 95 % interval, given {MIN_FOR_INTERVAL} mixtures or more."
    )
    if "target_words" in summary:
        method += " Words are counted over the sentences that have a transcript and were played to their end."
    rows = summary.assign(speech=speech_label(report.run))
    notes = [method, SDR_NOTE, *notes]
    report.table(name, rows, title=title, notes=notes, shown=shown.rename(columns=heading))


def change_text(value: float, low: float = np.nan, high: float = np.nan) -> str:
    if np.isnan(value):
        return ""
    return f"{value:+z.1f}" + ("" if np.isnan(low) else f" [{low:+z.1f}, {high:+z.1f}]")


def report_speech_distances(report: Report, summary: pd.DataFrame) -> None:
    """Add the table `speech_distance` and the verdict, from `medians` by phone, shadow and distance."""
    rows = speech_distances(summary)
    distances = [_distance(row) for _, row in rows.iterrows()]
    shown = rows[["phone", "shadow", "status"]].rename(columns=heading)
    shown.insert(2, "Speech distance (m)", distances)
    note = (
        f"The speech distance is how far away the shadow still lowers the target's median SDR by "
        f"{PROTECTING_FALL_DB} dB. It is interpolated between the distances tested. In brackets is its 95 % "
        "interval over the mixtures, where both ends lie among those distances."
    )
    report.table("speech_distance", rows, title="How far the shadow protects", notes=[note], shown=shown)
    protected = rows[(rows.status == Status.OK) & (rows.bound != "less than")]
    if len(protected):
        best = protected.loc[protected.speech_distance_m.idxmax()]
        report.verdict(
            f"The shadow {best.shadow} carries furthest on {best.phone}: it lowers the target by "
            f"{PROTECTING_FALL_DB} dB out to {f'{best.bound} {best.speech_distance_m:.2f}'.strip()} m"
        )
    elif (rows.status == Status.OK).any():
        report.verdict(f"No shadow lowered the target by {PROTECTING_FALL_DB} dB at any distance tested")


def _distance(row: pd.Series) -> str:
    if np.isnan(row.speech_distance_m):
        return ""
    interval = f" [{row.speech_low_m:.2f}, {row.speech_high_m:.2f}]"
    has_interval = not np.isnan(row.speech_low_m + row.speech_high_m)
    return f"{row.bound} {row.speech_distance_m:.2f}".strip() + interval * has_interval


def plot_bars(
    report: Report, name: str, summary: pd.DataFrame, *, x: str, y: str, by: str, title: str
) -> None:
    """Plot the column `y` as bars: a group for each value of `x`, and in it a bar for each value of `by`."""
    summary, (low, high) = summary.dropna(subset=y), interval_columns(y)
    places, groups = list(summary[x].unique()), summary.groupby(by, sort=False)
    has_intervals = low in summary and summary[low].notna().any()
    caption = "A black line on a bar is its 95 % interval." if has_intervals else ""
    with report.axes(name, title, heading(x), heading(y), caption=caption) as axes:
        for index, (label, group) in enumerate(groups):
            at = [places.index(place) + 0.8 * ((index + 0.5) / len(groups) - 0.5) for place in group[x]]
            axes.bar(at, group[y], 0.75 / len(groups), label=label)
            if has_intervals:
                axes.vlines(at, group[low], group[high], color="0.2", lw=0.7)
        axes.axhline(0, color="0.2", lw=0.6)
        axes.set_xticks(range(len(places)), map(str, places))


def plot_changes(report: Report, name: str, summary: pd.DataFrame, *, x: str, title: str) -> None:
    """Plot both talkers' changes side by side, against the column `x` of a `summary` from `medians`."""
    parts = []
    for talker in TALKERS:
        names = {f"{talker}_change{end}": f"sdr_change{end}" for end in ("_db", "_low_db", "_high_db")}
        parts.append(summary[[x, *names]].rename(columns=names).assign(talker=talker))
    plot_bars(report, name, pd.concat(parts), x=x, y="sdr_change_db", by="talker", title=title)
