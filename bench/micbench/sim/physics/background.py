"""The room's noise at one spot: steady and pink, or as in a building where people work."""

from functools import cache, lru_cache

import numpy as np

from micbench.sim.physics.rooms import Conditions
from micbench.sim.physics.spectra import (
    AUDIBLE_HZ,
    BLOCK,
    RATE_HZ,
    WINDOW,
    fade_out,
    pascals,
    spectrum_of,
    weighting_response,
    window_of,
)
from micbench.sim.randomness import random_for

BUSY_DB_A = 45.0
WANDER_DB, WANDER_S = 3.0, 2.0
SPEECH_DB_A, SPEECH_SHARE, SPEECH_TURN_S, SYLLABLE_S = 45.0, 0.5, 3.0, 0.2
BUMP_DB_SPL, BUMP_EVERY_S, BUMP_DECAY_S = 75.0, 30.0, 0.08  # The level is that of its first 125 ms.
SYLLABLE = round(SYLLABLE_S * RATE_HZ)
Key = tuple[int, int]  # The seed, and the number of the last reseed.


def noise_spectrum(conditions: Conditions, key: Key, spot: str, block: int) -> np.ndarray:
    """One window, in pascals. Neighbouring windows draw the same numbers where they overlap."""
    white = np.concatenate(
        [
            random_for("noise", *key, spot, index).standard_normal(count, np.float32)
            for index, count in ((block, BLOCK), (block + 1, WINDOW - BLOCK))
        ]
    )
    if not conditions.is_busy:
        return spectrum_of(white) * (_pink() * pascals(conditions.noise_db_spl))
    return spectrum_of(white * _envelope_pa(key, block)) * _pink() + _speech_spectrum(key, block)


@cache
def _pink() -> np.ndarray:
    """A filter of unit power gain that falls 3 dB per octave above 50 Hz."""
    response = (1 + 1j * AUDIBLE_HZ / 50) ** -0.5 * fade_out(AUDIBLE_HZ, 20_000, 24_000)
    return response / np.sqrt(np.mean(np.abs(response) ** 2))


@lru_cache(maxsize=32)
def _envelope_pa(key: Key, block: int) -> np.ndarray:
    """The pink noise's RMS at each sample, which every spot shares: its wander, and the bumps."""
    time_s = np.arange(*window_of(block)) / RATE_HZ
    knots = np.arange(np.floor(time_s[0] / WANDER_S), np.ceil(time_s[-1] / WANDER_S) + 1).astype(int)
    wander_db = [random_for("wander", *key, int(knot)).uniform(-WANDER_DB, WANDER_DB) for knot in knots]
    a_weighted = np.mean(np.abs(_pink() * weighting_response(AUDIBLE_HZ, "A")) ** 2)
    power = pascals(BUSY_DB_A) ** 2 / a_weighted * 10 ** (np.interp(time_s, knots * WANDER_S, wander_db) / 10)
    early_share = BUMP_DECAY_S / 0.25 * (1 - np.exp(-0.25 / BUMP_DECAY_S))
    for second in range(int(np.floor(time_s[0])) - 1, int(time_s[-1]) + 1):
        chance, fraction = random_for("bump", *key, second).random(2)
        if chance < 1 / BUMP_EVERY_S:
            since_s = time_s - second - fraction
            decay = np.exp(-2 * since_s.clip(0) / BUMP_DECAY_S) * (since_s >= 0)
            power += pascals(BUMP_DB_SPL) ** 2 / early_share * decay
    return np.sqrt(power).astype(np.float32)


@lru_cache(maxsize=32)
def _speech_spectrum(key: Key, block: int) -> np.ndarray:
    start, stop = window_of(block)
    first = start // SYLLABLE
    speech = np.concatenate([_syllable(key, index) for index in range(first, stop // SYLLABLE + 1)])
    return spectrum_of(speech[start - first * SYLLABLE :][:WINDOW])


@lru_cache(maxsize=32)
def _syllable(key: Key, index: int) -> np.ndarray:
    """A vowel on a gliding pitch. Its harmonics cross the probe's frequency, as a real voice's do."""
    turn = random_for("talker", *key, int(index * SYLLABLE_S // SPEECH_TURN_S))
    if turn.random() >= SPEECH_SHARE:
        return np.zeros(SYLLABLE, np.float32)
    random = random_for("syllable", *key, index)
    pitch_hz = turn.uniform(100, 220) * np.geomspace(
        random.uniform(0.85, 1.15), random.uniform(0.85, 1.15), SYLLABLE
    )
    orders = np.arange(1, int(3_000 / pitch_hz.mean()))
    harmonics_hz = orders * pitch_hz.mean()
    formants_hz = random.uniform([300, 900], [850, 2_200])[:, None]
    sizes = np.prod(1 / abs(1 - (harmonics_hz / formants_hz) ** 2 + 0.2j * harmonics_hz / formants_hz), 0)
    sizes /= orders
    sizes *= 2 * pascals(SPEECH_DB_A) / np.linalg.norm(sizes * abs(weighting_response(harmonics_hz, "A")))
    phase = (2 * np.pi * np.cumsum(pitch_hz) / RATE_HZ).astype(np.float32)
    vowel = sizes.astype(np.float32) @ np.sin(np.outer(orders.astype(np.float32), phase))
    return vowel * np.sin(np.linspace(0, np.pi, SYLLABLE, dtype=np.float32))
