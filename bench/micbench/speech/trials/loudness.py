"""Setting the loudspeaker to a wanted level at the phones, with the meter."""

import math

import numpy as np
from scipy import fft

from micbench.errors import HardwareError, InputError
from micbench.rig.rig import Rig
from micbench.signals.acoustics import power_difference_db
from micbench.signals.audio import Audio

TALKER_DB_SPL = 77
TALKER_AT_M = 0.05
NEAR_M = 0.3  # Near enough that the meter hears mostly the direct sound.
FIRST_TRY_RMS = 0.05
CLEAR_OF_BACKGROUND_DB = 6
CLEAR_OF_UNKNOWN_BACKGROUND_DB = 12  # Below the meter's range, too much is taken away: here 0.3 dB at most.
CLOSE_ENOUGH_DB = 0.2
MAX_MISS_DB = 2
_STEADY_RATE_HZ = 32_000


def set_level(
    rig: Rig, sound: Audio, level_db_spl: float, distance_m: float | None = None, *, talker: bool = False
) -> float:
    """The gain at which `sound` alone has that A-weighted level at the phones, in at most three readings.

    The meter hears the background, then steady noise with the sound's spectrum and power, and then that
    noise at the corrected gain. `talker` stands the loudspeaker beside the emitter.
    """
    if not sound.rms > 0:
        raise InputError("a silent sound cannot be set to a level")
    steady = steady_like(sound)

    def read(gain: float) -> float:
        reading = rig.read_meter(steady.scaled(gain), distance_m, label="level", talker=talker)
        assert reading.level_db_spl is not None
        return reading.level_db_spl

    def corrected(gain: float, total_db: float) -> float:
        alone_db = power_difference_db(total_db, background_db)
        return float(f"{gain * 10 ** ((level_db_spl - alone_db) / 20):.4g}")

    background = rig.read_meter(None, distance_m, label="background", talker=talker)
    assert background.level_db_spl is not None
    background_db = background.level_db_spl
    first = FIRST_TRY_RMS / sound.rms
    if (total_db := read(first)) < background_db + CLEAR_OF_BACKGROUND_DB:
        raise HardwareError(
            f"the meter reads {total_db:.1f} dB with the loudspeaker and {background_db:.1f} dB without. "
            "Is it on? Turn it up, and start a new run"
        )
    gain = corrected(first, total_db)
    if (peak := gain * max(abs(audio.samples).max() for audio in (sound, steady))) > 1:
        raise InputError(
            f"{level_db_spl:.1f} dB SPL needs {20 * math.log10(peak):.1f} dB more than the sound card has. "
            "Turn the loudspeaker up and start a new run, or ask for less"
        )
    # Near the background a further reading would be worse than the first one scaled.
    clear_db = CLEAR_OF_UNKNOWN_BACKGROUND_DB if background.under_range else CLEAR_OF_BACKGROUND_DB
    if abs(_db(gain / first)) <= CLOSE_ENOUGH_DB or level_db_spl < background_db + clear_db:
        return gain
    final = corrected(gain, read(gain))
    if abs(miss_db := _db(gain / final)) > MAX_MISS_DB:
        raise HardwareError(
            f"the level came out {miss_db:+.1f} dB from what the gain should give: "
            "the loudspeaker compresses, or the room's noise changed"
        )
    return final


def talker_gain(rig: Rig, speech: Audio, level_db_spl: float = TALKER_DB_SPL) -> float:
    """The gain at which a loudspeaker beside the emitter is a talker with that level at 5 cm.

    It is set once, near the phones, and holds at any distance. Without a meter it is 1.
    """
    if not rig.has_meter:
        return 1.0
    near_m = float(np.clip(NEAR_M, *rig.distance_limits_m))
    return set_level(rig, speech, level_db_spl - _db(near_m / TALKER_AT_M), near_m, talker=True)


def _db(ratio: float) -> float:
    return 20 * math.log10(ratio)


def steady_like(sound: Audio) -> Audio:
    """Noise with the sound's long-time spectrum and power. A meter's second of speech could be a pause."""
    power = abs(fft.rfft(sound.samples.astype(float))) ** 2
    # It repeats five times a second, so any reading takes in whole periods.
    count = _STEADY_RATE_HZ // 5
    bins = np.round(fft.rfftfreq(len(sound.samples), 1 / sound.rate_hz) / 5).astype(int)
    lines = np.sqrt(np.bincount(bins, power, count // 2 + 1)[: count // 2 + 1])
    period = fft.irfft(lines * np.exp(2j * np.pi * np.random.default_rng(0).random(len(lines))), count)
    noise = Audio(np.tile(period, 5).astype(np.float32), _STEADY_RATE_HZ)
    return noise.scaled(sound.rms / noise.rms)
