"""The demodulated level on any grid of carrier, drive, distance, angle and named conditions.

Every carrier and drive is played in one take at each position, and the positions are ordered for the fewest
moves. Give each list as A,B,C or as START:STOP:STEP, such as --distances 0.3:1.2:0.3. The report has a heat
map for each phone and a polar plot for the angles, and tables/scan.csv has a row for every cell.
"""

from typing import Annotated

from micbench import lab
from micbench.lab import CarrierHz, Degrees, Grid, Metres, Report, Rig, Run, Seconds, Vpp


def measure(
    rig: Rig,
    carriers_hz: Annotated[
        tuple[CarrierHz, ...], "The carriers. Without it, every kHz of the emitter's band"
    ] = (),
    distances_m: Annotated[tuple[Metres, ...], "The distances from the emitter to the phones"] = (0.3,),
    drives_vpp: Annotated[tuple[Vpp, ...], "The drives. Without it, the bench file's drive_vpp"] = (),
    angles_deg: Annotated[
        tuple[Degrees, ...], "The angles to turn the phones to. At 0 they face the emitter"
    ] = (),
    conditions: Annotated[
        tuple[str, ...], 'Names of states that you set by hand, such as "bare,in its case"'
    ] = (),
    dwell_s: Annotated[
        Seconds | None, "How long each cell plays. Without it, 28 to 250 ms to suit the grid"
    ] = None,
) -> None:
    lab.scan_grid(rig, Grid(carriers_hz, drives_vpp, distances_m, angles_deg, conditions), dwell_s)


def analyze(run: Run, report: Report) -> None:
    given = run.options
    grid = Grid(given.carriers_hz, given.drives_vpp, given.distances_m, given.angles_deg, given.conditions)
    lab.report_scan(report, grid)
