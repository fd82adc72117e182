"""Taking a scan: every carrier and drive in one take at each position."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

import numpy as np

from micbench.carriers.calibration import calibrate_probe
from micbench.carriers.suppression import find_suppressing_phones
from micbench.rig.rig import Rig
from micbench.rig.stack import Turn
from micbench.runs.status import Status
from micbench.signals.stimuli import SWEEP_DWELL_S, Bursts, Step, Steps
from micbench.study.scan.grid import Grid, snake

SCAN = "scan"
# Tags, since a hand or a motor misses a little.
ASKED_DISTANCE, ASKED_ANGLE = "asked_distance_m", "asked_angle_deg"
# A move takes far longer than a take, so a few steps are played more slowly, and so hear less noise.
USUAL_STEPS_S, LONGEST_DWELL_S = 1.8, 0.25
FADES_OF_A_SUPPRESSOR = 2  # A voice over a marker can make the pilot seem to fade in one take.
LONGEST_STEPS_S = 20  # What a fault, or an interruption, can cost.


def scan_grid(rig: Rig, grid: Grid, dwell_s: float | None = None) -> None:
    """Measure every cell of `grid` on the rig's phones, with the fewest moves.

    `dwell_s` is how long each cell plays. By default it is 28 ms, or up to 250 ms in a small grid.
    """
    grid = grid.with_defaults(rig.run)
    rig.check(drives_vpp=grid.drives_vpp, distances_m=grid.distances_m)
    cells = len(grid.carriers_hz) * len(_with_check_drive(grid.drives_vpp, rig.least_drive_vpp))
    dwell_s = dwell_s or float(np.clip(round(USUAL_STEPS_S / cells, 3), SWEEP_DWELL_S, LONGEST_DWELL_S))
    parts = min(math.ceil(cells * dwell_s / LONGEST_STEPS_S), len(grid.carriers_hz))
    parts_hz = [part.tolist() for part in np.array_split(grid.carriers_hz, parts)]
    route = list(_route(rig, grid, median(parts_hz[-1])))
    distance_m, _, axes = route[0]
    # The exposure limits are kindest to the highest carrier.
    suppressing = find_suppressing_phones(
        rig, grid.carriers_hz[-1], grid.drives_vpp[0], distance_m, axes=axes
    )
    fades = Counter(dict.fromkeys(suppressing, FADES_OF_A_SUPPRESSOR))
    calibrate_probe(rig, distance_m)
    for index, (distance_m, turn, axes) in enumerate(route):
        rig.expect(parts * (len(route) - index))
        tags = {ASKED_DISTANCE: distance_m, ASKED_ANGLE: axes.get("angle_deg", 0.0)}
        details = {"distance_m": distance_m, "aim_m": turn.aim_m, "axes": axes, "tags": tags, "label": SCAN}
        for carriers_hz in parts_hz:
            _take_cells(rig, carriers_hz, grid.drives_vpp, dwell_s, turn.phones, fades, details)


def _route(rig: Rig, grid: Grid, beam_hz: float) -> Iterator[tuple[float, Turn, dict[str, Any]]]:
    """Conditions change least. Of distance and angle, a motor gets the one that changes most.

    The phones share the beam as it is at `beam_hz`, the middle of the take with the highest carriers.
    """
    # Near the emitter the beam is narrow, and the stack is shifted for its outer phones.
    stops = [
        (distance_m, turn)
        for distance_m in reversed(grid.distances_m)
        for turn in rig.turns(beam_hz, distance_m)
    ]
    axes: dict[str, Sequence] = {"condition": grid.conditions, "stop": stops, "angle_deg": grid.angles_deg}
    if rig.needs_operator("angle_deg") and not rig.needs_operator("distance_m"):
        axes["stop"] = axes.pop("stop")
    axes = {name: values for name, values in axes.items() if values}
    for values in snake(list(axes.values())):
        position = dict(zip(axes, values, strict=True))
        distance_m, turn = position.pop("stop")
        yield distance_m, turn, position


def _with_check_drive(drives_vpp: Sequence[float], least_vpp: float) -> Sequence[float]:
    """Hidden clipping shows only against a much lower drive, so one is added if the grid has none."""
    check_vpp = max(drives_vpp[-1] / 4, least_vpp)
    return [check_vpp, *drives_vpp] if drives_vpp[0] > 1.4 * check_vpp else drives_vpp


def _take_cells(
    rig: Rig,
    carriers_hz: Sequence[float],
    drives_vpp: Sequence[float],
    dwell_s: float,
    phones: list[str],
    fades: Counter[str],
    details: dict[str, Any],
) -> None:
    """One take, in bursts if any phone suppresses noise. `fades` counts the takes in which each did."""
    played_vpp = _with_check_drive(drives_vpp, rig.least_drive_vpp)
    # Neighbouring steps differ least in level in this order, so none is drowned by the one before.
    steps = [Step(hz, vpp, dwell_s) for vpp, hz in snake([played_vpp[::-1], carriers_hz])]
    in_bursts = any(fades[phone] >= FADES_OF_A_SUPPRESSOR for phone in phones)
    clips = rig.take(Bursts(steps) if in_bursts else Steps(steps), phones=phones, **details).clips
    faded = [phone for phone, clip in clips.items() if clip.status == Status.NOISE_SUPPRESSION]
    if faded and not in_bursts:
        fades.update(faded)
        _take_cells(rig, carriers_hz, drives_vpp, dwell_s, faded, fades, details)
    # Clipping spoils a whole take, so the lower drives get another.
    clipped = [phone for phone, clip in clips.items() if clip.status == Status.CLIPPING]
    if clipped and len(drives_vpp) > 1:
        _take_cells(rig, carriers_hz, drives_vpp[:-1], dwell_s, clipped, fades, details)
