"""A phone's response across carriers, from sweeps at falling drives."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from micbench.analysis.validation import CLIPPING
from micbench.carriers.smoothing import Curve, smooth
from micbench.runs.records import OK, Conditions

TOO_WEAK = "too weak"
COMPRESSED = "compressed"
UNCONFIRMED = "slope not checked"
# A sweep at a lower drive may cure these.
WANTS_LOWER_DRIVE = (CLIPPING, COMPRESSED, UNCONFIRMED)

MIN_DEMODULATION_SNR_DB = 10
MIN_EDGE_SNR_DB = 8
MAX_COMPRESSION_DB = 0.25  # It moves a typical band edge by under 0.1 kHz.
MAX_OVERDRIVEN_SLOPE = 3  # Clipping ahead of an AGC squeezes the pilot most, and so raises the slope.
ROOM_RIPPLE = 0.03  # The part of a step's error that a higher drive does not shrink.
DB_PER_NEPER = 20 / np.log(10)


@dataclass(frozen=True)
class Problem:
    """Why a phone has no figures."""

    status: str
    detail: str


@dataclass(frozen=True)
class Edge:
    hz: float
    error_hz: float  # 95 %
    is_bound: bool  # The band goes on beyond the sweep.


@dataclass(frozen=True, eq=False)
class Response:
    """Levels are on the axis at `distance_m` and `drive_vpp`, scaled up from `linear_drive_vpp`."""

    curve: Curve
    points: pd.DataFrame  # carrier_hz, level_db
    best_hz: float
    best_error_hz: float
    peak_db: float
    low: Edge
    high: Edge
    slope: float  # dB per dB of drive, between the two highest drives that gave valid takes.
    noise_db: float  # In one step at the linear drive.
    edge_snr_db: float
    distance_m: float
    drive_vpp: float
    linear_drive_vpp: float


class _Sweep:
    """One drive's amplitudes per carrier, on the axis, scaled by the square law to the full drive."""

    def __init__(self, rows: pd.DataFrame, full_vpp: float) -> None:
        self.drive_vpp = float(rows.drive_vpp.iloc[0])
        # Of a carrier that was played again for longer, the quieter measurement counts.
        order = np.argsort(rows.noise_db.to_numpy(), kind="stable")
        self.carriers_hz, first = np.unique(rows.carrier_hz.to_numpy()[order], return_index=True)
        scale_db = rows.off_axis_db.to_numpy() + 40 * np.log10(full_vpp / self.drive_vpp)
        power, noise_power = (
            10 ** ((rows[name].to_numpy() + scale_db)[order[first]] / 10) for name in ("level_db", "noise_db")
        )
        self.noise = np.sqrt(noise_power)
        # Noise adds to a magnitude. The floor keeps a level that is all noise finite.
        self.amplitude = np.sqrt(np.maximum(power - noise_power / 2, noise_power / 10))


def _shortfall_db(loud: _Sweep, quiet: _Sweep) -> tuple[float, float]:
    """How far the loud sweep's top lies under the square law, with its standard error."""
    _, in_loud, in_quiet = np.intersect1d(loud.carriers_hz, quiet.carriers_hz, return_indices=True)
    high, low, noise = loud.amplitude[in_loud], quiet.amplitude[in_quiet], quiet.noise[in_quiet]
    top = high > 0.7 * np.sort(high)[-3]
    ratio = low[top].sum() / high[top].sum()
    spread = max(np.std(low[top] - ratio * high[top], ddof=1), noise[top].mean() / np.sqrt(2))
    return DB_PER_NEPER * np.log(ratio), DB_PER_NEPER * spread / low[top].mean() / np.sqrt(top.sum())


def _edge(curve: Curve, shape_db: np.ndarray, best: int, band_db: float, direction: int) -> Edge:
    outward = slice(best, None, direction)
    frequency_hz, below_db = curve.frequency_hz[outward], shape_db[best] - shape_db[outward]
    if below_db.max() <= band_db:
        return Edge(float(frequency_hz[-1]), np.nan, True)

    def crossing_hz(depth_db: float) -> float:
        return float(np.interp(depth_db, np.maximum.accumulate(below_db), frequency_hz))

    error_db = 2 * np.hypot(curve.error_db[outward][np.argmax(below_db > band_db)], curve.error_db[best])
    return Edge(
        crossing_hz(band_db),
        abs(crossing_hz(band_db + error_db) - crossing_hz(band_db - error_db)) / 2,
        False,
    )


