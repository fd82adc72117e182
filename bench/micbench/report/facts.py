"""What a page says of the runs behind it: their conditions, phones and invalid recordings."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from statistics import mean
from typing import cast

import pandas as pd

from micbench.report.sources import Sources
from micbench.report.tables import Link, Table
from micbench.runs.records import Entry, Phone, TakeEntry
from micbench.runs.run import Run
from micbench.runs.status import Status

COST_NOTE = "Sweep is the time that the first sweep took. Bench is the whole run's time, without the moves."
_RECORDERS = {
    "adb": "Android recorder",
    "browser": "recorder page in a browser",
    "app": "its own recording app",
}


def run_facts(run: Run) -> list[tuple[str, str]]:
    """Names and values. What the run does not know is left out."""
    header, conditions = run.header, run.conditions
    options = (f"{name} = {value}" for name, value in header.options.items() if value is not None)
    facts = {
        "Label": header.label,
        "Note": header.note,
        "Started": _date(header.started),
        "Emitter": conditions.emitter_name,
        "Carrier level": _carrier_level(run),
        "Exposure": conditions.safety,
        "Options": "; ".join(options),
        "Seed": str(header.seed),
        **{name.replace("_", " ").capitalize(): identity for name, identity in header.instruments.items()},
        "Versions": ", ".join(f"{name} {version}" for name, version in header.versions.items()),
    }
    return [(name, value) for name, value in facts.items() if value]


def phone_facts(phone: Phone) -> str:
    facts = (
        f"{phone.brand} {phone.model}".strip(),
        phone.os_build,
        _RECORDERS.get(phone.kind, phone.kind),
        phone.source and f"audio source {phone.source}",
        "the reference phone" * phone.is_reference,
    )
    return ", ".join(filter(None, facts))


def runs_table(sources: Sources) -> Table:
    """The runs of a report on several."""
    rows = pd.DataFrame(
        {
            "Run": Link(run.folder.resolve().name, run.folder / "report.html"),
            "Label": run.header.label,
            "Experiment": Path(run.header.experiment).stem,
            "Started": _date(run.header.started),
            "Origin": run.header.origin + ", partial" * run.is_partial,
            "Emitter": run.conditions.emitter_name,
            "Carrier level": _carrier_level(run),
            "Note": run.header.note,
        }
        for run in sources.runs
    )
    rows = rows.loc[:, (rows != "").any()]
    return Table("The runs", rows, rows, ())


def invalid_clips(takes: Sequence[TakeEntry]) -> Table | None:
    """A row for each phone and status other than "ok"."""
    clips = pd.DataFrame(
        {"phone": phone, "status": str(clip.status), "take": take.number, "detail": clip.detail}
        for take in takes
        for phone, clip in take.clips.items()
        if clip.status != Status.OK
    )
    if clips.empty:
        return None
    groups = clips.groupby(["phone", "status"], sort=False, as_index=False)
    rows = groups.agg(takes=("take", "size"), detail=("detail", "last"), take=("take", "last"))
    shown = rows.set_axis(["Phone", "Status", "Takes", "Last reason", "Last take"], axis="columns")
    return Table("Invalid recordings", rows, shown, ("These were left out of the results.",))


def bench_cost(entries: Sequence[Entry]) -> pd.DataFrame:
    """One row: the takes, the positions and the time that a run took."""
    takes = [entry for entry in entries if isinstance(entry, TakeEntry)]
    sweeps = (
        take
        for take in takes
        if take.attempts and len({step.carrier_hz for step in take.attempts[0].steps}) > 1
    )
    cost = {
        "takes": len(takes),
        "positions": sum(entry.moved for entry in entries),
        "sweep_s": next((round(take.own_s, 2) for take in sweeps), None),
        "bench_s": round(sum(entry.bench_s for entry in entries), 2),
    }
    return pd.DataFrame([cost])


def skipped_carriers(entries: Sequence[Entry]) -> str:
    """A note on the carriers that the exposure limits forbade, if there were any."""
    skipped_hz = {carrier_hz for entry in entries for carrier_hz in entry.skipped_hz}
    if not skipped_hz:
        return ""
    return (
        f"{len(skipped_hz)} carriers from {min(skipped_hz) / 1e3:g} to {max(skipped_hz) / 1e3:g} kHz "
        "were skipped at one drive or more: they would exceed the exposure limits."
    )


def _date(started: str) -> str:
    return f"{datetime.fromisoformat(started):%Y-%m-%d %H:%M %Z}" if started else ""


def _carrier_level(run: Run) -> str:
    conditions = run.conditions
    if conditions.carrier_db_spl is None:
        return ""
    where = f"at 1 m and {conditions.drive_vpp:g} Vpp, at the emitter's peak"
    text = f"{conditions.carrier_db_spl:.1f} dB SPL {where}"
    distance_m = run.header.options.get("distance_m")
    if all(isinstance(value, int | float) and value > 0 for value in (distance_m, run.drive_vpp)):
        points = conditions.emitter_curve or [(mean(conditions.band_hz), 0.0)]
        peak_hz, _ = max(points, key=lambda point: point[1])
        level_db_spl = conditions.carrier_at_db_spl(peak_hz, run.drive_vpp, cast(float, distance_m))
        text += f"; {level_db_spl:.1f} dB SPL at the phones, at {distance_m:g} m and {run.drive_vpp:g} Vpp"
    return text
