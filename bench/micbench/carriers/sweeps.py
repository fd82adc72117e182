"""The carrier sweep that Table III and the regression suite share."""

import math
from collections.abc import Iterable, Sequence

from micbench.analysis.levels import levels
from micbench.carriers.response import TOO_WEAK, WANTS_LOWER_DRIVE, Problem, Response, phone_response
from micbench.doctor.ramp import LEAST_DRIVE_VPP
from micbench.rig.rig import Rig
from micbench.runs.take import Take
from micbench.signals.stimuli import MAX_TAKE_S, SWEEP_DWELL_S, Sweep

SWEEP = "sweep"
MAX_DRIVES = 6
WANTED_EDGE_SNR_DB = 30  # At 25 dB a shallow edge can still be 0.15 kHz off.
MAX_SLOWDOWN = 10
BLIND_DRIVES = 4  # For a phone whose recording comes only after the run.


def most_halvings(drive_vpp: float) -> int:
    """How often a drive can be halved before the generator refuses it, which would stop the run."""
    return max(math.floor(math.log2(drive_vpp / LEAST_DRIVE_VPP)), 0)


def responses(
    takes: Iterable[Take], band_db: float = 10, phones: Iterable[str] | None = None
) -> dict[str, Response | Problem]:
    """Each phone's response, from sweeps at one position and seating."""
    takes = list(takes)
    if not takes:
        return {}
    header, rows = takes[0].header, levels(*takes)
    names = phones or (phone.name for phone in header.phones)
    return {name: phone_response(rows[rows.phone == name], header.conditions, band_db) for name in names}


def sweep_carriers(
    rig: Rig,
    carriers_hz: Sequence[float],
    distance_m: float,
    *,
    drive_vpp: float | None = None,
    dwell_s: float = SWEEP_DWELL_S,
    seating: int = 0,
    band_db: float = 10,
) -> dict[str, Response | Problem]:
    """Sweep, then again at half the drive, and so on for each phone until two drives obey the square law.

    Phones whose band edges are then too near the noise are swept once more, as slowly as that noise asks.
    """
    rig.conditions.emitter_db(carriers_hz)  # A curve that is too short is refused now, not after the run.
    blind = [phone.name for phone in rig.run.phones if phone.kind == "app"]
    takes: list[Take] = []
    found: dict[str, Response | Problem] = {}

    def sweep(phones: list[str], halvings: int, step_s: float, aim_m: float) -> None:
        stimulus = Sweep(carriers_hz, (drive_vpp or rig.drive_vpp) / 2**halvings, step_s)
        takes.append(rig.take(stimulus, distance_m, label=SWEEP, phones=phones, aim_m=aim_m, seating=seating))
        found.update(responses(takes, band_db, phones))

    for turn in rig.turns(carriers_hz[len(carriers_hz) // 2], distance_m):
        pending, lowest = turn.phones, dict.fromkeys(turn.phones, 0)
        for halvings in range(min(MAX_DRIVES, most_halvings(drive_vpp or rig.drive_vpp) + 1)):
            sweep(pending, halvings, dwell_s, turn.aim_m)
            lowest |= dict.fromkeys(pending, halvings)
            pending = [
                name
                for name in pending
                if (isinstance(result := found[name], Problem) and result.status in WANTS_LOWER_DRIVE)
                or (name in blind and halvings + 1 < BLIND_DRIVES)
            ]
            if not pending:
                break
        noisy = {name: factor for name in turn.phones if (factor := _slowdown(found[name])) > 1}
        slow_s = min(dwell_s * max(noisy.values(), default=1), MAX_TAKE_S / (len(carriers_hz) + 1))
        for halvings in range(MAX_DRIVES) if slow_s > dwell_s else ():
            if phones := [name for name in noisy if lowest[name] - halvings in (0, 1)]:
                sweep(phones, halvings, slow_s, turn.aim_m)
    return {name: found[name] for name in rig.phones}


def _slowdown(result: Response | Problem) -> int:
    """How many times longer a step must be for the band's edges to stand clear of the noise."""
    if isinstance(result, Problem):
        return MAX_SLOWDOWN if result.status == TOO_WEAK else 1
    return min(math.ceil(10 ** ((WANTED_EDGE_SNR_DB - result.edge_snr_db) / 10)), MAX_SLOWDOWN)
