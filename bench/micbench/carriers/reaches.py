"""Measuring how far each phone is reached, at as few positions as bracket them all."""

import math
from collections.abc import Mapping, Sequence

from micbench.analysis.levels import levels
from micbench.carriers.reach import (
    Criterion,
    bracketing_positions_m,
    carriers_near_peak_hz,
    phone_reach,
    predicted_reach_m,
)
from micbench.carriers.response import Problem, Response, shared_carrier
from micbench.carriers.sweeps import most_halvings
from micbench.rig.rig import Rig
from micbench.runs.take import Take
from micbench.signals.stimuli import SWEEP_DWELL_S, Step, Sweep

REACH = "reach"
MAX_REACH_CARRIERS = 160
BLIND_REACHES_M = (0.2, 4.2)  # The span that fixed positions cover.


def listen_to_emitter(
    rig: Rig, found: Mapping[str, Response | Problem], distance_m: float, drive_vpp: float
) -> None:
    """Have the meter hear the emitter's own distortion.

    Nobody may read a meter while the ultrasound is on.
    """
    good = [each for each in found.values() if isinstance(each, Response)]
    if (
        rig.has_meter
        and not rig.meter_needs_operator
        and (good or any(phone.kind == "app" for phone in rig.run.phones))
    ):
        carrier_hz = shared_carrier(good)[0] if good else 27_000
        rig.read_meter(None, distance_m, seconds=0.6, label="background")
        rig.read_meter(Step(carrier_hz, drive_vpp), distance_m, seconds=0.6, label="emitter")


def measure_reach(
    rig: Rig,
    found: Mapping[str, Response | Problem],
    carriers_hz: Sequence[float],
    reference_m: float,
    drive_vpp: float,
    criterion: Criterion,
    seating: int = 0,
) -> None:
    good = {name: each for name, each in found.items() if isinstance(each, Response)}
    blind = [phone.name for phone in rig.run.phones if phone.kind == "app"]
    if not good and not blind:
        return
    if not blind:
        carriers_hz = sorted({float(hz) for each in good.values() for hz in carriers_near_peak_hz(each)})
    carriers_hz = carriers_hz[:: math.ceil(len(carriers_hz) / MAX_REACH_CARRIERS)]
    # Without a meter there is no reach to find, but one more position still tests the distance law.
    reaches_m = [1.5 * reference_m]
    if rig.has_meter:
        reaches_m = [predicted_reach_m(each, rig.conditions, criterion) for each in good.values()]
        reaches_m += BLIND_REACHES_M if blind else ()
    linear_vpp = {name: each.linear_drive_vpp for name, each in good.items()}
    takes: list[Take] = []

    def visit(distance_m: float) -> None:
        # A phone stays linear while the carrier is no louder at it than in its good sweep.
        halvings = {
            name: max(math.ceil(math.log2(drive_vpp / vpp * reference_m / distance_m) - 1e-9), 0)
            for name, vpp in linear_vpp.items()
        }
        if blind:
            halvings |= dict.fromkeys(blind, max(math.ceil(math.log2(reference_m / distance_m)), 0))
        for count in sorted(set(halvings.values())):
            sweep = Sweep(carriers_hz, drive_vpp / 2 ** min(count, most_halvings(drive_vpp)), SWEEP_DWELL_S)
            phones = [name for name in halvings if halvings[name] == count]
            takes.extend(rig.take_in_turns(sweep, distance_m, phones=phones, label=REACH, seating=seating))

    positions_m = bracketing_positions_m(reaches_m, reference_m, rig.distance_limits_m)
    rig.expect(len(positions_m))
    for distance_m in positions_m:
        visit(distance_m)
    # The prediction can fall short, and then one more position turns a bound into a figure.
    rows = levels(*takes)
    reaches = [
        phone_reach(rows[rows.phone == name], each, rig.conditions, criterion) for name, each in good.items()
    ]
    if (
        any(getattr(reach, "bound", "") == "at least" for reach in reaches)
        and max(positions_m) < rig.distance_limits_m[1]
    ):
        visit(min(round(1.5 * max(positions_m), 2), rig.distance_limits_m[1]))
