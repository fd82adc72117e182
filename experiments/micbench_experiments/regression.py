"""The regression suite's sweep: each phone's noise floor, carrier range, best carrier, level and slope.

Sweep the carrier at the reference distance, and check it at half the drive. An emitter that is moved by hand
is taken to stand there already, unless you give --ask-position. Each of --repeats does it again with the
phones reseated.
"""

from typing import Annotated

from micbench import lab
from micbench.lab import Report, Rig, Run, sweep_options


def measure(
    rig: Rig,
    start_hz: sweep_options.StartHz = None,
    stop_hz: sweep_options.StopHz = None,
    step_hz: sweep_options.StepHz = 100,
    drive_vpp: sweep_options.DriveVpp = None,
    dwell_s: sweep_options.DwellS = lab.SWEEP_DWELL_S,
    distance_m: sweep_options.ReferenceM = 0.3,
    repeats: sweep_options.Repeats = 1,
    band_db: sweep_options.BandDb = 10,
    ask_position: Annotated[bool, "Ask for a hand-moved emitter to be put at the reference distance"] = False,
) -> None:
    carriers_hz = lab.carriers_between(start_hz or rig.band_hz[0], stop_hz or rig.band_hz[1], step_hz)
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