def phone_response(rows: pd.DataFrame, conditions: Conditions, band_db: float = 10) -> Response | Problem:
    """From one phone's `levels` rows of sweeps at one position. Two drives must agree with the square law."""
    if rows.empty:
        return Problem("not measured", "the run stopped before this phone's sweep")
    valid = rows[rows.status == OK]
    failed = rows[rows.status != OK]
    # Clipping is only the reason while the lowest drive clips too.
    failed = failed[(failed.status != CLIPPING) | ~(failed.drive_vpp > valid.drive_vpp.min())]
    failure = None if failed.empty else Problem(failed.status.iloc[-1], failed.detail.iloc[-1])
    full_vpp = float(rows.drive_vpp.max())
    sweeps = [_Sweep(group, full_vpp) for _, group in valid.groupby("drive_vpp")][::-1]
    sweeps = [sweep for sweep in sweeps if len(sweep.carriers_hz) >= 5]
    if not sweeps:
        return failure or Problem("too few carriers", "fewer than five carriers were played")

    snr_db = DB_PER_NEPER * np.log(np.sort(sweeps[0].amplitude / sweeps[0].noise)[-3])
    if snr_db < MIN_DEMODULATION_SNR_DB:
        return Problem(
            "no demodulation", "no carrier left a probe above the noise: is the amplifier on, and aimed?"
        )
    if len(sweeps) == 1:
        return failure or Problem(UNCONFIRMED, "only one drive was swept, so demodulation is unconfirmed")

    slopes = []
    for loud, quiet in pairwise(sweeps):
        shortfall_db, error_db = _shortfall_db(loud, quiet)
        slopes.append(2 - shortfall_db / (DB_PER_NEPER * np.log(loud.drive_vpp / quiet.drive_vpp)))
        if abs(shortfall_db) <= MAX_COMPRESSION_DB + 3 * error_db:
            return _fit(
                loud, quiet, conditions, band_db, slopes[0], float(valid.distance_m.iloc[0]), full_vpp
            )
    detail = (
        f"the level rises {slopes[-1]:.2f} dB per dB of drive, not 2, even at {sweeps[-1].drive_vpp:.3g} Vpp"
    )
    return failure or Problem(COMPRESSED if slopes[-1] < MAX_OVERDRIVEN_SLOPE else "not square law", detail)


def _fit(
    loud: _Sweep,
    quiet: _Sweep,
    conditions: Conditions,
    band_db: float,
    slope: float,
    distance_m: float,
    full_vpp: float,
) -> Response | Problem:
    # Exposure limits can leave the loud sweep fewer carriers than the quiet one; figures are for the loud.
    carriers_hz = loud.carriers_hz
    amplitudes, noises = (
        np.array([getattr(loud, name), np.interp(carriers_hz, quiet.carriers_hz, getattr(quiet, name))])
        for name in ("amplitude", "noise")
    )
    weights = 1 / (noises**2 / 2 + (ROOM_RIPPLE * loud.amplitude) ** 2)
    amplitude = (weights * amplitudes).sum(axis=0) / weights.sum(axis=0)
    level_db = DB_PER_NEPER * np.log(amplitude)
    # A point's weight follows its neighbours' level; following its own would favour the lucky ones.
    typical = np.convolve(np.pad(amplitude, 2, "edge"), np.ones(5) / 5, "valid")
    variance_db2 = DB_PER_NEPER**2 * (ROOM_RIPPLE**2 + (loud.noise / typical) ** 2 / 2)
    curve = smooth(carriers_hz, level_db, variance_db2, band_db + 4)

    shape_db = curve.level_db - 2 * conditions.emitter_db(curve.frequency_hz)
    best = int(shape_db.argmax())
    peak_db, noise_db = float(curve.level_db[best]), float(DB_PER_NEPER * np.log(np.median(loud.noise)))
    if (edge_snr_db := peak_db - band_db - noise_db) < MIN_EDGE_SNR_DB:
        return Problem(
            TOO_WEAK, f"the peak is only {peak_db - noise_db:.0f} dB above the noise: raise the drive"
        )
    as_good_hz = curve.frequency_hz[shape_db >= shape_db[best] - 2 * curve.error_db[best]]
    return Response(
        curve=curve,
        points=pd.DataFrame({"carrier_hz": carriers_hz, "level_db": level_db}),
        best_hz=float(curve.frequency_hz[best]),
        best_error_hz=float(np.ptp(as_good_hz) + curve.frequency_hz[1] - curve.frequency_hz[0]) / 2,
        peak_db=peak_db,
        low=_edge(curve, shape_db, best, band_db, -1),
        high=_edge(curve, shape_db, best, band_db, +1),
        slope=float(slope),
        noise_db=noise_db - 40 * float(np.log10(full_vpp / loud.drive_vpp)),
        edge_snr_db=edge_snr_db,
        distance_m=distance_m,
        drive_vpp=full_vpp,
        linear_drive_vpp=loud.drive_vpp,
    )


def shared_carrier(responses: Iterable[Response]) -> tuple[float, int]:
    """The carrier inside the most phones' bands, and their number.

    Of equals, the one kindest to its worst phone.
    """
    responses = list(responses)
    carriers_hz = np.unique(np.concatenate([response.points.carrier_hz for response in responses]))
    inside = np.array([(each.low.hz <= carriers_hz) & (carriers_hz <= each.high.hz) for each in responses])
    below_db = np.array([each.peak_db - each.curve.at(carriers_hz) for each in responses])
    choice = np.lexsort(((below_db * inside).max(axis=0), -inside.sum(axis=0)))[0]
    return float(carriers_hz[choice]), int(inside[:, choice].sum())
