"""Tables and plots of what shadows changed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from micbench.analysis.intervals import interval_columns
from micbench.report.plots import heading
from micbench.report.report import Report
from micbench.runs.records import OK
from micbench.runs.run import Run
from micbench.speech.corpus import open_corpus
from micbench.speech.trials.protection import CRITERIA, TALKERS, count_phones, medians, successes

MAX_CLIPPED_PERCENT = 1
MAX_OFF_AXIS_DB = 1
CHANGES = ("target_change_db", "other_change_db")


def speech_label(run: Run) -> str:
    """What the run's `corpus` or `shadow_files` option stood for."""
    folder = run.header.options.get("shadow_files") or run.header.options.get("corpus")
    return Path(folder).name if folder else open_corpus().label


def scene_notes(report: Report, rows: pd.DataFrame) -> list[str]:
    """The conditions of the shadowed rows, and whatever kept a shadow from arriving as it was made."""
    options, cast = report.run.options, rows.dropna(subset="carrier_hz")
    level = f"{options.talker_db_spl:g} dB SPL at 5 cm (A-weighted)"
    if report.run.conditions.meter_tolerance_db is None:
        level = "an unknown level, since the bench has no meter"
    notes = [f"Speech: {speech_label(report.run)}. The talkers stand at the emitter, at {level}."]
    for (shadow, at_m), group in cast.groupby(["shadow", cast.distance_m.round(2)], sort=False):
        if (clipped := group.clipped_percent.median()) > MAX_CLIPPED_PERCENT:
            cure = ": it needs more drive" if shadow == "cancel" else ""
            notes.append(f"At {at_m:g} m, {clipped:.0f} % of {shadow}'s samples were clipped{cure}.")
        if shadow == "cancel" and not group.corrected_for.all():
            report.fail(
                f"At {at_m:g} m the chosen phone did not hear the emitter's calibration, so cancel went out "
                "uncorrected. Is the amplifier on, and is this one of the phone's carriers?"
            )
    if "cancel" in set(cast.shadow) and (chosen := [name for name in cast.corrected_for.dropna() if name]):
        notes.append(f"Cancel is corrected for {chosen[0]}.")
    elif rows.phone.nunique() == 1:
        notes.append(f"Phone: {rows.phone.iloc[0]}.")
    listed = (
        f"{name} {_listed(cast[column] / scale)} {unit}"
        for name, column, scale, unit in (
            ("distance", "distance_m", 1, "m"),
            ("carrier", "carrier_hz", 1e3, "kHz"),
            ("drive", "drive_vpp", 1, "Vpp"),
        )
    )
    route = [f"{options.scheme} by {options.route}"] if hasattr(options, "route") else []
    return [*notes, *_beside_the_beam(report.run, cast), report.conditions(*listed, *route)]


def _beside_the_beam(run: Run, cast: pd.DataFrame) -> Iterator[str]:
    beam = cast.carrier_hz.max(), run.conditions.emitter_diameter_m
    for phone in run.phones:
        loss_db = float(run.conditions.air.off_axis_loss_db(*beam, phone.offset_m, cast.distance_m.min()))
        if loss_db > MAX_OFF_AXIS_DB and phone.name in set(cast.phone):
            yield f"{phone.name} stands beside the beam, where its shadow is {loss_db:.0f} dB weaker."


def _listed(values: pd.Series) -> str:
    return " / ".join(f"{value:g}" for value in sorted(set(values.round(2))))


def report_medians(
    report: Report, name: str, summary: pd.DataFrame, title: str, notes: Sequence[str]
) -> None:
    """A table from `medians`, with each interval beside its figure."""
    shown = summary.copy()
    for column in summary.select_dtypes("float"):
        stem = column.removesuffix("_db")
        if f"{stem}_low_db" in summary:
            figures = zip(
                summary[column], shown.pop(f"{stem}_low_db"), shown.pop(f"{stem}_high_db"), strict=True
            )
            shown[column] = [_with_interval(*each) for each in figures]
        elif column in shown and column.endswith("_db"):
            shown[column] = summary[column].round(1) + 0
    method = (
        "Medians over the mixtures. A change is in SDR, against no shadow; in brackets, its 95 % interval."
    )
    if "target_words" in summary:
        method += " Words are counted over the sentences that have a transcript and were played to their end."
    rows = summary.assign(speech=speech_label(report.run))
    report.table(name, rows, title=title, notes=[method, *notes], shown=shown.rename(columns=heading))


