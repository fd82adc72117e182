"""A phone's row of Table III, from its responses and reaches over one or more seatings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from micbench.carriers.reach import Reach
from micbench.carriers.response import Edge, Problem, Response
from micbench.runs.records import OK, Phone, Reading
from micbench.signals.acoustics import power_difference_db

COLUMNS = (
    *("phone", "model", "brand", "status", "low_khz", "high_khz", "best_khz"),
    *(
        "max_distance_m",
        "distance_low_m",
        "distance_high_m",
        "low_error_khz",
        "high_error_khz",
        "best_error_khz",
    ),
    *(
        "low_bound",
        "high_bound",
        "distance_bound",
        "peak_db",
        "slope_db_per_db",
        "linear_drive_vpp",
        "repeats",
        "note",
    ),
)
MIN_AUDIBLE_DB = 1.5  # Over the background.
# A tone this far below a band's edge moves the edge by up to about 0.15 kHz.
DISTORTION_CLEARANCE_DB = 26


@dataclass(frozen=True)
class Finding:
    """One seating's result."""

    response: Response
    reach: Reach | None


def audible_distortion_db_spl(readings: Sequence[Reading]) -> float | None:
    """The emitter's own sound at the phones, if the meter could hear it."""
    level_db = {each.label: each.level_db_spl for each in readings if each.level_db_spl is not None}
    if (
        not {"emitter", "background"} <= level_db.keys()
        or level_db["emitter"] < level_db["background"] + MIN_AUDIBLE_DB
    ):
        return None
    return power_difference_db(level_db["emitter"], level_db["background"])


def distortion_problem(response: Response, distortion_db_spl: float | None, band_db: float) -> Problem | None:
    edge_db = response.peak_db - band_db
    if distortion_db_spl is None or distortion_db_spl < edge_db - DISTORTION_CLEARANCE_DB:
        return None
    return Problem(
        "emitter distortion",
        f"the meter hears the emitter at {distortion_db_spl:.0f} dB SPL, too near this phone's band edges "
        f"({edge_db:.0f} dB SPL): use a cleaner amplifier or emitter",
    )


def _pooled(values: Sequence[float], errors: Sequence[float]) -> tuple[float, float]:
    """The mean, with the wider of its own 95 % error and that of the spread between seatings."""
    count = len(values)
    spread = 1.96 * np.std(values, ddof=1) if count > 1 else 0.0
    return float(np.mean(values)), float(np.maximum(np.mean(errors), spread) / np.sqrt(count))


def _edge_columns(side: str, edges: Sequence[Edge], bound: str) -> dict:
    mean_hz, error_hz = _pooled([edge.hz for edge in edges], [edge.error_hz for edge in edges])
    return {
        f"{side}_khz": mean_hz / 1e3,
        f"{side}_error_khz": error_hz / 1e3,
        f"{side}_bound": bound if any(edge.is_bound for edge in edges) else "",
    }


def _reach_columns(reaches: Sequence[Reach]) -> dict:
    # The meter's error is the same in every seating, so the interval does not shrink with repeats.
    middle, low, high = np.log([(reach.distance_m, reach.low_m, reach.high_m) for reach in reaches]).T
    mean, spread = _pooled(middle, [0.0])
    return {
        "max_distance_m": np.exp(mean),
        "distance_low_m": np.exp(np.minimum(low.mean(), mean - spread)),
        "distance_high_m": np.exp(np.maximum(high.mean(), mean + spread)),
        "distance_bound": max(reach.bound for reach in reaches),
    }


def table3_row(phone: Phone, results: Sequence[Finding | Problem]) -> dict:
    row = {"phone": phone.name, "model": phone.model, "brand": phone.brand}
    findings = [each for each in results if isinstance(each, Finding)]
    problems = [each for each in results if isinstance(each, Problem)]
    if not findings:
        problem = (
            problems[-1] if problems else Problem("not measured", "the run stopped before this phone's sweep")
        )
        return row | {"status": problem.status, "note": problem.detail}
    found = [finding.response for finding in findings]
    best_hz, best_error_hz = _pooled([each.best_hz for each in found], [each.best_error_hz for each in found])
    linear_vpp = min(each.linear_drive_vpp for each in found)
    notes = [f"one seating failed ({problem.status})" for problem in problems]
    if linear_vpp < found[0].drive_vpp:
        notes.append(
            f"levels are scaled up by the square law from {linear_vpp / found[0].drive_vpp:.0%} of "
            "the drive, "
            "as louder sweeps clipped, compressed or failed"
        )
    reaches = [finding.reach for finding in findings if finding.reach]
    return {
        **row,
        **_edge_columns("low", [each.low for each in found], "at most"),
        **_edge_columns("high", [each.high for each in found], "at least"),
        **(_reach_columns(reaches) if reaches else {}),
        "status": OK,
        "best_khz": best_hz / 1e3,
        "best_error_khz": best_error_hz / 1e3,
        "peak_db": np.mean([each.peak_db for each in found]),
        "slope_db_per_db": np.mean([each.slope for each in found]),
        "linear_drive_vpp": linear_vpp,
        "repeats": len(findings),
        "note": "; ".join(notes),
    }
