"""Measuring each phone's level against distance, at as few positions as bracket them all."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from micbench.analysis.levels import levels
from micbench.carriers.distance import Criterion, measured_distance, predicted_distance_m, telling_distances_m
from micbench.carriers.distance_law import DistanceLaw, carriers_near_peak_hz
from micbench.carriers.problems import Problem
from micbench.carriers.response import Response
from micbench.carriers.sweeps import halved_drives_vpp, laid_out, phones_to_attach, sweep_carriers
from micbench.rig.rig import Rig
from micbench.runs.take import Take
from micbench.signals.stimuli import SWEEP_DWELL_S, Sweep, shuffled

VISIT, NEAR_SWEEP = "reach", "near sweep"  # The labels of their takes.
MAX_POSITION_RATIO = 2.6
BEYOND = 1.2  # A position is this much further out, or in, than the distance that it is to bracket.
MOST_CARRIERS, MOST_CARRIERS_IN_BURSTS = 44, 16
UNKNOWN_DISTANCES_M = (0.2, 4.2)  # The span that is covered for a phone whose recording comes afterwards.
MAX_DRIFT_DB = 0.5
NEAR_SURFACE_ECHO_DB = 1.3  # At the first position out, this much means that the sweep had an echo too.
NEAR_SWEEP_SHARES = (0.83, 0.67)  # Of the reference distance.


def bracketing_positions_m(
    distances_m: Iterable[float], reference_m: float, limits_m: tuple[float, float]
) -> list[float]:
    """Few positions, besides the reference, that have every distance between two of them."""
    distances_m = list(distances_m)
    # At least one doubling is needed to see the distance law.
    far_m = min(max(BEYOND * max(distances_m), 2.2 * reference_m), limits_m[1])
    count = max(math.ceil(math.log(far_m / reference_m, MAX_POSITION_RATIO)), 0)
    positions_m = np.geomspace(reference_m, far_m, count + 1)[1:].tolist()
    if min(distances_m) < 1.1 * reference_m and limits_m[0] < reference_m:
        positions_m.insert(0, max(min(distances_m) / BEYOND, limits_m[0]))
    return [float(np.clip(round(position_m, 2), *limits_m)) for position_m in positions_m]


def has_near_surface(laws: Iterable[DistanceLaw]) -> bool:
    """Whether a surface is so near the beam that its ripple on the sweep is too slow to be taken out."""
    firsts = [
        position
        for law in laws
        for position in law.further[:1]
        if position.distance_m < 3 * law.response.distance_m
    ]
    echoes_db = [position.echo_db for position in firsts if position.is_resolved]
    return bool(echoes_db) and float(np.median(echoes_db)) > NEAR_SURFACE_ECHO_DB


@dataclass
class Visits:
    """Takes away from the sweep's position. Phones without a response are those to be attached later."""

    rig: Rig
    responses: Mapping[str, Response]
    carriers_hz: Sequence[float]
    reference_m: float
    drive_vpp: float
    seating: int = 0
    takes: list[Take] = field(default_factory=list)

    def visit(self, distance_m: float, phones: Iterable[str]) -> None:
        """Play the carriers near the phones' peaks, each phone at a drive and in a way that suit it."""
        drives_vpp = halved_drives_vpp(self.drive_vpp, self.rig.least_drive_vpp)
        groups: dict[tuple[float, bool], list[str]] = {}
        for phone in phones:
            response = self.responses.get(phone)
            # A phone stays linear while the carrier is no louder at it than in its good sweep.
            most_vpp = (
                (response.linear_drive_vpp if response else self.drive_vpp) * distance_m / self.reference_m
            )
            drive_vpp = next((vpp for vpp in drives_vpp if vpp <= 1.01 * most_vpp), drives_vpp[-1])
            groups.setdefault((drive_vpp, not response or response.suppresses), []).append(phone)
        for (most_vpp, in_bursts), group in sorted(groups.items()):
            carriers_hz = self._carriers_hz(group, in_bursts)
            for drive_vpp in drives_vpp[drives_vpp.index(most_vpp) :]:
                steps = laid_out(Sweep(carriers_hz, drive_vpp).steps, in_bursts)
                self.takes += self.rig.take_in_turns(
                    steps, distance_m, phones=group, label=VISIT, seating=self.seating
                )
                if 2 * len(self.takes[-1].entry.skipped_hz) < len(carriers_hz):
                    break  # The exposure limits allowed most of them.

    def laws(self) -> dict[str, DistanceLaw]:
        rows = levels(*self.takes)
        return {
            phone: DistanceLaw.measured(response, self.rig.conditions, rows[rows.phone == phone])
            for phone, response in self.responses.items()
        }

    def look_for_drift(self) -> None:
        """Go back to the sweep's position, unless the others already show that the bench has not changed."""
        laws = self.laws()
        positions = [position for law in laws.values() for position in law.further[:1]]
        doubts_db = [abs(position.offset_db) + position.error_db for position in positions]
        if positions and np.median(doubts_db) > MAX_DRIFT_DB:
            plain = [phone for phone, response in self.responses.items() if not response.suppresses]
            self.visit(self.reference_m, plain or self.responses)

    def _carriers_hz(self, phones: list[str], in_bursts: bool) -> list[float]:
        if not all(phone in self.responses for phone in phones):
            return sorted(shuffled(self.carriers_hz)[:MOST_CARRIERS])
        near_peaks_hz = sorted(
            {hz for phone in phones for hz in carriers_near_peak_hz(self.responses[phone])}
        )
        # An even thinning could fall in step with a standing wave's ripple.
        return sorted(shuffled(near_peaks_hz)[: MOST_CARRIERS_IN_BURSTS if in_bursts else MOST_CARRIERS])


