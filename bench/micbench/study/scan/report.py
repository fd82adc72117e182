"""A scan's tables, heat maps and polar plots."""

from collections.abc import Mapping

import pandas as pd

from micbench.regression.setups import level_unit
from micbench.report.report import Report
from micbench.runs.status import Status
from micbench.study.scan.cells import AXES, MIN_SNR_DB, scan_cells
from micbench.study.scan.grid import Grid

_WORDS = {
    "carrier_khz": ("carrier", "{:g} kHz"),
    "distance_m": ("distance", "{:g} m"),
    "drive_vpp": ("drive", "{:g} Vpp"),
    "angle_deg": ("angle", "{:g}°"),
    "condition": ("condition", "{}"),
}


def report_scan(report: Report, grid: Grid) -> None:
    """Report the cells of `grid` from the report's run."""
    grid = grid.with_defaults(report.run)
    cells = scan_cells(report.run, grid)
    report.data("scan", cells)
    _report_phones(report, cells)
    heard = cells[cells.status == Status.OK]
    if heard.empty:
        return
    report.verdict(f"{len(heard):,} of {len(cells):,} cells have a level")
    if len(grid.conditions) > 1:
        _report_conditions(report, cells)
    # A plot shows one or two axes. The others are held where the levels are highest.
    held = {
        "distance_m": grid.distances_m[0],
        "drive_vpp": grid.drives_vpp[-1],
        "angle_deg": min(grid.angles_deg, key=abs, default=0.0),
        "condition": next(iter(grid.conditions), ""),
    }
    _plot(report, cells, held)


def _report_phones(report: Report, cells: pd.DataFrame) -> None:
    level, rows = _level_column(report), []
    for phone, own in cells.groupby("phone", sort=False):
        counts = own.status.value_counts()
        row = {"phone": phone, "status": Status.OK if Status.OK in counts else counts.index[0]}
        if Status.OK in counts:
            strongest = own.loc[own.level_db.idxmax()]
            row |= strongest[[level, "level_error_db", *_varying(cells), "take"]].to_dict()
        lacking = [f"{count} {status}" for status, count in counts.items() if status != Status.OK]
        rows.append(row | {"cells_without_a_level": ", ".join(lacking)})
    notes = [
        f"A level is that of the demodulated tone, in {level_unit(report.run)}, on the beam's axis. "
        "It includes the room's echoes, and any audible distortion of the emitter itself.",
        "The error is a 95 % interval, from the noise, the meter and its place. "
        f"A cell less than {MIN_SNR_DB} dB above the noise is under the noise. scan.csv holds every cell.",
        report.conditions(),
    ]
    report.table("scan_phones", pd.DataFrame(rows), title="Each phone's strongest cell", notes=notes)


def _report_conditions(report: Report, cells: pd.DataFrame) -> None:
    first = cells.condition.iloc[0]
    cell = [cells[name] for name in ("phone", *AXES) if name != "condition"]
    before_db = cells.level_db.where(cells.condition == first).groupby(cell).transform("first")
    changes = cells.assign(change_db=cells.level_db - before_db)[cells.condition != first]
    rows = changes.groupby(["phone", "condition"], sort=False).change_db.agg(
        median_change_db="median", lowest_change_db="min", highest_change_db="max", cells="count"
    )
    note = (
        "Only cells with a level in both conditions count, so a loss into the noise may be larger than this."
    )
    report.table(
        "scan_conditions", rows.reset_index(), title=f'Changes in level from "{first}"', notes=[note]
    )


def _level_column(report: Report) -> str:
    return "level_db_spl" if report.run.conditions.has_meter else "level_db"


def _varying(cells: pd.DataFrame) -> list[str]:
    return [axis for axis in AXES if cells[axis].nunique() > 1]


def _plot(report: Report, cells: pd.DataFrame, held: Mapping[str, object]) -> None:
    level, varying = _level_column(report), _varying(cells)
    if "angle_deg" in varying:
        for condition in cells.condition.unique():
            rows, where = _slice(cells, {**held, "condition": condition}, "angle_deg")
            name = f"angle-{condition}" if "condition" in varying else "angle"
            report.polar(name, rows, value=level, by="phone", title=f"Level against angle {where}")
    if len(varying) > 1:
        across, *others = varying
        for down in [axis for axis in others if axis != "angle_deg"] or others:
            rows, where = _slice(cells, held, across, down)
            name = f"{_WORDS[across][0]}-{_WORDS[down][0]}"
            report.heat_map(name, rows, x=across, y=down, value=level, by="phone", title=f"Level {where}")
    elif varying and varying != ["angle_deg"]:
        rows, where = _slice(cells, held, *varying)
        rows = rows.assign(
            low_db=rows[level] - rows.level_error_db, high_db=rows[level] + rows.level_error_db
        )
        name = _WORDS[varying[0]][0]
        title = f"Level against {name} {where}"
        report.plot(
            name, rows, x=varying[0], y=level, by="phone", title=title, interval=("low_db", "high_db")
        )


def _slice(cells: pd.DataFrame, held: Mapping[str, object], *shown: str) -> tuple[pd.DataFrame, str]:
    """The cells in which only the `shown` axes vary, and words that say where the others are held."""
    values = {axis: value for axis, value in held.items() if axis not in shown}
    rows = cells[(cells[list(values)] == pd.Series(values)).all(axis="columns")]
    varying = _varying(cells)
    words = [
        _WORDS[axis][1].format(value)
        for axis, value in values.items()
        if axis in ("distance_m", "drive_vpp", *varying)
    ]
    if "carrier_khz" not in shown:
        strongest_khz = (
            cells.dropna(subset="level_db").sort_values("level_db").groupby("phone").carrier_khz.last()
        )
        rows = rows[rows.carrier_khz == rows.phone.map(strongest_khz)]
        words.append(
            "each phone's strongest carrier"
            if "carrier_khz" in varying
            else f"{cells.carrier_khz.iloc[0]:g} kHz"
        )
    return rows, f"at {', '.join(words)}"
