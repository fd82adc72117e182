"""Runs as data: their headers and stored tables. Nothing here opens audio, so hundreds read in a second."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from micbench.errors import InputError
from micbench.regression.setups import emitter_curve_name, level_unit
from micbench.report.text import spreadsheet_safe
from micbench.runs.run import JOURNAL, Run

PHONE_TABLES = ("table3", "regression")  # A row for each phone. Their figures have the same names.
_TEXT_COLUMNS = dict.fromkeys(("phone", "model", "brand", "condition", "note"), str)


def open_runs(folders: Iterable[Path | str]) -> list[Run]:
    """The runs in these folders, oldest first. A folder that is named twice counts once."""
    runs = {}
    for folder in map(Path, folders):
        if _is_report(folder):
            raise InputError(f"{folder} is a report and not a run. Give the runs that it was made from")
        runs[folder.resolve()] = Run(folder)
    return sorted(runs.values(), key=started)


def find_runs(folder: Path | str) -> tuple[list[Run], list[str]]:
    """Every run under the folder, oldest first, and why any other could not be opened."""
    if not Path(folder).is_dir():
        raise InputError(f"there is no folder {folder}")
    runs, problems = [], []
    for journal in sorted(_journals(Path(folder))):
        try:
            runs.append(Run(journal.parent))
        except InputError as error:
            problems.append(str(error))
    return sorted(runs, key=started), problems


def _journals(folder: Path) -> Iterable[Path]:
    """It does not look inside a run, which may have thousands of takes."""
    if (folder / JOURNAL).is_file():
        return [folder / JOURNAL]
    return [journal for inner in folder.glob("*/") if not inner.is_symlink() for journal in _journals(inner)]


def started(run: Run) -> pd.Timestamp:
    return pd.Timestamp(run.header.started)


def experiment_name(run: Run) -> str:
    return Path(run.header.experiment).stem


def folder_name(run: Run) -> str:
    return run.folder.resolve().name


def stored_table(run: Run, table: str) -> pd.DataFrame:
    """Empty if the run has no such table. Phones get their names back, be they "007", "NA" or "=1"."""
    path = run.folder / "tables" / f"{table}.csv"
    if not path.is_file():
        return pd.DataFrame()
    try:
        rows = pd.read_csv(path, dtype=_TEXT_COLUMNS, keep_default_na=False, na_values=[""])
        _check_columns(rows, table in PHONE_TABLES)
        if "phone" in rows:
            names = {spreadsheet_safe(phone.name): phone.name for phone in run.phones}
            rows["phone"] = [names.get(name, name) for name in rows.phone]
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Rebuild it: micbench analyze {run.folder}") from error
    return rows


def _check_columns(rows: pd.DataFrame, has_figures: bool) -> None:
    """A table that was edited in a spreadsheet may have lost columns, or have text in place of numbers."""
    for column in ("origin", "phone", "status") if has_figures else ("origin",):
        if column not in rows or rows[column].isna().any():
            raise ValueError(f"its {column} column is missing or has a gap")
    for column in rows.select_dtypes(exclude="number") if has_figures else ():
        if column.endswith(("_khz", "_m", "_db")):
            raise ValueError(f"its {column} column holds text")


def shown_tables(run: Run) -> dict[str, tuple[str, pd.DataFrame]]:
    """The title and cells of each table in the run's report, as people read them there."""
    tables = {}
    for path in sorted((run.folder / "tables").glob("*.md")):
        lines = path.read_text("utf-8-sig", "replace").splitlines()
        cells = [list(map(_unescaped, line[2:-2].split(" | "))) for line in lines if line.startswith("| ")]
        if cells and path.with_suffix(".csv").is_file():
            rows = [dict(zip(cells[0], row, strict=False)) for row in cells[1:]]
            tables[path.stem] = _unescaped(lines[0].strip("*")), pd.DataFrame(rows, columns=cells[0])
    return tables


def _unescaped(markdown: str) -> str:
    return re.sub(r"\\(.)", r"\1", markdown)


def settings(run: Run) -> dict[str, object]:
    """What a reader must know to compare the run with another: its bench, and its options."""
    header, conditions = run.header, run.conditions
    known: dict[str, object] = {"origin": header.origin, "experiment": experiment_name(run)}
    if header.origin in ("measured", "simulated"):
        known |= {
            "emitter": conditions.emitter_name,
            "emitter_curve": emitter_curve_name(run),
            "amplifier_gain_db": conditions.amplifier_gain_db,
            "level_unit": level_unit(run),
            "audio_source": " and ".join(sorted({phone.source for phone in run.phones})),
            "drive_vpp": run.drive_vpp,
        }
    return header.options | known


def _is_report(folder: Path) -> bool:
    return (folder / "report.html").is_file() and not (folder / JOURNAL).exists()


def check_report_folder(folder: Path) -> None:
    """Allow a new or empty folder, or one that holds an earlier report on several runs."""
    if not _is_report(folder) and (folder.is_file() or any(folder.glob("*"))):
        holds = "a run" if (folder / JOURNAL).exists() else "other files"
        raise InputError(f"{folder} already holds {holds}. Choose another --out")
