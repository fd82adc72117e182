"""Each phone's carrier range, best carrier and maximum distance (the NEC paper's Table III).

Sweep the carrier at one distance, and check at half the drive that the level obeys the square law.
Predict each phone's maximum distance from the distance law, then measure at a few positions that bracket
them all. Each of --repeats does it again with the phones in another order.
"""

from typing import Annotated

from micbench import lab
from micbench.lab import Criterion, Decibels, Report, Rig, Run, sweep_options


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
    margin_db: sweep_options.MarginDb = 4.4,
    talker_db_spl: sweep_options.TalkerDbSpl = 77,
    law_tolerance_db: Annotated[
        Decibels, lab.ANALYSIS_ONLY, "How far a position may be off the distance law, beyond its scatter"
    ] = 1,
) -> None:
    carriers_hz = lab.carriers_between(start_hz or rig.band_hz[0], stop_hz or rig.band_hz[1], step_hz)
    drive_vpp, criterion = drive_vpp or rig.drive_vpp, Criterion(margin_db, talker_db_spl)
    for seating in range(repeats):
        rig.expect(6 * (repeats - seating))
        responses = lab.sweep_carriers(
            rig,
            carriers_hz,
            distance_m,
            drive_vpp=drive_vpp,
            dwell_s=dwell_s,
            band_db=band_db,
            seating=seating,
        )
        lab.calibrate_probe(rig, distance_m, seating)
        if seating == 0:
            lab.listen_to_emitter(rig, responses, distance_m, drive_vpp)
        lab.measure_distances(
            rig,
            responses,
            carriers_hz,
            distance_m,
            drive_vpp,
            criterion,
            dwell_s=dwell_s,
            band_db=band_db,
            seating=seating,
        )


def analyze(run: Run, report: Report) -> None:
    lab.report_table3(run, report)
