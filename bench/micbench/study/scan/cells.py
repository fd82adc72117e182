"""A scan's takes as a row for every phone and cell."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from micbench.analysis.levels import levels
from micbench.carriers.calibration import calibration_of
from micbench.carriers.problems import NOT_MEASURED, NOT_SQUARE_LAW, UNDER_THE_NOISE
from micbench.carriers.suppression import suppressing_phones
from micbench.runs.run import Run
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.study.scan.grid import Grid
from micbench.study.scan.taking import ASKED_ANGLE, ASKED_DISTANCE, FADES_OF_A_SUPPRESSOR, SCAN

MIN_SNR_DB = 15  # At 12 dB, a voice next door passed for a tone in about one cell in 500.
# A disturbance is judged beside the probe, but a voice's harmonic on the probe itself can be far louder.
# So one that is over the first figure counts as louder, by twice the rest and up to the second figure.
USUAL_DISTURBANCE_DB, HARMONIC_DB = 3, 10
# What a step leaves in the next, as the room still rings. Less of it counts in a longer step.
SPILL_DB, SPILL_DB_PER_S = -28, -150
# A suppressor turns the noise down, and with it any tone that is near the noise.
SUPPRESSED_NOISE_DB, SUPPRESSED_ERROR_DB = 17, 0.5
RELATIVE_ERROR_DB = 0.3  # Without a meter: the scatter of loud cells, as the probe's frequency hops.
MAX_EXCESS_DB = 0.75
AXES = ("carrier_khz", "distance_m", "drive_vpp", "angle_deg", "condition")
COLUMNS = (
    *("phone", *AXES, "status", "level_db_spl", "noise_db", "take"),
    *("level_db", "level_error_db", "reached_distance_m"),
)
_KEYS = ["phone", "condition", "distance_m", "angle_deg", "drive_vpp", "carrier_hz"]


def scan_cells(run: Run, grid: Grid) -> pd.DataFrame:
    """Each cell has a level on the beam's axis with its 95 % error, or a status that says why it has none."""
    takes = run.takes
    traits = _traits(run, takes)
    values = (
        [phone.name for phone in run.phones],
        grid.conditions or [""],
        grid.distances_m,
        grid.angles_deg or [0.0],
        grid.drives_vpp,
        grid.carriers_hz,
    )
    index = pd.MultiIndex.from_product(values, names=_KEYS)
    parts = [part for take in takes if take.label == SCAN for part in _take_cells(take, grid, traits)]
    cells = pd.concat(parts) if parts else pd.DataFrame(columns=_KEYS)
    # A cell is played again only when its first take will not do.
    cells = _checked(cells.drop_duplicates(_KEYS, keep="last")).set_index(_KEYS).reindex(index).reset_index()
    cells = cells.assign(carrier_khz=cells.carrier_hz / 1e3).reindex(columns=list(COLUMNS))
    cells["status"] = cells.status.astype(object).fillna(NOT_MEASURED)
    cells["take"] = cells["take"].astype("Int64")
    if run.conditions.has_meter:
        cells["level_db_spl"] = cells.level_db
    return cells


def _checked(cells: pd.DataFrame) -> pd.DataFrame:
    """No level rises faster than the square law, but one seems to where clipping squeezes the pilot.

    A phone's automatic gain can hide that clipping from the take's own check.
    """
    if "level_db" not in cells:
        return cells
    cells = cells.sort_values("drive_vpp", ignore_index=True)
    scaled_db, doubt_db = cells.level_db - 40 * np.log10(cells.drive_vpp), 3 * cells.own_error_db
    most_db = (scaled_db + doubt_db).groupby([cells[key] for key in _KEYS if key != "drive_vpp"]).cummin()
    is_too_high = scaled_db - doubt_db > most_db + MAX_EXCESS_DB
    cells.loc[is_too_high, ["status", "level_db", "level_error_db"]] = NOT_SQUARE_LAW, np.nan, np.nan
    return cells


def _suppressing(takes: Sequence[Take]) -> set[str]:
    """The phones that the opening check found, and those whose pilot kept fading after it."""
    clips = [item for take in takes if take.label == SCAN for item in take.clips.items()]
    fades = Counter(phone for phone, clip in clips if clip.status == Status.NOISE_SUPPRESSION)
    return suppressing_phones(take for take in takes if take.label != SCAN) | {
        phone for phone, count in fades.items() if count >= FADES_OF_A_SUPPRESSOR
    }


