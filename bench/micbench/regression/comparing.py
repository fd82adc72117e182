"""What changed between two stored runs."""

from pathlib import Path

import pandas as pd

from micbench.regression.baseline import METRICS, Figure, Profile, with_immunity
from micbench.regression.comparison import Comparison, compare
from micbench.regression.profiles import profiles
from micbench.runs.records import OK
from micbench.runs.run import Run
from micbench.study.trends import stored_table

_REACH_OPTIONS = ("margin_db", "talker_db_spl")


def compare_runs(then: Path | str, now: Path | str) -> Comparison:
    """The first run serves as the baseline. Maximum distances are compared if both define them alike."""
    runs = Run(then), Run(now)
    criteria = {tuple(run.header.options.get(name) for name in _REACH_OPTIONS) for run in runs}
    return compare(*(_with_table3(run, with_reach=len(criteria) == 1) for run in runs))


def _with_table3(run: Run, with_reach: bool) -> dict[str, Profile]:
    """Table III knows more than its sweeps do: the reach, and problems found after them."""
    found = with_immunity(profiles(run))
    for _, row in stored_table(run, "table3").iterrows():
        profile = found.get(row.phone)
        if not profile or not profile.figures:
            continue
        if row.status != OK:
            found[row.phone] = profile.model_copy(update={"status": row.status, "detail": row.note})
        elif with_reach and pd.notna(row.max_distance_m):
            reach = Figure(
                value=row.max_distance_m,
                limit=METRICS["max_distance_m"].limit * row.max_distance_m,
                bound=row.distance_bound if pd.notna(row.distance_bound) else None,
            )
            found[row.phone] = profile.model_copy(
                update={"figures": profile.figures | {"max_distance_m": reach}}
            )
    return found
