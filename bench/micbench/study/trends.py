"""Many runs' tables as one DataFrame."""

import warnings
from pathlib import Path

import pandas as pd

from micbench.errors import InputError
from micbench.report.text import spreadsheet_safe
from micbench.runs.run import JOURNAL, Run

PHONE_TABLES = ("table3", "regression")  # Their figures have the same names.
RUN_COLUMNS = ("run", "started", "experiment", "origin", "is_partial")


def stored_table(run: Run, table: str) -> pd.DataFrame:
    """Empty if the run has no such table. Phones get their names back, be they "007", "NA" or "=1"."""
    path = run.folder / "tables" / f"{table}.csv"
    if not path.is_file():
        return pd.DataFrame()
    try:
        rows = pd.read_csv(path, dtype={"phone": str, "model": str}, keep_default_na=False, na_values=[""])
        if "origin" not in rows:
            raise ValueError("it has no origin column")
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Rebuild it: micbench analyze {run.folder}") from error
    if "phone" in rows:
        rows["phone"] = rows.phone.replace({spreadsheet_safe(phone.name): phone.name for phone in run.phones})
    return rows


def trends(folder: Path | str = "results", table: str | None = None) -> pd.DataFrame:
    """The rows of every run under `folder`, oldest first, each with its run's date and conditions.

    By default they are those of Table III and of the regression suite: one per run and phone.
    A run that cannot be read is left out, with a warning.
    """
    if not Path(folder).is_dir():
        raise InputError(f"there is no folder {folder}")
    parts = []
    for journal in sorted(Path(folder).rglob(JOURNAL)):
        try:
            run = Run(journal.parent)
            tables = [stored_table(run, name) for name in ([table] if table else PHONE_TABLES)]
        except InputError as error:
            warnings.warn(f"left out of the trends: {error}", stacklevel=2)
            continue
        parts += [_with_provenance(rows, run) for rows in tables if not rows.empty]
    if not parts:
        return pd.DataFrame(columns=list(RUN_COLUMNS))
    rows = pd.concat(parts).sort_values("started", kind="stable", ignore_index=True)
    return rows[[*RUN_COLUMNS, *rows.columns.drop(list(RUN_COLUMNS))]]


def _with_provenance(rows: pd.DataFrame, run: Run) -> pd.DataFrame:
    header = run.header
    known = {
        "run": str(run.folder),
        "started": pd.Timestamp(header.started),
        "experiment": Path(header.experiment).stem,
        "is_partial": run.is_partial,
    }
    if header.origin != "imported":
        known["drive_vpp"] = header.options.get("drive_vpp") or run.conditions.drive_vpp
        known["distance_m"] = header.options.get("distance_m")
    if "phone" in rows:
        known["os_build"] = rows.phone.map({phone.name: phone.os_build for phone in run.phones})
        known["audio_source"] = rows.phone.map({phone.name: phone.source for phone in run.phones})
    return rows.assign(**{name: value for name, value in known.items() if name not in rows})
