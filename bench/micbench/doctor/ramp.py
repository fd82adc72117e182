"""Finding demodulation with as little drive as will show it."""

import math
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd

from micbench.analysis.levels import levels
from micbench.carriers.problems import NO_DEMODULATION, Problem
from micbench.rig.rig import Rig
from micbench.rig.stack import Turn
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.stimuli import Bursts, Sweep

# Closest where most phones are sensitive. They include 25 and 40 kHz, the usual narrow emitters' carriers.
CARRIERS_HZ = (*range(22_000, 28_001, 1_000), 30_000, 32_000, 34_000, 37_000, 40_000)
MIDDLE_CARRIER_HZ = median(CARRIERS_HZ)  # It decides which phones share the beam.
DWELL_S = 0.06
LABEL = "ramp"
MAX_DRIVE_RATIO = 3  # From one take to the next. The demodulated tone rises by 19 dB.
PRESENT_DB = 15  # Over the noise, which alone reaches about 10 dB at one of so many steps.
CLEAR_DB = 30
ALIKE_DB = 3


class Demodulation(NamedTuple):
    carrier_hz: float
    drive_vpp: float
    level_db: float
    over_noise_db: float

    @property
    def sensitivity_db(self) -> float:
        """The level that 1 Vpp would give, by the square law."""
        return self.level_db - 40 * math.log10(self.drive_vpp)


def ramp_vpp(least_vpp: float, top_vpp: float) -> list[float]:
    top_vpp = max(top_vpp, least_vpp)
    count = math.ceil(math.log(top_vpp / least_vpp, MAX_DRIVE_RATIO)) + 1
    return [min(float(drive_vpp), top_vpp) for drive_vpp in np.geomspace(least_vpp, top_vpp, count)]


def heard_steps(*takes: Take) -> pd.DataFrame:
    """The level of each phone and carrier that stands above the noise, and is alike in all the takes.

    A bump or a voice can lift any step of one take.
    """
    rows = levels(*takes)
    rows = rows[(rows.status == Status.OK) & (rows.level_db >= rows.noise_db + PRESENT_DB)]
    steps = rows.groupby(["phone", "carrier_hz", "drive_vpp"], as_index=False).agg(
        level_db=("level_db", "median"),
        noise_db=("noise_db", "median"),
        spread_db=("level_db", np.ptp),
        takes=("take", "nunique"),
    )
    return steps[(steps.takes == len(takes)) & (steps.spread_db <= ALIKE_DB)]


def strongest(*takes: Take) -> dict[str, Demodulation]:
    """The loudest step of each phone that heard one."""
    return {
        row.phone: Demodulation(row.carrier_hz, row.drive_vpp, row.level_db, row.level_db - row.noise_db)
        for row in heard_steps(*takes).sort_values("level_db").itertuples()
    }


def ramp_up(
    rig: Rig, turn: Turn, distance_m: float, top_vpp: float, in_bursts: bool = False
) -> dict[str, Demodulation | Problem]:
    """Sweep at rising drives. A phone drops out once it demodulates clearly twice, or its recording fails.

    Bursts get through a phone's noise suppression, so they take over as soon as that shows.
    """
    heard: dict[str, Demodulation] = {}
    problems: dict[str, Problem] = {}
    pending, drives_vpp = turn.phones, ramp_vpp(rig.least_drive_vpp, top_vpp)
    for drive_vpp in drives_vpp:
        sweep = Sweep(CARRIERS_HZ, drive_vpp, DWELL_S)
        stimulus = Bursts(sweep.steps) if in_bursts else sweep
        play = partial(rig.take, stimulus, distance_m, label=LABEL, aim_m=turn.aim_m)
        take = play(phones=pending)
        enough_db = PRESENT_DB if drive_vpp == drives_vpp[-1] else CLEAR_DB
        if likely := [phone for phone, tone in strongest(take).items() if tone.over_noise_db >= enough_db]:
            heard |= strongest(take, play(phones=likely))
        for phone, clip in take.clips.items():
            is_valid = clip.status == Status.OK
            problems[phone] = _nothing_heard(take) if is_valid else Problem(clip.status, clip.detail)
        suppressing = [phone for phone in pending if problems[phone].status == Status.NOISE_SUPPRESSION]
        in_bursts |= bool(suppressing)
        clear = [phone for phone, tone in heard.items() if tone.over_noise_db >= CLEAR_DB - ALIKE_DB]
        if not (pending := [phone for phone in (*take.valid_phones, *suppressing) if phone not in clear]):
            break
    return {phone: heard.get(phone) or problems[phone] for phone in turn.phones}


def _nothing_heard(take: Take) -> Problem:
    skipped = len(take.entry.skipped_hz)
    return Problem(
        NO_DEMODULATION,
        f"nothing from {CARRIERS_HZ[0] / 1e3:g} to {CARRIERS_HZ[-1] / 1e3:g} kHz at up to "
        f"{take.entry.peak_drive_vpp:.3g} Vpp"
        + (f" ({skipped} carriers were skipped for exposure)" if skipped else "")
        + ". Turn its microphone toward the emitter, and check its offset_m",
    )
