"""What a page says of the runs behind it: their conditions, phones and invalid recordings."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import pandas as pd

from micbench.report.sources import Sources
from micbench.report.tables import Link, Table
from micbench.runs.records import OK, Phone, TakeEntry
from micbench.runs.run import Run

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
        if clip.status != OK
    )
    if clips.empty:
        return None
    groups = clips.groupby(["phone", "status"], sort=False, as_index=False)
    rows = groups.agg(takes=("take", "size"), detail=("detail", "last"), take=("take", "last"))
    shown = rows.set_axis(["Phone", "Status", "Takes", "Last reason", "Last take"], axis="columns")
    return Table("Invalid recordings", rows, shown, ("These were left out of the results.",))


def _date(started: str) -> str:
    return f"{datetime.fromisoformat(started):%Y-%m-%d %H:%M %Z}" if started else ""


def _carrier_level(run: Run) -> str:
    conditions = run.conditions
    if conditions.carrier_db_spl is None:
        return ""
    where = f"at 1 m and {conditions.drive_vpp:g} Vpp, at the emitter's peak"
    return f"{conditions.carrier_db_spl:.1f} dB SPL {where}"