def measure_distances(
    rig: Rig,
    responses: Mapping[str, Response | Problem],
    carriers_hz: Sequence[float],
    reference_m: float,
    drive_vpp: float,
    criterion: Criterion,
    *,
    dwell_s: float = SWEEP_DWELL_S,
    band_db: float = 10,
    seating: int = 0,
) -> None:
    """Visit the few positions that bracket the distance at which each phone meets the `criterion`.

    `responses` are what `sweep_carriers` returned, and the other arguments are what it was given.
    If a surface proves to be very near the beam, the sweep is repeated at two nearer positions.
    """
    good = {phone: response for phone, response in responses.items() if isinstance(response, Response)}
    visits = Visits(rig, good, carriers_hz, reference_m, drive_vpp, seating)
    # Without a meter there is no distance to find, but one more position still tests the distance law.
    wanted_m = {phone: [1.5 * reference_m] for phone in [*good, *phones_to_attach(rig)]}
    if rig.has_meter:
        wanted_m = {phone: [predicted_distance_m(law, criterion)] for phone, law in visits.laws().items()}
        wanted_m |= {phone: list(UNKNOWN_DISTANCES_M) for phone in phones_to_attach(rig)}
    if not wanted_m:
        return
    near_m, far_m = rig.distance_limits_m
    positions_m = bracketing_positions_m(
        np.concatenate(list(wanted_m.values())), reference_m, (near_m, far_m)
    )
    needed_m = {
        phone: {
            at_m
            for distance_m in own_m
            for factor in (BEYOND, 1 / BEYOND)
            for at_m in telling_distances_m(positions_m, reference_m, factor * distance_m)
        }
        for phone, own_m in wanted_m.items()
    }
    rig.expect(len(positions_m))
    for distance_m in positions_m:
        visits.visit(distance_m, [phone for phone in needed_m if distance_m in needed_m[phone]])

    # The prediction can fall short, and then one more position turns a bound into a figure.
    beyond_m = {
        phone: distance_m
        for phone, law in visits.laws().items()
        if rig.has_meter
        and (distance_m := measured_distance(law, criterion, 0).distance_m) * BEYOND**0.5
        > max(needed_m[phone], default=far_m)
        < far_m
    }
    if beyond_m:
        visits.visit(min(round(BEYOND * max(beyond_m.values()), 2), far_m), beyond_m)
    visits.look_for_drift()
    for share in NEAR_SWEEP_SHARES if has_near_surface(visits.laws().values()) else ():
        if (distance_m := round(share * reference_m, 2)) >= near_m:
            sweep_carriers(
                rig,
                carriers_hz,
                distance_m,
                drive_vpp=drive_vpp * share,
                dwell_s=dwell_s,
                band_db=band_db,
                phones=good,
                label=NEAR_SWEEP,
                seating=seating,
            )
