"""Sweeping the carrier: each phone gets the sweeps that its own results ask for, and no more."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from micbench.analysis.levels import levels
from micbench.carriers.problems import COMPRESSED, NO_DEMODULATION, SLOPE_NOT_CHECKED, TOO_WEAK, Problem
from micbench.carriers.response import FULL_DRIVE, Response
from micbench.carriers.responses import SWEEP, responses
from micbench.carriers.square_law import running_median
from micbench.carriers.suppression import LEARNING_S, suppressing_phones
from micbench.rig.rig import Rig
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.stimuli import MAX_TAKE_S, MIN_DWELL_S, SWEEP_DWELL_S, Bursts, Probe, Step, Steps, Sweep

MAX_HALVINGS = 5
CHECK_CARRIERS, CHECK_SPACING_HZ = 6, 300
WANTED_EDGE_SNR_DB = 27  # At 25 dB a shallow edge can still be 0.15 kHz off.
WANTED_EDGE_ERROR_HZ = 130  # An edge that is already this sure is not swept again.
MAX_SLOWDOWN = 10
BURSTS_TAKE_LONGER = 4  # At most this many times.
BEYOND_EDGES_HZ = 1_000
FIXED_STRIDES = (1, 1, 1, 2, 3)  # For each halving of the drive, every so many carriers are played.


def halved_drives_vpp(drive_vpp: float, least_vpp: float = 0) -> list[float]:
    """The drive, and each half of it that a sweep may go down to. A generator refuses less than its least."""
    halves = [drive_vpp / 2**halvings for halvings in range(1, MAX_HALVINGS + 1)]
    return [drive_vpp, *(half_vpp for half_vpp in halves if half_vpp >= least_vpp)]


def phones_to_attach(rig: Rig) -> list[str]:
    """Those in the stack whose recordings come only after the run, so that nothing can adapt to them."""
    return [phone.name for phone in rig.run.phones if not phone.is_controlled and phone.name in rig.phones]


def laid_out(steps: Iterable[Step], in_bursts: bool) -> Steps:
    """The steps back to back, or in bursts. Those are shortened if the rests would make the take too long."""
    steps = list(steps)
    if not in_bursts:
        return Steps(steps)
    longest_s = max(MAX_TAKE_S / BURSTS_TAKE_LONGER / (len(steps) + 2), MIN_DWELL_S)
    return Bursts(replace(step, dwell_s=min(step.dwell_s, longest_s)) for step in steps)


def fixed_sweeps(
    carriers_hz: Sequence[float], drives_vpp: Sequence[float], dwell_s: float = SWEEP_DWELL_S
) -> list[Steps]:
    """Every take that a phone may need, for one whose recording comes only afterwards.

    The sweeps are in bursts, at falling drives. The steady probe at the end shows noise suppression.
    """
    drives_vpp = drives_vpp[: len(FIXED_STRIDES)]
    sweeps: list[Steps] = [
        laid_out(Sweep(carriers_hz[:: stride if len(carriers_hz) >= 100 else 1], vpp, dwell_s).steps, True)
        for vpp, stride in zip(drives_vpp, FIXED_STRIDES, strict=False)
    ]
    return [*sweeps, Probe(carriers_hz[len(carriers_hz) // 2], drives_vpp[-1], LEARNING_S)]


class _Wish(NamedTuple):
    """A take that a phone needs. Phones with the same wish share it, and the least is played first."""

    is_slow: bool
    halvings: int
    is_sweep: bool  # If not, it is a check: the top of the curve in bursts, at this drive and at half of it.
    in_bursts: bool


@dataclass
class _Sweeper:
    """The sweeps of the phones that share the beam."""

    rig: Rig
    phones: list[str]
    carriers_hz: np.ndarray
    drives_vpp: list[float]
    dwell_s: float
    band_db: float
    details: dict[str, Any]
    takes: list[Take] = field(default_factory=list)
    results: dict[str, Response | Problem] = field(default_factory=dict)
    granted: dict[str, list[_Wish]] = field(default_factory=dict)

    def run(self) -> None:
        if later := [phone for phone in self.phones if phone in phones_to_attach(self.rig)]:
            for sweep in fixed_sweeps(self.carriers_hz.tolist(), self.drives_vpp, self.dwell_s):
                self._play(sweep, later)
        phones_now = [phone for phone in self.phones if phone not in later]
        wishes = dict.fromkeys(phones_now, _Wish(False, 0, True, False))
        while wishes:
            wish = min(wishes.values(), key=lambda wish: (wish.is_slow, wish.is_sweep, wish))
            phones = [phone for phone in wishes if wishes[phone] == wish]
            self._play(self._steps(wish, phones), phones)
            for phone in phones:
                self.granted.setdefault(phone, []).append(wish)
            suppressing = suppressing_phones(self.takes)
            wishes = {phone: new for phone in phones_now if (new := self._wish(phone, phone in suppressing))}

    def _play(self, steps: Steps, phones: list[str]) -> None:
        tags = {FULL_DRIVE: self.drives_vpp[0]} if self.takes else {}
        self.takes.append(self.rig.take(steps, phones=phones, tags=tags, **self.details))
        self.results |= responses(self.takes, self.band_db, phones)

    def _wish(self, phone: str, suppresses: bool) -> _Wish | None:
        result, granted = self.results[phone], self.granted[phone]
        status = result.status if isinstance(result, Problem) else Status.OK
        sweeps = [wish for wish in granted if wish.is_sweep and wish.in_bursts == suppresses]
        lowest = max((wish.halvings for wish in sweeps), default=0)
        check, lower = _Wish(False, lowest, False, True), _Wish(False, lowest + 1, True, suppresses)
        if len(granted) == 1 and status in (SLOPE_NOT_CHECKED, Status.NOISE_SUPPRESSION):
            wish = check  # Its bursts also show a settled suppressor, and make it let go.
        elif not sweeps:
            wish = _Wish(False, 0, True, True)
        elif status == SLOPE_NOT_CHECKED and granted[-1].is_sweep:
            wish = check
        elif status in (SLOPE_NOT_CHECKED, COMPRESSED, Status.CLIPPING) or self._lacks_carriers(result):
            wish = lower
        elif not granted[-1].is_sweep and status not in (Status.OK, NO_DEMODULATION, TOO_WEAK):
            wish = lower  # Bursts need a sound card that keeps good time. A whole sweep does not.
        elif _slowdown(result) > 1 and not any(wish.is_slow for wish in granted):
            linear_vpp = result.linear_drive_vpp if isinstance(result, Response) else self.drives_vpp[lowest]
            wish = _Wish(True, self.drives_vpp.index(linear_vpp), True, suppresses)
        else:
            return None
        return wish if wish.halvings + (not wish.is_sweep) < len(self.drives_vpp) else None

    def _lacks_carriers(self, result: Response | Problem) -> bool:
        """Whether exposure limits kept carriers from the sweeps that may lie in the phone's range."""
        if isinstance(result, Problem):
            skipped = self.takes[-1].entry.skipped_hz
            return bool(skipped) and result.status in (NO_DEMODULATION, TOO_WEAK, Status.SKIPPED)
        missing_hz = np.setdiff1d(self.carriers_hz, result.points.carrier_hz)
        return bool((result.curve.at(missing_hz) > result.peak_db - self.band_db).any())

    def _steps(self, wish: _Wish, phones: list[str]) -> Steps:
        drive_vpp, carriers_hz, dwell_s = self.drives_vpp[wish.halvings], self.carriers_hz, self.dwell_s
        if not wish.is_sweep:
            tops_hz = sorted({hz for phone in phones for hz in self._top_carriers_hz(phone)})
            return laid_out(
                (Step(hz, vpp, dwell_s) for vpp in (drive_vpp, drive_vpp / 2) for hz in tops_hz), True
            )
        if wish.is_slow:
            results = [self.results[phone] for phone in phones]
            carriers_hz = carriers_hz[np.any([_near_band(result, carriers_hz) for result in results], axis=0)]
            longest_s = MAX_TAKE_S / (len(carriers_hz) + 2)
            dwell_s = max(min(dwell_s * max(map(_slowdown, results)), longest_s), dwell_s)
        return laid_out(Sweep(carriers_hz, drive_vpp, dwell_s).steps, wish.in_bursts)

    def _top_carriers_hz(self, phone: str) -> list[float]:
        """A few carriers round the phone's peak, on a grid that the phones share."""
        sweep = [
            take
            for take, wish in zip(self._takes_of(phone), self.granted[phone], strict=True)
            if wish.is_sweep
        ][-1]
        rows = levels(sweep).query("phone == @phone").dropna(subset="level_db").sort_values("carrier_hz")
        stride = max(round(CHECK_SPACING_HZ / np.diff(self.carriers_hz).max(initial=1)), 1)
        grid_hz = np.setdiff1d(self.carriers_hz[::stride], sweep.entry.skipped_hz)
        peak_hz = np.median(self.carriers_hz)
        if len(rows):
            peak_hz = rows.carrier_hz.iloc[running_median(rows.level_db.to_numpy()).argmax()]
        return grid_hz[np.argsort(abs(grid_hz - peak_hz), kind="stable")[:CHECK_CARRIERS]].tolist()

    def _takes_of(self, phone: str) -> list[Take]:
        return [take for take in self.takes if phone in take.clips]