def _traits(run: Run, takes: Sequence[Take]) -> pd.DataFrame:
    """By phone: whether it suppresses noise, what to add to its levels, and their shared standard error."""
    suppressing, readings = _suppressing(takes), run.readings
    room_errors_db = levels(*takes).groupby("phone").room_error_db.max().fillna(0)
    traits = pd.DataFrame({"suppresses": room_errors_db.index.isin(suppressing)}, index=room_errors_db.index)
    traits = traits.assign(correction_db=0.0, error_db=RELATIVE_ERROR_DB)
    for phone, room_error_db in room_errors_db.items() if run.conditions.has_meter else ():
        calibration = calibration_of(phone, takes, readings, room_error_db, phone in suppressing)
        traits.loc[phone, ["correction_db", "error_db"]] = calibration.correction_db, calibration.error_db
    return traits


def _take_cells(take: Take, grid: Grid, traits: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Every cell of the take with a status, then those that have a level."""
    entry, distance_m = take.entry, take.tags[ASKED_DISTANCE]
    position = {
        "distance_m": distance_m,
        "angle_deg": take.tags[ASKED_ANGLE],
        "condition": take.placement.axes.get("condition", ""),
        "reached_distance_m": take.placement.distance_m,
        "take": take.number,
    }
    played = {(step.carrier_hz, step.drive_vpp) for timeline in entry.attempts for step in timeline.steps}
    # The exposure limits forbid a carrier from some drive upwards.
    skipped = {(carrier_hz, drive_vpp) for carrier_hz in entry.skipped_hz for drive_vpp in grid.drives_vpp}
    most_vpp = dict(sorted(played))
    skipped = {cell for cell in skipped if cell[1] > most_vpp.get(cell[0], 0)}
    unmeasured = [
        (phone, *cell, status)
        for phone, clip in take.clips.items()
        for cells, status in ((skipped, Status.SKIPPED), (played, clip.status))
        for cell in cells
    ]
    yield pd.DataFrame(unmeasured, columns=["phone", "carrier_hz", "drive_vpp", "status"]).assign(**position)
    rows = levels(take)
    if not (rows := rows[rows.status == Status.OK]).empty:
        dwell_s = min(step.stop_s - step.start_s for step in entry.attempts[0].probed)
        yield _levels(rows.join(traits, "phone"), distance_m, dwell_s).assign(**position)


def _noise_db(rows: pd.DataFrame) -> pd.Series:
    """The most noise that each step's probe may have met."""
    # A voice or a bump lasts longer than a step, and may show only beside a neighbour's probe.
    steps_db = rows.step_noise_db.groupby(rows.phone)
    beside_db = np.fmax(rows.step_noise_db, np.fmax(steps_db.shift(1), steps_db.shift(-1)))
    return beside_db + (2 * (beside_db - rows.noise_db - USUAL_DISTURBANCE_DB)).clip(0, HARMONIC_DB)


def _levels(rows: pd.DataFrame, asked_m: float, dwell_s: float) -> pd.DataFrame:
    """From one take's `levels`, in the order played, with their phones' traits."""
    # A demodulated level falls 40 dB for each tenfold distance.
    correction_db = rows.correction_db + rows.off_axis_db + 40 * np.log10(rows.distance_m / asked_m)
    amplitude = 10 ** ((rows.level_db + correction_db) / 20)
    noise = 10 ** ((_noise_db(rows) + correction_db + SUPPRESSED_NOISE_DB * rows.suppresses) / 20)
    before = amplitude.groupby(rows.phone).shift(fill_value=0).where(rows.place_in_burst != 1, 0)
    parts = rows.assign(
        amplitude=amplitude,
        noise=np.hypot(noise, before * 10 ** ((SPILL_DB + SPILL_DB_PER_S * dwell_s) / 20)),
    ).groupby(["phone", "carrier_hz", "drive_vpp"])
    # Bursts play a long cell in parts.
    cells = parts[["amplitude", "noise", "error_db", "suppresses"]].mean()
    noise_share = cells.noise / cells.amplitude
    is_clear = noise_share <= 10 ** (-MIN_SNR_DB / 20)
    # Half of the noise's power is in phase with the probe, and only that half moves its level.
    noise_error_db = 20 / np.log(10) * noise_share / np.sqrt(2 * parts.size())
    own_error_db = np.hypot(noise_error_db, SUPPRESSED_ERROR_DB * cells.suppresses)
    return pd.DataFrame(
        {
            "status": np.where(is_clear, Status.OK, UNDER_THE_NOISE),
            "level_db": 20 * np.log10(cells.amplitude.where(is_clear)),
            "level_error_db": 1.96 * np.hypot(own_error_db, cells.error_db).where(is_clear),
            "own_error_db": own_error_db,
            "noise_db": 20 * np.log10(cells.noise),
        }
    ).reset_index()
