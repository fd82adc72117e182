"""Finding demodulation with as little drive as will show it."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd

from micbench.analysis.levels import levels
from micbench.carriers.problems import Problem
from micbench.rig.rig import Rig
from micbench.rig.stack import Turn
from micbench.runs.records import OK
from micbench.runs.take import Take
from micbench.signals.stimuli import Sweep

# Closest where most phones are sensitive. They include 25 and 40 kHz, the usual narrow emitters' carriers.
CARRIERS_HZ = (*range(22_000, 28_001, 1_000), 30_000, 32_000, 34_000, 37_000, 40_000)
MIDDLE_CARRIER_HZ = median(CARRIERS_HZ)  # It decides which phones share the beam.
DWELL_S = 0.06
LABEL = "ramp"
LEAST_DRIVE_VPP = 0.002  # A generator's minimum, into a high impedance.
MAX_DRIVE_RATIO = 3  # From one take to the next. The demodulated tone rises by 19 dB.
PRESENT_DB = 15  # Over the noise, which alone reaches about 10 dB at one of so many steps.
CLEAR_DB = 30


class Demodulation(NamedTuple):
    carrier_hz: float
    drive_vpp: float
    level_db: float
    over_noise_db: float


def ramp_vpp(least_vpp: float, top_vpp: float) -> list[float]:
    top_vpp = max(top_vpp, least_vpp)
    count = math.ceil(math.log(top_vpp / least_vpp, MAX_DRIVE_RATIO)) + 1
    return [min(float(drive_vpp), top_vpp) for drive_vpp in np.geomspace(least_vpp, top_vpp, count)]


def heard_steps(take: Take) -> pd.DataFrame:
    """The levels that stand above the noise."""
    rows = levels(take)
    return rows[(rows.status == OK) & (rows.level_db >= rows.noise_db + PRESENT_DB)]


def strongest(take: Take) -> dict[str, Demodulation]:
    """The loudest step of each phone that heard one."""
    rows = heard_steps(take).sort_values("level_db")
    return {
        row.phone: Demodulation(row.carrier_hz, row.drive_vpp, row.level_db, row.level_db - row.noise_db)
        for row in rows.itertuples()
    }


def ramp_up(rig: Rig, turn: Turn, distance_m: float, top_vpp: float) -> dict[str, Demodulation | Problem]:
    """Sweep at rising drives. A phone drops out once it demodulates clearly, or its recording fails."""
    heard: dict[str, Demodulation] = {}
    problems: dict[str, Problem] = {}
    pending: Sequence[str] = turn.phones
    for drive_vpp in ramp_vpp(rig.least_drive_vpp, top_vpp):
        sweep = Sweep(CARRIERS_HZ, drive_vpp, DWELL_S)
        take = rig.take(sweep, distance_m, label=LABEL, phones=pending, aim_m=turn.aim_m)
        heard |= strongest(take)
        for phone, clip in take.clips.items():
            is_valid = clip.status == OK
            problems[phone] = _nothing_heard(take) if is_valid else Problem(clip.status, clip.detail)
        clear = [phone for phone, tone in heard.items() if tone.over_noise_db >= CLEAR_DB]
        pending = [phone for phone in take.valid_phones if phone not in clear]
        if not pending:
            break
    return {phone: heard.get(phone) or problems[phone] for phone in turn.phones}


def _nothing_heard(take: Take) -> Problem:
    skipped = len(take.entry.skipped_hz)
    return Problem(
        "no demodulation",
        f"nothing from {CARRIERS_HZ[0] / 1e3:g} to {CARRIERS_HZ[-1] / 1e3:g} kHz at up to "
        f"{take.entry.peak_drive_vpp:.3g} Vpp"
        + (f" ({skipped} carriers were skipped for exposure)" if skipped else "")
        + ". Turn its microphone toward the emitter, and check its offset_m",
    )
