"""What one seating's takes say of each phone."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from micbench.analysis.levels import levels
from micbench.carriers.calibration import calibration_of
from micbench.carriers.distance import (
    Criterion,
    falls_too_slowly,
    off_the_law,
    predicted_distance_m,
    worst_position,
)
from micbench.carriers.distance_law import DistanceLaw, is_same_place
from micbench.carriers.distortion import distortion_problem, was_listened_to
from micbench.carriers.positions import MAX_DRIFT_DB, NEAR_SWEEP
from micbench.carriers.problems import BENCH_CHANGED, Problem
from micbench.carriers.response import Response
from micbench.carriers.responses import SWEEP, responses
from micbench.runs.run import Run
from micbench.runs.status import Status
from micbench.runs.take import Take


@dataclass(frozen=True, eq=False)
class Finding:
    """One phone in one seating. Its levels are corrected for its own response at the probe."""

    law: DistanceLaw
    correction_db: float
    level_error_db: float  # The standard error that all its levels share.
    visited_m: tuple[float, float]  # The nearest and the furthest position with a valid take.
    law_problem: Problem | None  # It costs the distance, and leaves the carrier columns standing.
    failed_visit: Problem | None
    is_confirmed: bool  # The meter or the distance law has shown that it is not the emitter's own sound.
    near_responses: tuple[Response, ...] = ()  # From other positions, where a surface is very near the beam.

    @property
    def response(self) -> Response:
        return self.law.response


def _raised(response: Response, by_db: float) -> Response:
    return replace(
        response,
        curve=replace(response.curve, level_db=response.curve.level_db + by_db),
        points=response.points.assign(level_db=response.points.level_db + by_db),
        peak_db=response.peak_db + by_db,
        highest_level_db=response.highest_level_db + by_db,
    )


def _by_position(takes: Iterable[Take]) -> list[list[Take]]:
    positions: dict[float | None, list[Take]] = {}
    for take in takes:
        positions.setdefault(take.placement.distance_m, []).append(take)
    return list(positions.values())


def _drift_problem(laws: Iterable[DistanceLaw]) -> Problem | None:
    drifts_db = [law.drift_db for law in laws if law.drift_db is not None]
    if not drifts_db or abs(drift_db := np.median(drifts_db)) <= MAX_DRIFT_DB:
        return None
    detail = f"the level at the sweep's position changed by {drift_db:+.1f} dB during the run"
    return Problem(
        BENCH_CHANGED, f"{detail}: the amplifier, the loudspeaker or the aim was touched. Run it again"
    )


def findings(
    run: Run, seating: int, criterion: Criterion, band_db: float, law_tolerance_db: float = 1.0
) -> dict[str, Finding | Problem]:
    """The sweeps at the first position give each phone's response, and all other steps its distance law."""
    takes, readings = [take for take in run.takes if take.placement.seating == seating], run.readings
    sweeps = [take for take in takes if take.label == SWEEP]
    if sweeps and (first_m := sweeps[0].placement.distance_m):
        sweeps = [take for take in sweeps if is_same_place(take.placement.distance_m or first_m, first_m)]
    results: dict[str, Finding | Problem] = {}
    near = [
        responses(group, band_db)
        for group in _by_position(take for take in takes if take.label == NEAR_SWEEP)
    ]
    sweep_rows, rows = levels(*sweeps), levels(*(take for take in takes if take not in sweeps))
    has_meter, emitter_is_clean = run.conditions.meter_tolerance_db is not None, was_listened_to(readings)

    def finding(phone: str, response: Response) -> Finding | Problem:
        room_error_db = float(np.nan_to_num(sweep_rows.room_error_db[sweep_rows.phone == phone].max()))
        calibration = calibration_of(phone, takes, readings, room_error_db, response.suppresses)
        response = _raised(response, calibration.correction_db)
        if problem := distortion_problem(response.peak_db - band_db, readings):
            return problem
        own = _usable(rows[rows.phone == phone], response, calibration.correction_db)
        law = DistanceLaw.measured(response, run.conditions, own)
        wanted_m = predicted_distance_m(law, criterion) if has_meter else response.distance_m
        stray = worst_position(law, wanted_m, law_tolerance_db) if len(law.positions) > 1 else None
        law_problem = off_the_law(law, stray, emitter_is_clean) if stray else None
        if law_problem and stray and falls_too_slowly(law, stray) and not emitter_is_clean:
            return law_problem  # The curve may be the emitter's, too.
        valid, failed = own[own.status == Status.OK], own[own.status != Status.OK]
        failed = failed[~failed.distance_m.isin(valid.distance_m)]
        visited_m = [response.distance_m, *valid.distance_m]
        return Finding(
            law,
            calibration.correction_db,
            calibration.error_db,
            (min(visited_m), max(visited_m)),
            law_problem,
            None if failed.empty else Problem(failed.status.iloc[-1], failed.detail.iloc[-1]),
            emitter_is_clean or len(law.positions) > 1,
            tuple(other for others in near if isinstance(other := others[phone], Response)),
        )

    for phone, response in responses(sweeps, band_db).items():
        results[phone] = response if isinstance(response, Problem) else finding(phone, response)
    batches = {phone.name: phone.batch for phone in run.phones}
    for batch in set(batches.values()):
        good = {
            phone: it for phone, it in results.items() if isinstance(it, Finding) and batches[phone] == batch
        }
        if drift := _drift_problem(result.law for result in good.values()):
            results |= {phone: replace(result, law_problem=drift) for phone, result in good.items()}
    return results


def _usable(rows: pd.DataFrame, response: Response, correction_db: float) -> pd.DataFrame:
    """The rows on the scale of the response, without the steady steps of a phone that suppresses them."""
    rows = rows[rows.place_in_burst != 0] if response.suppresses else rows
    return rows.assign(
        **{name: rows[name] + correction_db for name in ("level_db", "noise_db", "step_noise_db")}
    )