def _with_interval(value: float, low: float, high: float) -> str:
    if np.isnan(value):
        return ""
    return f"{value:+z.1f}" + ("" if np.isnan(low) else f" [{low:+z.1f}, {high:+z.1f}]")


def plot_bars(
    report: Report, name: str, summary: pd.DataFrame, *, x: str, y: str, by: str, title: str
) -> None:
    """A group of bars for each value of `x`, with the intervals that the summary has."""
    summary, (low, high) = summary.dropna(subset=y), interval_columns(y)
    places, groups = list(summary[x].unique()), summary.groupby(by, sort=False)
    with report.axes(name, title, heading(x), heading(y)) as axes:
        for index, (label, group) in enumerate(groups):
            at = [places.index(each) + 0.8 * ((index + 0.5) / len(groups) - 0.5) for each in group[x]]
            axes.bar(at, group[y], 0.75 / len(groups), label=label)
            if low in group:
                axes.vlines(at, group[low], group[high], color="0.2", lw=1)
        axes.axhline(0, color="0.2", lw=0.8)
        rotation, side = (20, "right") if len(places) > 6 else (0, "center")
        axes.set_xticks(
            range(len(places)), map(str, places), rotation=rotation, ha=side, rotation_mode="anchor"
        )
        axes.set_axisbelow(True)


def plot_changes(report: Report, name: str, summary: pd.DataFrame, *, x: str, title: str) -> None:
    """Both talkers' changes side by side."""
    parts = []
    for talker in TALKERS:
        names = {f"{talker}_change{end}": f"sdr_change{end}" for end in ("_db", "_low_db", "_high_db")}
        parts.append(summary[[x, *names]].rename(columns=names).assign(talker=talker))
    plot_bars(report, name, pd.concat(parts), x=x, y="sdr_change_db", by="talker", title=title)


def report_table4(report: Report, rows: pd.DataFrame) -> None:
    """From `against_controls`, with two shadow-off takes for each mixture."""
    run = report.run
    repeated = rows[(rows.shadow == "off") & rows.control.notna()]
    cast = rows[rows.shadow != "off"].assign(carrier_khz=lambda each: each.carrier_hz / 1e3)
    counts = pd.DataFrame(
        {
            "carrier_khz": carrier_khz,
            "criterion": criterion,
            **count_phones(repeated if criterion == "chance" else group, criterion, len(run.phones)),
        }
        for carrier_khz, group in cast.groupby("carrier_khz", sort=False)
        for criterion in CRITERIA
    )
    shown = counts[["carrier_khz", "criterion", "trials"]].rename(columns=heading)
    for count in range(1, len(run.phones) + 1):
        cells = counts[[f"at_least_{count}", f"share_low_{count}", f"share_high_{count}"]].to_numpy()
        shown[f"{count}+"] = [f"{hits:.0f} [{100 * low:.0f}-{100 * high:.0f}]" for hits, low, high in cells]
    conditions = scene_notes(report, rows)
    notes = [
        "Trials in which at least that many phones succeed; in brackets, the share's 95 % interval (%).",
        *(f"{name}: {meaning}." for name, meaning in CRITERIA.items()),
    ]
    if invalid := int((rows.status != OK).sum()):
        notes.append(f"{invalid} clips, or their controls, were invalid. None counts as a success.")
    title = f"Table IV: several recorders at once, shadow {cast.shadow.iloc[0]}"
    counts["speech"] = speech_label(run)
    report.table("table4", counts, title=title, notes=[*notes, *conditions], shown=shown)

    by = ["phone", "carrier_khz"]
    order = {phone.name: index for index, phone in enumerate(run.phones)}
    phones = medians(
        cast.sort_values("phone", key=lambda names: names.map(order), kind="stable"), by, CHANGES
    )
    for criterion in ("paper", "strict"):
        phones = phones.join(
            successes(cast, criterion).groupby([cast[n] for n in by]).sum().rename(criterion), by
        )
    phones["chance"] = phones.phone.map(successes(repeated, "chance").groupby(repeated.phone).sum())
    report_medians(report, "table4_phones", phones, "Each phone's successes", conditions)
    report.data("trials", rows)
    labelled = phones.assign(carrier=phones.carrier_khz.map("{:g} kHz".format))
    for talker, verb in zip(TALKERS, ("Hiding the target", "Keeping the other talker"), strict=True):
        plot_bars(report, talker, labelled, x="phone", y=f"{talker}_change_db", by="carrier", title=verb)
