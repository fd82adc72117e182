"""What one seating's takes say of each phone."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from micbench.analysis.levels import levels
from micbench.carriers.calibration import Calibration, calibration_of
from micbench.carriers.distance import (
    Criterion,
    falls_too_slowly,
    off_the_law,
    predicted_distance_m,
    worst_position,
)
from micbench.carriers.distance_law import DistanceLaw, is_same_place
from micbench.carriers.distortion import distortion_problem, was_listened_to
from micbench.carriers.positions import MAX_DRIFT_DB, NEAR_SWEEP, has_near_surface
from micbench.carriers.problems import BENCH_CHANGED, Problem
from micbench.carriers.response import Response
from micbench.carriers.responses import SWEEP, responses
from micbench.runs.records import Reading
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
    returns = [(law.back.offset_db, law.back.error_db) for law in laws if law.back]
    drift_db, error_db = np.median(returns, axis=0) if returns else (0, 0)
    if abs(drift_db) <= MAX_DRIFT_DB + error_db:
        return None
    detail = f"the level at the sweep's position changed by {drift_db:+.1f} dB during the run"
    return Problem(
        BENCH_CHANGED, f"{detail}: the amplifier, the loudspeaker or the aim was touched. Run it again"
    )


def findings(
    run: Run, seating: int, criterion: Criterion, band_db: float, law_tolerance_db: float = 1.0
) -> dict[str, Finding | Problem]:
    """The sweeps at the first position give each phone's response, and all other steps its distance law."""
    results: dict[str, Finding | Problem] = {}
    all_takes, all_readings = run.takes, run.readings
    for batch in sorted({phone.batch for phone in run.phones}):
        takes = [
            take for take in all_takes if (take.placement.batch, take.placement.seating) == (batch, seating)
        ]
        readings = [reading for reading in all_readings if reading.placement.batch == batch]
        phones = [phone.name for phone in run.phones if phone.batch == batch]
        results |= _Stack(takes, readings, criterion, band_db, law_tolerance_db).findings(phones)
    return results


@dataclass
class _Stack:
    """The phones that were measured together, in one seating."""

    takes: list[Take]
    readings: list[Reading]
    criterion: Criterion
    band_db: float
    law_tolerance_db: float

    def findings(self, phones: list[str]) -> dict[str, Finding | Problem]:
        sweeps = [take for take in self.takes if take.label == SWEEP]
        if sweeps and (first_m := sweeps[0].placement.distance_m):
            sweeps = [take for take in sweeps if is_same_place(take.placement.distance_m or first_m, first_m)]
        sweep_rows, rows = levels(*sweeps), levels(*(take for take in self.takes if take not in sweeps))
        near_sweeps = _by_position(take for take in self.takes if take.label == NEAR_SWEEP)
        near = [responses(group, self.band_db, phones) for group in near_sweeps]
        results: dict[str, Finding | Problem] = {}
        for phone, response in responses(sweeps, self.band_db, phones).items():
            if isinstance(response, Problem):
                results[phone] = response
                continue
            room_error_db = float(np.nan_to_num(sweep_rows.room_error_db[sweep_rows.phone == phone].max()))
            calibration = calibration_of(phone, self.takes, self.readings, room_error_db, response.suppresses)
            others = tuple(other for at in near if isinstance(other := at[phone], Response))
            results[phone] = self._measured(response, calibration, rows[rows.phone == phone], others)

        good = {phone: result for phone, result in results.items() if isinstance(result, Finding)}
        laws = [finding.law for finding in good.values()]
        is_near_surface, drift = has_near_surface(laws), _drift_problem(laws)
        return results | {
            phone: self._judged(finding, is_near_surface, drift) for phone, finding in good.items()
        }

    def _measured(
        self, response: Response, calibration: Calibration, rows: pd.DataFrame, near: tuple[Response, ...]
    ) -> Finding | Problem:
        response = _raised(response, calibration.correction_db)
        if problem := distortion_problem(response.peak_db - self.band_db, self.readings):
            return problem
        rows = _usable(rows, response, calibration.correction_db)
        law = DistanceLaw.measured(response, self.takes[0].header.conditions, rows)
        valid, failed = rows[rows.status == Status.OK], rows[rows.status != Status.OK]
        failed = failed[~failed.distance_m.isin(valid.distance_m)]
        visited_m = [response.distance_m, *valid.distance_m]
        return Finding(
            law=law,
            correction_db=calibration.correction_db,
            level_error_db=calibration.error_db,
            visited_m=(min(visited_m), max(visited_m)),
            law_problem=None,
            failed_visit=None if failed.empty else Problem(failed.status.iloc[-1], failed.detail.iloc[-1]),
            is_confirmed=was_listened_to(self.readings) or len(law.positions) > 1,
            near_responses=near,
        )

    def _judged(self, finding: Finding, is_near_surface: bool, drift: Problem | None) -> Finding | Problem:
        """With what all the phones together say of the room and the bench, and tested against the law."""
        law, emitter_is_clean = finding.law, was_listened_to(self.readings)
        law = law.near_a_surface() if is_near_surface else law
        wanted_m = (
            predicted_distance_m(law, self.criterion) if law.conditions.has_meter else law.response.distance_m
        )
        stray = worst_position(law, wanted_m, self.law_tolerance_db) if len(law.positions) > 1 else None
        if drift or not stray:
            return replace(finding, law=law, law_problem=drift)
        problem = off_the_law(law, stray, emitter_is_clean)
        if falls_too_slowly(law, stray) and not emitter_is_clean:
            return problem  # The curve may be the emitter's, too.
        return replace(finding, law=law, law_problem=problem)


def _usable(rows: pd.DataFrame, response: Response, correction_db: float) -> pd.DataFrame:
    """The rows on the scale of the response, without the steady steps of a phone that suppresses them."""
    rows = rows[rows.place_in_burst != 0] if response.suppresses else rows
    return rows.assign(
        **{name: rows[name] + correction_db for name in ("level_db", "noise_db", "step_noise_db")}
    )
