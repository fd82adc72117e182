"""Many runs' tables as one DataFrame."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from micbench.errors import InputError
from micbench.runs.run import Run
from micbench.study.stored import PHONE_TABLES, experiment_name, find_runs, started, stored_table

RUN_COLUMNS = ("run", "started", "experiment", "label", "origin", "is_partial")


def trends(folder: Path | str = "results", table: str | None = None) -> pd.DataFrame:
    """The rows of every run under `folder`, oldest first, each with its run's date and conditions.

    `table` names the table to read. By default they are Table III and the regression suite's, which have
    one row per run and phone. A run that cannot be read is left out, with a warning.
    """
    runs, unopened = find_runs(folder)
    rows, unread = rows_of(runs, [table] if table else PHONE_TABLES)
    for problem in (*unopened, *unread):
        warnings.warn(f"left out of the trends: {problem}", stacklevel=2)
    return rows


def rows_of(runs: Iterable[Run], tables: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """The rows of these tables, each with its run's particulars, and why any table could not be read."""
    records, problems = [], []
    for run in runs:
        try:
            records += [record for table in tables for record in records_of(run, table)]
        except InputError as error:
            problems.append(str(error))
    rows = pd.DataFrame(records)
    return rows.reindex(columns=list(dict.fromkeys([*RUN_COLUMNS, *rows.columns]))), problems


def records_of(run: Run, table: str) -> list[dict]:
    """A table's own columns win over its run's."""
    header = run.header
    of_run = {
        "run": str(run.folder),
        "started": started(run),
        "experiment": experiment_name(run),
        "label": header.label,
        "is_partial": run.is_partial,
    }
    if header.origin != "imported":
        of_run["drive_vpp"] = run.drive_vpp
        of_run["distance_m"] = header.options.get("distance_m")
    of_phone = {
        phone.name: {"os_build": phone.os_build, "audio_source": phone.source} for phone in run.phones
    }
    rows = stored_table(run, table)
    records = (dict(zip(rows.columns, values, strict=True)) for values in rows.to_numpy(object))
    return [record | of_run | of_phone.get(record.get("phone", ""), {}) | record for record in records]
