"""What changed between stored runs."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from micbench.regression.baseline import Figure, Profile, usual_limit, with_immunity
from micbench.regression.comparison import Comparison, compare
from micbench.regression.profiles import profiles
from micbench.regression.setups import distance_criterion
from micbench.runs.run import Run
from micbench.runs.status import Status
from micbench.study.stored import stored_table


def compare_runs(then: Path | str, now: Path | str) -> Comparison:
    """Judge the run in the folder `now` against the run in the folder `then`.

    Each is a run of table3 or of the regression suite, or an import. The result has `failed`, and `phones`
    with each phone's `verdict` and `checks`. A phone whose setup differs fails.
    """
    return compare_in_turn([Run(then), Run(now)])[0]


def compare_in_turn(runs: Sequence[Run]) -> list[Comparison]:
    """Each later run against the first. Maximum distances are compared if all define them alike."""
    with_distance = len({distance_criterion(run) for run in runs} - {None}) == 1
    first, *later = (_with_table3(run, with_distance) for run in runs)
    return [compare(first, measured) for measured in later]


def _with_table3(run: Run, with_distance: bool) -> dict[str, Profile]:
    """Table III knows more than its sweeps do: the maximum distance, and problems found after them."""
    measured = with_immunity(profiles(run), run.phones)
    for _, row in stored_table(run, "table3").iterrows():
        profile = measured.get(row.phone)
        if not profile or not profile.figures:
            continue
        if row.status != Status.OK:
            measured[row.phone] = profile.model_copy(update={"status": row.status, "detail": row.note})
        elif with_distance and pd.notna(row.max_distance_m):
            distance = Figure(
                value=row.max_distance_m,
                limit=usual_limit("max_distance_m", row.max_distance_m),
                bound=row.distance_bound if pd.notna(row.distance_bound) else None,
            )
            figures = profile.figures | {"max_distance_m": distance}
            measured[row.phone] = profile.model_copy(update={"figures": figures})
    return measured
