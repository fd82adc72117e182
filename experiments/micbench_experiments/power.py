"""Level against drive, carrier and distance, and the least drive that reaches each distance.

At each distance, step through the carriers at each drive. A distance is reached when the direct sound on a
phone's strongest carrier is --margin-db above a talker who stands at the emitter.
"""

from typing import Annotated

import pandas as pd

from micbench import lab
from micbench.lab import CarrierHz, Criterion, Metres, Report, Rig, Run, Vpp, sweep_options


def measure(
    rig: Rig,
    carriers_hz: Annotated[tuple[CarrierHz, ...], "The carriers to try"] = (25_200, 26_300, 27_200, 28_000),
    drives_vpp: Annotated[
        tuple[Vpp, ...] | None, "The drives. Without it, the bench file's drive_vpp and four halvings of it"
    ] = None,
    distances_m: Annotated[tuple[Metres, ...], "The distances to reach"] = (0.3, 0.6, 1.2, 2.4),
    margin_db: sweep_options.MarginDb = 4.4,
    talker_db_spl: sweep_options.TalkerDbSpl = 77,
) -> None:
    drives = drives_vpp or [rig.drive_vpp / 2**halvings for halvings in range(5)]
    drives = [drive for drive in drives if drives_vpp or drive >= rig.least_drive_vpp]
    lab.measure_power(rig, carriers_hz, drives, distances_m)


def analyze(run: Run, report: Report) -> None:
    criterion = Criterion(run.options.margin_db, run.options.talker_db_spl)
    summary, rows = lab.power_tables(run, criterion)
    notes = [
        f"A distance is reached when the direct sound is {criterion.margin_db:g} dB above a talker at the "
        f"emitter ({criterion.talker_db_spl:g} dB SPL at 5 cm), on the strongest carrier tried.",
        "Slope is dB of level per dB of drive: 2 for demodulation, less where a phone compresses.",
        "Intervals are 95 %. The plots include the room's echo, which can move one carrier by several dB.",
        report.conditions("depth 100 %"),
    ]
    # A phone that does not demodulate is a result, once another in its stack has shown that the bench works.
    batches = summary.phone.map({phone.name: phone.batch for phone in run.phones})
    all_have_results = all(
        set(own) - {"no demodulation"} == {"ok"} for _, own in summary.status.groupby(batches)
    )
    title = "The least drive that reaches each distance"
    report.table("power", summary, title=title, notes=notes, judged=not all_have_results)
    level = "level_db_spl" if run.conditions.has_meter else "level_db"
    report.data("levels", rows[["phone", "distance_m", "carrier_hz", "drive_vpp", "status", level]])
    if rows[level].notna().any():
        _plot(report, rows, level, summary.groupby("phone").carrier_khz.first())


def _plot(report: Report, rows: pd.DataFrame, level: str, strongest_khz: pd.Series) -> None:
    # One carrier for each phone: a mix would bend the line wherever a weak one sinks into the noise.
    rows = rows.assign(carrier_khz=rows.carrier_hz / 1e3)
    on_strongest = rows.carrier_khz == rows.phone.map(strongest_khz)
    near_m, most_vpp = rows.distance_m.min(), rows.dropna(subset=level).drive_vpp.max()
    nearest, loudest = rows.distance_m == near_m, rows.drive_vpp == most_vpp
    for name, x, chosen, where in (
        ("drive", "drive_vpp", on_strongest & nearest, f"at {near_m:g} m, strongest carrier"),
        ("carrier", "carrier_khz", nearest & loudest, f"at {near_m:g} m and {most_vpp:g} Vpp"),
        ("distance", "distance_m", on_strongest & loudest, f"at {most_vpp:g} Vpp, strongest carrier"),
    ):
        title = f"Level against {name} {where}"
        report.plot(name, rows[chosen], x=x, y=level, by="phone", log_x=name != "carrier", title=title)
