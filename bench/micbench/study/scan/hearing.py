"""One cell of a scan, as a sound file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from micbench.analysis.alignment import aligned
from micbench.analysis.levels import step_lag_s
from micbench.errors import InputError
from micbench.runs.run import Run
from micbench.runs.take import Take
from micbench.signals.audio import Audio, write_wav
from micbench.signals.modulation import fade
from micbench.study.stored import stored_table

RATE_HZ = 48_000
REPEATS, PAUSE_S = 5, 0.2  # A cell may last only 28 ms.
PEAK = 0.25
MOST_LISTED = 12


def write_cell(folder: Path, wanted: Mapping[str, float | str | None], out: Path) -> str:
    """Write the cell that has the `wanted` values in scan.csv's columns, and say what it holds."""
    run = Run(folder)
    cell = _find_cell(run, wanted)
    take = next((take for take in run.takes if take.number == cell["take"]), None)
    if not take or cell.phone not in take.valid_phones or cell.status == "skipped":
        raise InputError(f"that cell has no valid recording ({cell.status})")
    sound = _cell_sound(take, cell)
    write_wav(out, Audio(np.tile(sound * PEAK / abs(sound).max(), REPEATS), RATE_HZ))
    level = f"{cell.level_db:.1f} dB, with the noise at {cell.noise_db:.1f} dB"
    return (
        f"{out}: {cell.phone} in take {take.number} ({cell.origin}), "
        f"{level if pd.notna(cell.level_db) else cell.status}. It is amplified, and repeated {REPEATS} times."
    )


def _find_cell(run: Run, wanted: Mapping[str, float | str | None]) -> pd.Series:
    """A column that has only one value needs none to be given."""
    cells = stored_table(run, "scan")
    if cells.empty:
        raise InputError(f"{run.folder} has no tables/scan.csv: give a run of the experiment scan")
    for column, value in wanted.items():
        choices = cells[column].dropna().unique()
        if isinstance(value, float):
            cells = cells[np.isclose(cells[column], value)]
        elif value is not None:
            cells = cells[cells[column] == value]
        if cells.empty or cells[column].nunique() > 1:
            name, _, unit = column.partition("_")
            listed = [choice if isinstance(choice, str) else f"{choice:g}" for choice in choices]
            listed[MOST_LISTED - 1 : -1] = ["..."] * (len(listed) > MOST_LISTED)
            unit = {"khz": "kHz", "vpp": "Vpp"}.get(unit, unit)
            raise InputError(
                f"--{name} must be one of the scan's: {', '.join(listed) or 'none'} {unit}".strip()
            )
    return cells.iloc[0]


def _cell_sound(take: Take, cell: pd.Series) -> np.ndarray:
    """The cell's step, and a pause after it."""
    clip = take.clips[cell.phone]
    assert clip.alignment
    timeline = take.entry.attempts[clip.attempt]
    step = next(
        step
        for step in timeline.probed[1:-1]
        if np.allclose((step.carrier_hz / 1e3, step.drive_vpp), (cell.carrier_khz, cell.drive_vpp))
    )
    whole = aligned(take.recording(cell.phone), clip.alignment, timeline.duration_s, RATE_HZ)
    sound = whole.cut(step.start_s + step_lag_s(take, cell.phone), step.stop_s - step.start_s)
    return np.pad(fade(sound.samples, RATE_HZ), (0, round(PAUSE_S * RATE_HZ)))
