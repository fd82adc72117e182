"""Taking the emitter's own response out of a phone's curve.

The probe is the carrier's beat with each of its two sidebands, so the emitter counts at three frequencies.
"""

import numpy as np
from scipy import fft

from micbench.carriers.smoothing import DB_PER_NEPER, Curve
from micbench.runs.records import Conditions
from micbench.signals.stimuli import PROBE_HZ

ROUNDS = 12
PHASE_GRID_HZ = np.linspace(0, 200_000, 4_097)


def _extended(at_hz: np.ndarray, known_hz: np.ndarray, level_db: np.ndarray) -> np.ndarray:
    """The level, going on for one sideband beyond each end as it did over the last one."""
    inner_db = np.interp([known_hz[0] + PROBE_HZ, known_hz[-1] - PROBE_HZ], known_hz, level_db)
    first_db, last_db = 2 * level_db[[0, -1]] - inner_db
    longer_hz = np.r_[known_hz[0] - PROBE_HZ, known_hz, known_hz[-1] + PROBE_HZ]
    return np.interp(at_hz, longer_hz, np.r_[first_db, level_db, last_db])


def _emitter(conditions: Conditions, at_hz: np.ndarray) -> np.ndarray:
    """Its complex response. A curve holds no phase, so it gets the least that its levels imply."""
    known_hz = np.array([hz for hz, _ in conditions.emitter_curve])
    level_db = conditions.emitter_db(known_hz)
    nepers = _extended(PHASE_GRID_HZ, known_hz, level_db) / DB_PER_NEPER
    cepstrum = fft.irfft(nepers)
    phase = 2 * fft.rfft(cepstrum * (np.arange(len(cepstrum)) < len(cepstrum) // 2)).imag
    return np.exp(
        _extended(at_hz, known_hz, level_db) / DB_PER_NEPER + 1j * np.interp(at_hz, PHASE_GRID_HZ, phase)
    )


def without_emitter_db(curve: Curve, conditions: Conditions) -> np.ndarray:
    """The curve as an emitter with a flat response would have given it."""
    if not conditions.emitter_curve:
        return curve.level_db
    carriers_hz = curve.frequency_hz
    three_hz = carriers_hz + np.array([[-PROBE_HZ], [0], [PROBE_HZ]])
    emitter = _emitter(conditions, three_hz)

    def beat_db(pressure: np.ndarray) -> np.ndarray:
        lower, carrier, upper = pressure
        return DB_PER_NEPER * np.log(abs(carrier * lower.conj() + upper * carrier.conj()) / 2)

    # The sidebands' shares depend on the phone's own response, which is what is being sought.
    phone_db = curve.level_db / 2 - conditions.emitter_db(carriers_hz)
    for _ in range(ROUNDS):
        phone = 10 ** (_extended(three_hz, carriers_hz, phone_db) / 20)
        misfit_db = curve.level_db - beat_db(phone * emitter)
        phone_db += misfit_db / 2
    return beat_db(phone) + misfit_db
