"""Table III as a perfect bench would find it: on the axis, direct path, uncompressed, with a 1 kHz probe."""

import numpy as np

from micbench.sim.physics.air import air_loss_db_per_m, spreading
from micbench.sim.physics.emitter import REFERENCE_DISTANCE_M, USUAL_CARRIER_V, Emitter
from micbench.sim.physics.phone_model import PhoneModel
from micbench.sim.physics.spectra import db_spl

PROBE_HZ = 1_000.0
BAND_DB = 10.0
BEST_DB, GOOD_DB = 0.3, 1.0  # How far under the peak the best_ and good_ carriers may be.
CARRIERS_HZ = np.arange(15_000.0, 50_000.0, 10.0)
DISTANCES_M = np.geomspace(0.01, 50, 500)


def diaphragm_pa(
    phone: PhoneModel,
    emitter: Emitter,
    frequency_hz: np.ndarray,
    distance_m: np.ndarray | float,
    near_field: bool = False,
) -> np.ndarray:
    """The complex amplitude of a tone as strong as the usual drive's carrier."""
    path = spreading(air_loss_db_per_m(frequency_hz) * distance_m, 1.0) / distance_m
    if near_field:
        path = path * emitter.near_field(frequency_hz, distance_m)
    return USUAL_CARRIER_V * emitter.response(frequency_hz) * path * phone.port_response(frequency_hz)


def demodulated_db_spl(
    phone: PhoneModel,
    emitter: Emitter,
    carrier_hz: np.ndarray | float,
    distance_m: np.ndarray | float = REFERENCE_DISTANCE_M,
    near_field: bool = False,
) -> np.ndarray:
    """The probe's level on the usual drive at 100 % depth: the carrier beating with each sideband."""
    lower, carrier, upper = (
        diaphragm_pa(phone, emitter, np.asarray(carrier_hz + shift_hz), distance_m, near_field)
        for shift_hz in (-PROBE_HZ, 0, PROBE_HZ)
    )
    peak_pa = phone.k2_per_pa * np.abs(carrier * lower.conj() + upper * carrier.conj()) / 2
    return db_spl(np.maximum(peak_pa, 1e-30) / 2**0.5)


def needed_db_spl(distance_m: np.ndarray | float) -> np.ndarray:
    """4.4 dB above a talker at the emitter, who makes 77 dB SPL at 5 cm."""
    return 4.4 + 77 - 20 * np.log10(np.asarray(distance_m) / 0.05)


def true_row(phone: PhoneModel, emitter: Emitter, near_field: bool = False) -> dict[str, str | float]:
    level_db = demodulated_db_spl(phone, emitter, CARRIERS_HZ, near_field=near_field)
    best_hz = float(CARRIERS_HZ[level_db.argmax()])
    low_khz, high_khz = _band_khz(level_db, BAND_DB)
    best_low_khz, best_high_khz = _band_khz(level_db, BEST_DB)
    good_low_khz, good_high_khz = _band_khz(level_db, GOOD_DB)
    shortfall_db = needed_db_spl(DISTANCES_M) - demodulated_db_spl(
        phone, emitter, best_hz, DISTANCES_M, near_field
    )
    # The near field has nulls. The furthest crossing counts.
    shortfall_db = np.minimum.accumulate(shortfall_db[::-1])[::-1]
    return {
        "phone": phone.name,
        "low_khz": low_khz,
        "high_khz": high_khz,
        "best_khz": best_hz / 1_000,
        "max_distance_m": round(float(np.interp(0, shortfall_db, DISTANCES_M)), 4),
        "best_low_khz": best_low_khz,
        "best_high_khz": best_high_khz,
        "good_low_khz": good_low_khz,
        "good_high_khz": good_high_khz,
    }


def _band_khz(level_db: np.ndarray, within_db: float) -> tuple[float, float]:
    """Walk down each side of the peak to the first crossing."""
    peak = int(level_db.argmax())

    def edge_khz(side: slice) -> float:
        drop_db = np.maximum.accumulate(level_db[peak] - level_db[side])
        return round(float(np.interp(within_db, drop_db, CARRIERS_HZ[side])) / 1_000, 3)

    return edge_khz(slice(peak, None, -1)), edge_khz(slice(peak, None))
