"""The simulated phones: eight fitted to the NEC paper's Table III, and any number of random ones."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from micbench.sim.physics.emitter import REFERENCE_DISTANCE_M, Emitter
from micbench.sim.physics.phone_model import PhoneModel
from micbench.sim.physics.rooms import Conditions
from micbench.sim.randomness import random_for
from micbench.sim.truth import BAND_DB, demodulated_db_spl, diaphragm_pa, needed_db_spl, true_row

__all__ = ["TABLE_III", "PhoneModel", "Row", "built_in_phones", "compressing", "random_phones"]

STACK_HALF_HEIGHT_M = 0.028
# Sidebands 1 kHz from the carrier blur any response, so a peak nearer to its band's edge would need a cliff.
PEAK_TO_EDGE_KHZ = 1.3


class Row(NamedTuple):
    model: str
    brand: str
    low_khz: float
    high_khz: float
    best_khz: float
    max_distance_m: float


TABLE_III = (
    Row("Moto Z4", "Motorola", 24, 28, 28.0, 3.2),
    Row("iPhone 7 P", "Apple", 21, 29, 27.8, 0.49),
    Row("iPhone SE2", "Apple", 23, 28, 25.2, 1.77),
    Row("iPhone X", "Apple", 27, 32, 25.3, 0.43),
    Row("iPad Air 3", "Apple", 22, 31, 28.0, 3.72),
    Row("Mi 8 Lite", "Xiaomi", 24, 32, 27.4, 1.65),
    Row("Pocophone", "Xiaomi", 22, 29, 26.3, 0.7),
    Row("Galaxy S9", "Samsung", 25, 31, 27.2, 3.64),
)


def built_in_phones() -> list[PhoneModel]:
    return [
        _fit(_unfitted(index, len(TABLE_III), random_for("built in", index)), row)
        for index, row in enumerate(TABLE_III)
    ]


def random_phones(count: int, seed: int) -> list[PhoneModel]:
    return [_random_phone(index, count, random_for("phone", seed, index)) for index in range(count)]


def compressing(phone: PhoneModel, by_db: float) -> PhoneModel:
    """The same phone, saturating so that its best carrier reads `by_db` low at 0.3 m on the usual drive."""
    best_hz = np.array(1_000 * float(true_row(phone, Emitter())["best_khz"]))
    probe = np.cos(np.linspace(0, 2 * np.pi, 64, endpoint=False))
    envelope_pa2 = (abs(diaphragm_pa(phone, Emitter(), best_hz, REFERENCE_DISTANCE_M)) * (1 + probe)) ** 2
    candidates = [replace(phone, saturation_pa=float(pa)) for pa in np.geomspace(1e4, 0.1, 200)]
    tones_db = 20 * np.log10([candidate.square_term_pa(envelope_pa2) @ probe for candidate in candidates])
    saturation_pa = np.interp(by_db, tones_db[0] - tones_db, [model.saturation_pa for model in candidates])
    return replace(phone, saturation_pa=float(saturation_pa))


def in_room(phones: Sequence[PhoneModel], conditions: Conditions, seed: int) -> tuple[PhoneModel, ...]:
    """The phones with the traits that the room gives them. None changes a phone's true row."""

    def with_traits(number: int, phone: PhoneModel) -> PhoneModel:
        if conditions.phone_bump_db:
            height, place = random_for("bump", seed, phone.name).uniform(-1, 1, 2).tolist()
            phone = replace(phone, bump_db=height * conditions.phone_bump_db, bump_hz=1_000 * 2**place)
        if conditions.suppressor_every and number % conditions.suppressor_every == 0:
            phone = replace(phone, settled_suppression=True)
        return phone

    return tuple(with_traits(number, phone) for number, phone in enumerate(phones, 1))


def _random_phone(index: int, count: int, random: np.random.Generator) -> PhoneModel:
    phone = _unfitted(index, count, random)
    while True:
        low_khz = random.uniform(21, 27)
        high_khz = random.uniform(max(28, low_khz + 4), min(32, low_khz + 9))
        distance_m = float(np.exp(random.uniform(np.log(0.43), np.log(3.72))))
        row = Row(f"Phone {index + 1}", "Random", low_khz, high_khz, random.uniform(25.2, 28), distance_m)
        with contextlib.suppress(np.linalg.LinAlgError):  # One row in 200 defeats the fit.
            return _fit(phone, row)


def _unfitted(index: int, count: int, random: np.random.Generator) -> PhoneModel:
    return PhoneModel(
        name="",
        offset_m=round(STACK_HALF_HEIGHT_M * (2 * index - count + 1) / max(count - 1, 1), 4),
        k2_per_pa=random.uniform(3e-4, 7e-4),
        low_cut_hz=random.uniform(60, 160),
        tilt_db_per_octave=random.uniform(-0.5, 0.5),
        presence_db=random.uniform(0, 4),
        full_scale_db_spl=random.uniform(118, 126),
        drift_ppm=random.uniform(-100, 100),
        agc=index % 3 == 1,
        side_loss_db=4 + index % 5,
        case_loss_db=1.5 + index % 4,
    )


def _fit(phone: PhoneModel, row: Row) -> PhoneModel:
    """Shape the port so that the whole chain, with the default emitter, gives the row."""
    best_khz = min(max(row.best_khz, row.low_khz + PEAK_TO_EDGE_KHZ), row.high_khz - PEAK_TO_EDGE_KHZ)
    carriers_hz = 1_000 * np.array([row.low_khz, row.high_khz, best_khz, best_khz - 0.01, best_khz + 0.01])
    # The resonance leans toward the nearer edge, and lies beyond the peak.
    lean = float(np.clip((2 * best_khz - row.low_khz - row.high_khz) / 1.5, -1, 1))
    phone = replace(phone, name=row.model, brand=row.brand, model=row.model, skew_db=lean)

    def shaped(shape: np.ndarray) -> PhoneModel:
        below_hz, above_hz = 1_000 * np.exp(shape[1:])
        return replace(
            phone,
            resonance_hz=float(1_000 * shape[0]),
            width_below_hz=float(below_hz),
            width_above_hz=float(above_hz),
        )

    def misfit(shape: np.ndarray) -> np.ndarray:
        low, high, best, before, after = demodulated_db_spl(shaped(shape), Emitter(), carriers_hz)
        return np.array([best - low - BAND_DB, best - high - BAND_DB, after - before])

    to_edge_khz = min(best_khz - row.low_khz, row.high_khz - best_khz)
    resonance_khz = best_khz + np.clip(3 * lean, -1, 1) * np.clip((2.9 - to_edge_khz) / 1.5, 0, 0.97)
    widths_khz = 1.4 * np.array([resonance_khz - row.low_khz, row.high_khz - resonance_khz])
    shape = np.array([resonance_khz, *np.log(widths_khz)])
    for _ in range(50):  # Newton's method; scipy.optimize takes longer to import than this takes to run.
        error = misfit(shape)
        slopes = np.column_stack([(misfit(shape + nudge) - error) / 1e-5 for nudge in 1e-5 * np.eye(3)])
        step = np.linalg.solve(slopes, error)
        shape -= step * min(1, 0.3 / abs(step).max())
        if abs(step).max() < 1e-3:
            break
    else:
        raise np.linalg.LinAlgError(f"no smooth response gives {row}")
    phone = shaped(shape)
    level_db = demodulated_db_spl(phone, Emitter(), 1_000 * best_khz, row.max_distance_m)
    shortfall_db = float(needed_db_spl(row.max_distance_m) - level_db)
    return replace(phone, resonance_db=phone.resonance_db + shortfall_db / 2)
