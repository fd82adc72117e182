"""Each phone's figures over time, against the limits that were in force."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from micbench.regression.baseline import METRICS, Figure, FigureName, usual_limit
from micbench.regression.comparison import NOT_JUDGED, Check
from micbench.regression.setups import distance_criterion, has_sweep, setup_of
from micbench.runs.run import Run

COLUMNS = (
    *("phone", "origin", "run", "started", "setup"),
    *("check", "value", "baseline", "limit", "unit", "verdict"),
)


def history(runs: Sequence[Run], rows: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    """A row for each run, phone and figure. `setup` numbers a phone's setups, which are judged apart.

    `rows` are the runs' tables of figures, oldest first, and `verdicts` the suite's. A figure is held to the
    last baseline that the suite used under that setup, or else to its first value with the usual limit.
    """
    setups = {
        (str(run.folder), phone.name): (setup_of(run, phone), distance_criterion(run))
        for run in runs
        if has_sweep(run)
        for phone in run.phones
    }
    used = {
        (row["run"], row["phone"], row["check"]): Figure(value=row["baseline"], limit=row["limit"])
        for row in verdicts.to_dict("records")
        if _is_number(row["limit"]) and pd.isna(row["note"])  # A note says why it could not be compared.
    }
    in_force: dict[tuple, Figure] = {}
    numbers: dict[tuple, dict] = {}
    records = []
    for row in rows.to_dict("records"):
        run, phone = row["run"], row["phone"]
        if (run, phone) not in setups:
            continue
        setup, criterion = setups[run, phone]
        known = numbers.setdefault((phone, setup.origin), {})
        number = known.setdefault(setup, len(known) + 1)
        for name, figure in _figures(row):
            key = phone, setup.origin, number, name, criterion if name == "max_distance_m" else None
            baseline = in_force[key] = used.get((run, phone, name)) or in_force.get(key, figure)
            verdict = (
                NOT_JUDGED if baseline is figure else Check(name, baseline, figure, baseline.limit).verdict
            )
            judged = figure.value, baseline.value, baseline.limit, METRICS[name].unit, verdict
            records.append((phone, setup.origin, run, row["started"], number, name, *judged))
    return pd.DataFrame(records, columns=list(COLUMNS))


def _figures(row: dict) -> Iterator[tuple[FigureName, Figure]]:
    if _is_number(row.get("low_khz")) and _is_number(row.get("high_khz")):
        errors_khz = row.get("low_error_khz", math.nan), row.get("high_error_khz", math.nan)
        row = row | {
            "centre_khz": (row["low_khz"] + row["high_khz"]) / 2,
            "centre_error_khz": math.hypot(*errors_khz) / 2,
        }
    for name in METRICS:
        if _is_number(value := row.get(name, math.nan)):
            error = row.get(name.replace("_khz", "_error_khz"), 0) if name.endswith("_khz") else 0
            yield name, Figure(value=value, limit=usual_limit(name, value, error))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