def _slowdown(result: Response | Problem) -> int:
    """How many times longer a step must be for the band's edges to stand clear of the noise."""
    if isinstance(result, Problem):
        return MAX_SLOWDOWN if result.status == TOO_WEAK else 1
    chance_hz = [edge.chance_error_hz for edge in (result.low, result.high) if not np.isnan(edge.error_hz)]
    if max(chance_hz, default=0) <= WANTED_EDGE_ERROR_HZ:
        return 1
    return min(math.ceil(10 ** ((WANTED_EDGE_SNR_DB - result.edge_snr_db) / 10)), MAX_SLOWDOWN)


def _near_band(result: Response | Problem, carriers_hz: np.ndarray) -> np.ndarray:
    if isinstance(result, Problem):
        return np.ones(len(carriers_hz), bool)
    return (carriers_hz >= result.low.hz - BEYOND_EDGES_HZ) & (
        carriers_hz <= result.high.hz + BEYOND_EDGES_HZ
    )


def sweep_carriers(
    rig: Rig,
    carriers_hz: Sequence[float],
    distance_m: float,
    *,
    drive_vpp: float | None = None,
    dwell_s: float = SWEEP_DWELL_S,
    band_db: float = 10,
    phones: Iterable[str] | None = None,
    label: str = SWEEP,
    **details: Any,
) -> dict[str, Response | Problem]:
    """Measure the response of each of `phones` (by default all) over `carriers_hz`, at `distance_m`.

    One sweep at `drive_vpp` and a short check at half of it are enough for most phones. A phone that clips or
    compresses is swept lower, one with noise suppression in bursts, and one near the noise more slowly.
    Each carrier lasts `dwell_s`, and a range is the band within `band_db` of its peak.
    `label` and the `details`, such as `seating`, go to `Rig.take`.
    """
    rig.conditions.emitter_db(carriers_hz)  # A curve that is too short is refused now, not after the run.
    drives_vpp = halved_drives_vpp(drive_vpp or rig.drive_vpp, rig.least_drive_vpp)
    results: dict[str, Response | Problem] = {}
    for turn in rig.turns(carriers_hz[len(carriers_hz) // 2], distance_m, phones, details.get("seating", 0)):
        where = {"distance_m": distance_m, "aim_m": turn.aim_m, "label": label, **details}
        sweeper = _Sweeper(
            rig, turn.phones, np.array(carriers_hz, float), drives_vpp, dwell_s, band_db, where
        )
        sweeper.run()
        results |= sweeper.results
    return {phone: results[phone] for phone in rig.phones if phone in results}
