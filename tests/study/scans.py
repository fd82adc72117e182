"""Scans of a simulated bench, held to the direct sound's true level."""

from dataclasses import replace

import numpy as np
import pandas as pd

from micbench.sim.physics.rooms import ROOMS
from micbench.sim.truth import demodulated_db_spl

# The office's noise, suppressors and slow generator, without the ultrasound's echoes: truth leaves those out.
BUSY_ROOM = replace(ROOMS["office"], table_below_m=None, standing_wave=(0, 0), ultrasonic_t60_s=1e-3)


def cells_with_truth(folder, sim):
    cells = pd.read_csv(folder / "tables" / "scan.csv", dtype={"phone": str})
    for phone in sim.models:
        own = cells[cells.phone == phone.name]
        place = own.carrier_khz.to_numpy() * 1e3, own.distance_m.to_numpy(), sim.room.conditions.near_field
        loss_db = np.vectorize(phone.carrier_loss_db)(own.angle_deg, own.condition == "in its case")
        cells.loc[own.index, "true_db"] = (
            demodulated_db_spl(phone, sim.emitter, *place) + 40 * np.log10(own.drive_vpp) - 2 * loss_db
        )
    return cells.assign(miss_db=cells.level_db_spl - cells.true_db)
