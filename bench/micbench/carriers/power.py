"""The least drive that reaches each distance, by the sweep, the checks and the distance law of Table III."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from micbench.analysis.levels import levels
from micbench.carriers.calibration import calibrate_probe
from micbench.carriers.distance import Criterion
from micbench.carriers.distortion import listen_to_emitter
from micbench.carriers.findings import Finding, findings
from micbench.carriers.positions import Visits
from micbench.carriers.problems import (
    COMPRESSED,
    NO_DEMODULATION,
    NOT_SQUARE_LAW,
    RUN_STOPPED,
    UNDER_THE_NOISE,
    Problem,
)
from micbench.carriers.response import Response
from micbench.carriers.responses import SWEEP
from micbench.carriers.sweeps import laid_out, phones_to_attach, sweep_carriers
from micbench.rig.rig import Rig
from micbench.runs.run import Run
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.stimuli import Sweep

GRID = "grid"  # The label of the takes that were asked for.
DWELL_S = 0.12
BAND_DB = 3  # Only the top of the curve is used.
BETWEEN_STEP_HZ, MOST_BETWEEN = 100, 100
MIN_SNR_DB = 12
MOST_SLOPE = 2.2
COLUMNS = (
    *("phone", "distance_m", "status", "carrier_khz", "slope"),
    *("least_drive_vpp", "drive_low_vpp", "drive_high_vpp", "note"),
)


def measure_power(
    rig: Rig, carriers_hz: Sequence[float], drives_vpp: Sequence[float], distances_m: Sequence[float]
) -> None:
    """Play each of `carriers_hz` at each of `drives_vpp` and `distances_m`.

    The carriers between them are swept too, since only they can tell the room's echoes from the phone.
    """
    rig.check(drives_vpp=drives_vpp, distances_m=distances_m)
    rig.expect(len(distances_m) * (len(drives_vpp) + 1) + 3)
    step_hz = max(BETWEEN_STEP_HZ, np.ptp(carriers_hz) / MOST_BETWEEN)
    swept_hz = np.union1d(carriers_hz, np.arange(min(carriers_hz), max(carriers_hz), step_hz)).tolist()
    reference_m, most_vpp = min(distances_m), max(drives_vpp)
    responses = sweep_carriers(rig, swept_hz, reference_m, drive_vpp=most_vpp, band_db=BAND_DB)
    calibrate_probe(rig, reference_m)
    listen_to_emitter(rig, responses, reference_m, most_vpp)
    good = {phone: response for phone, response in responses.items() if isinstance(response, Response)}
    visits = Visits(rig, good, swept_hz, reference_m, most_vpp)
    in_bursts = {*phones_to_attach(rig), *(phone for phone, response in good.items() if response.suppresses)}
    for distance_m in sorted(distances_m):
        if distance_m != reference_m:
            visits.visit(distance_m, [*good, *phones_to_attach(rig)])
        for turn in rig.turns(max(carriers_hz), distance_m):
            for drive_vpp in sorted(
                drives_vpp
            ):  # A take for each, so that a drive that clips costs no other.
                steps = laid_out(
                    Sweep(carriers_hz, drive_vpp, DWELL_S).steps, bool(in_bursts & set(turn.phones))
                )
                rig.take(steps, distance_m, label=GRID, phones=turn.phones, aim_m=turn.aim_m)


def _is_unlabelled_grid(take: Take) -> bool:
    """Format version 1 played only the grid, as sweeps of 0.15 s a carrier."""
    steps = [step for attempt in take.entry.attempts for step in attempt.probed[1:-1]]
    return take.label == SWEEP and all(step.stop_s - step.start_s > 0.1 for step in steps)


def _grid_levels(run: Run) -> pd.DataFrame:
    """The steps that were asked for, on the axis."""
    takes = run.takes
    rows = levels(*([take for take in takes if take.label == GRID or _is_unlabelled_grid(take)]))
    is_faint = (rows.status == Status.OK) & ~(rows.level_db > rows.step_noise_db + MIN_SNR_DB)
    on_axis = {name: (rows[name] + rows.off_axis_db).mask(is_faint) for name in ("level_db", "level_db_spl")}
    asked_m = np.array(run.options.distances_m)
    distances_m = asked_m[abs(rows.distance_m.to_numpy()[:, None] - asked_m).argmin(axis=1)]
    return rows.assign(
        **on_axis, distance_m=distances_m, status=rows.status.astype(object).mask(is_faint, UNDER_THE_NOISE)
    )


def _without_overdriven(rows: pd.DataFrame, results: Mapping[str, Finding | Problem]) -> pd.DataFrame:
    """Clipping ahead of an AGC passes a take's checks, and reads high. The sweeps know where it begins."""
    most_db = {
        phone: result.response.highest_level_db - result.correction_db
        for phone, result in results.items()
        if isinstance(result, Finding) and result.response.slope > MOST_SLOPE
    }
    is_over = rows.level_db > rows.phone.map(most_db).astype(float)
    blank = {name: rows[name].mask(is_over) for name in ("level_db", "level_db_spl")}
    return rows.assign(**blank, status=rows.status.mask(is_over, NOT_SQUARE_LAW))


