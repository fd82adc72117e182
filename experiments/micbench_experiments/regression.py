"""The regression suite's sweep: each phone's noise floor, carrier range, best carrier, level and slope.

Sweep the carrier at the reference distance, and again at half the drive. An emitter that is moved by hand
is taken to stand there already, unless you give --ask-position. Each of --repeats does it again with the
phones reseated.
"""

from typing import Annotated

from pydantic import Field

from micbench import lab
from micbench.lab import CarrierHz, Decibels, Hz, Metres, Report, Rig, Run, Seconds, Vpp


def measure(
    rig: Rig,
    start_hz: Annotated[CarrierHz, "The sweep's lowest carrier"] = 20_000,
    stop_hz: Annotated[CarrierHz, "The sweep's highest carrier"] = 35_000,
    step_hz: Annotated[Hz, "The step from one carrier to the next"] = 100,
    drive_vpp: Annotated[Vpp | None, "The generator's drive, if not the bench file's drive_vpp"] = None,
    dwell_s: Annotated[Seconds, "How long each carrier plays"] = lab.SWEEP_DWELL_S,
    distance_m: Annotated[Metres, "The reference distance, from the emitter to the phones"] = 0.3,
    repeats: Annotated[int, Field(ge=1, le=100), "How many seatings to sweep"] = 1,
    band_db: Annotated[Decibels, Field(gt=0, le=40), "How far below its peak a carrier range ends"] = 10,
    ask_position: Annotated[bool, "Ask for a hand-moved emitter to be put at the reference distance"] = False,
) -> None:
    carriers_hz = lab.carriers_between(start_hz, stop_hz, step_hz)
    standing_rig = lab.with_standing_emitter(rig, ask_position)
    for seating in range(repeats):
        rig.expect(2 * (repeats - seating))
        lab.sweep_carriers(
            standing_rig,
            carriers_hz,
            distance_m,
            drive_vpp=drive_vpp,
            dwell_s=dwell_s,
            seating=seating,
            band_db=band_db,
        )


def analyze(run: Run, report: Report) -> None:
    lab.report_regression(run, report)
