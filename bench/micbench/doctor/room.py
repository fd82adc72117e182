"""The room's background noise, and its echoes of the ultrasound."""

from collections.abc import Iterator
from statistics import median

from micbench.doctor.checks import Check, Verdict
from micbench.rig.rig import Rig
from micbench.runs.records import PilotLevel

PILOT, NOISE = "pilot", "room's noise"
NOISE_READINGS = 5
LOUD_ROOM_DB = 55


def check_noise(rig: Rig, pilot: PilotLevel | None) -> Iterator[Check]:
    """The background, and the pilot's margin over it. A person is asked for one reading only."""
    if not pilot:
        yield Check(PILOT, Verdict.SKIPPED, "there is no meter to read it")
        return
    count = 1 if rig.meter_needs_operator else NOISE_READINGS
    readings = [rig.read_meter(label="background") for _ in range(count)]
    levels_db = [reading.level_db_spl or 0.0 for reading in readings]
    usual_db = median(levels_db)
    margin_db = pilot.level_db_spl - usual_db
    yield Check(PILOT, Verdict.OK, f"{pilot.level_db_spl:.1f} dB SPL, {margin_db:.0f} dB over the background")
    detail = f"{'under ' if all(reading.under_range for reading in readings) else ''}{usual_db:.0f} dBA"
    if count > 1:
        detail += f"; {count} readings of a second ran from {min(levels_db):.0f} to {max(levels_db):.0f}"
    if usual_db > LOUD_ROOM_DB:
        yield Check(
            NOISE, Verdict.NOTE, f"{detail}. It may hide weak phones' tones: switch fans off, or move"
        )
    else:
        yield Check(NOISE, Verdict.OK, detail)