def _row(
    finding: Finding | Problem, rows: pd.DataFrame, distance_m: float, run: Run, criterion: Criterion
) -> dict:
    """One phone at one distance."""
    if isinstance(finding, Problem):
        floor = f"it stays under {finding.floor_db:.0f} dB" if finding.status == NO_DEMODULATION else ""
        return {"status": finding.status, "note": floor or finding.detail}
    law, response = finding.law, finding.response
    carrier_hz = max(run.options.carriers_hz, key=response.curve.at)
    line = rows[rows.carrier_hz == carrier_hz].dropna(subset="level_db")
    row = {"status": Status.OK, "carrier_khz": carrier_hz / 1e3}
    if line.drive_vpp.nunique() > 1:
        row["slope"] = np.polyfit(20 * np.log10(line.drive_vpp), line.level_db, 1)[0]
    if finding.law_problem:
        return row | {"status": finding.law_problem.status, "note": finding.law_problem.detail}
    if not run.conditions.has_meter:
        return row | {"note": "no meter"}
    offset_db, error_db = law.offset_db(distance_m)
    needed_db = criterion.level_db_spl(distance_m)
    short_db = needed_db - law.predicted_db(distance_m, carrier_hz) - offset_db
    doubt_db = 1.96 * np.hypot(error_db, finding.level_error_db)
    drives_vpp = response.drive_vpp * 10 ** ((short_db + doubt_db * np.array([0, -1, 1])) / 40)
    if short_db > 0:
        return row | {"note": f"not reached at {response.drive_vpp:g} Vpp"}
    if needed_db > response.highest_level_db and response.linear_drive_vpp < response.drive_vpp:
        return row | {
            "status": COMPRESSED,
            "note": "the phone compresses or clips before it reaches the level",
        }
    return row | dict(zip(("least_drive_vpp", "drive_low_vpp", "drive_high_vpp"), drives_vpp, strict=True))


def power_tables(run: Run, criterion: Criterion) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For a `run` of `measure_power`: each phone's least drive at each distance, and every step's level.

    A distance is reached where the direct sound meets the `criterion`.
    """
    results, rows = findings(run, 0, criterion, BAND_DB), _grid_levels(run)
    rows = _without_overdriven(rows, results)
    summary = [
        {"phone": phone.name, "distance_m": distance_m}
        | _row(
            results.get(phone.name, RUN_STOPPED),
            rows[(rows.phone == phone.name) & (rows.distance_m == distance_m)],
            distance_m,
            run,
            criterion,
        )
        for phone in run.phones
        for distance_m in sorted(run.options.distances_m)
    ]
    corrections_db = rows.phone.map(
        {phone: result.correction_db for phone, result in results.items() if isinstance(result, Finding)}
    )
    corrected = {
        name: rows[name] + corrections_db.astype(float).fillna(0) for name in ("level_db", "level_db_spl")
    }
    return pd.DataFrame(summary, columns=list(COLUMNS)), rows.assign(**corrected)
