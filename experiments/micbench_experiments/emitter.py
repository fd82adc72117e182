"""The emitter's response curve, from a measurement microphone sampled at 96 kHz or more.

Stand the microphone on the beam's axis. Name the resulting tables/emitter.csv as emitter.response in the
bench file: Table III then takes the emitter out of its carrier columns, and the exposure check uses the
measured levels. The loudest carrier is played again at half the drive, to see that it is what was heard.
"""

from typing import Annotated

import numpy as np
import pandas as pd

from micbench.lab import CarrierHz, Hz, Metres, Report, Rig, Run, Vpp, carriers_between

BEYOND_BAND_HZ = 1_500  # So that the curve covers the sidebands of the band's ends.
LOWEST_CARRIER_HZ, HIGHEST_CARRIER_HZ = 16_000, 80_000
HALVING_DB = 6.0
HALVING_TOLERANCE_DB = 2.0


def measure(
    rig: Rig,
    start_hz: Annotated[
        CarrierHz | None, "The lowest carrier. Without it, 1.5 kHz below the emitter's band"
    ] = None,
    stop_hz: Annotated[
        CarrierHz | None, "The highest carrier. Without it, 1.5 kHz above the emitter's band"
    ] = None,
    step_hz: Annotated[Hz, "The step between carriers"] = 250,
    drive_vpp: Annotated[Vpp | None, "The generator's amplitude. Without it, half of drive_vpp"] = None,
    distance_m: Annotated[Metres, "From the emitter to the microphone"] = 0.3,
) -> None:
    start_hz = start_hz or max(rig.band_hz[0] - BEYOND_BAND_HZ, LOWEST_CARRIER_HZ)
    stop_hz = stop_hz or min(rig.band_hz[1] + BEYOND_BAND_HZ, HIGHEST_CARRIER_HZ)
    drive_vpp = drive_vpp or rig.drive_vpp / 2
    heard_db = {
        carrier_hz: rig.measure_carrier(carrier_hz, drive_vpp, distance_m).level_db_spl or -np.inf
        for carrier_hz in carriers_between(start_hz, stop_hz, step_hz)
    }
    rig.measure_carrier(max(heard_db, key=heard_db.__getitem__), drive_vpp / 2, distance_m)


def analyze(run: Run, report: Report) -> None:
    rows = []
    for reading in run.readings:
        if reading.level_db_spl is not None and (distance_m := reading.placement.distance_m):
            carrier_hz = reading.tags["carrier_hz"]
            # AM halves the carrier, and a sine's RMS is its Vpp over 2√2.
            volts_db = 20 * np.log10(reading.peak_drive_vpp / 2 / 8**0.5) + (
                run.conditions.amplifier_gain_db or 0
            )
            path_db = 20 * np.log10(distance_m) + run.conditions.air.loss_db_per_m(carrier_hz) * distance_m
            rows.append((carrier_hz, reading.level_db_spl, reading.level_db_spl - volts_db + path_db))
    table = pd.DataFrame(rows, columns=["frequency_hz", "level_db_spl", "sensitivity_db_spl"])
    is_repeat = table.frequency_hz.duplicated()
    table, halved = table[~is_repeat], table[is_repeat]
    fall_db = table.level_db_spl.max() - halved.level_db_spl.max()
    # Noise would pass for a very quiet emitter, and the exposure check would then allow anything.
    if table.empty or abs(fall_db - HALVING_DB) > HALVING_TOLERANCE_DB:
        return report.fail(
            "There is no curve: every carrier was skipped."
            if table.empty
            else f"There is no curve: half the drive lowered the level by {fall_db:.1f} dB, and not by 6. "
            "Check that the amplifier is on and does not clip, and that the microphone is in the beam."
        )
    notes = [
        "Sensitivity is at 1 m for 1 Vrms at the emitter, without the air's loss.",
        "Without a calibration file the microphone is taken to be flat, which few are above 20 kHz.",
    ]
    report.table("emitter", table, title="The emitter's response", notes=notes)
    report.plot("emitter", table, x="frequency_hz", y="sensitivity_db_spl", title="The emitter's response")
