"""The emitter's own audible distortion, which a phone would record as if it had demodulated it."""

from collections.abc import Iterable, Mapping

import numpy as np

from micbench.carriers.problems import EMITTER_DISTORTION, Problem
from micbench.carriers.response import Response
from micbench.carriers.shared_carrier import Band, shared_carrier
from micbench.carriers.sweeps import phones_to_attach
from micbench.rig.rig import Rig
from micbench.runs.records import Reading
from micbench.signals.acoustics import power_difference_db
from micbench.signals.stimuli import Step

OFF, ON = "background", "emitter"  # The labels of the readings.
READING_S = 0.6
MAX_PAIRS, FEWEST_PAIRS, PLAIN_RISE_DB = 9, 3, 10  # A rise this large needs only the fewest.
MIN_AUDIBLE_DB = 1.5  # Over the background.
CLEARANCE_DB = 26  # A tone this far below a band's edge moves the edge by up to about 0.15 kHz.


def listen_to_emitter(
    rig: Rig, responses: Mapping[str, Response | Problem], distance_m: float, drive_vpp: float
) -> None:
    """Have the meter hear the emitter at `distance_m` and `drive_vpp`, on the carrier that `responses` share.

    Background noise comes and goes, so a rise is read again, off and on, until it is gone or certain.
    Nobody may read a meter by eye while the ultrasound is on, so with such a meter this does nothing.
    """
    bands = [Band.of(response) for response in responses.values() if isinstance(response, Response)]
    if not rig.has_meter or rig.meter_needs_operator or not (bands or phones_to_attach(rig)):
        return
    carrier_hz = shared_carrier(bands)[0] if bands else np.mean(rig.band_hz)
    emitter_sound_db_spl(rig, Step(float(carrier_hz), drive_vpp), distance_m)


def emitter_sound_db_spl(rig: Rig, step: Step, distance_m: float) -> float | None:
    """The emitter's own sound while it plays the step, if the meter can hear it over the background."""
    readings = []
    for pairs in range(1, MAX_PAIRS + 1):
        readings.append(rig.read_meter(None, distance_m, seconds=READING_S, label=OFF))
        readings.append(rig.read_meter(step, distance_m, seconds=READING_S, label=ON))
        level_db_spl = audible_distortion_db_spl(readings)
        if level_db_spl is None or (
            pairs >= FEWEST_PAIRS and level_db_spl > max(_levels_db(readings, OFF)) + PLAIN_RISE_DB
        ):
            break
    return level_db_spl


def _levels_db(readings: Iterable[Reading], label: str) -> list[float]:
    return [
        reading.level_db_spl
        for reading in readings
        if reading.label == label and reading.level_db_spl is not None
    ]


def was_listened_to(readings: Iterable[Reading]) -> bool:
    return bool(_levels_db(readings, ON))


def audible_distortion_db_spl(readings: list[Reading]) -> float | None:
    """The emitter's own sound at the phones, if every reading with it on is above most of those without."""
    off_db, on_db = _levels_db(readings, OFF), _levels_db(readings, ON)
    if not off_db or not on_db or min(on_db) < np.quantile(off_db, 0.75) + MIN_AUDIBLE_DB:
        return None
    return power_difference_db(min(on_db), float(np.median(off_db)))


def distortion_problem(level_db_spl: float, readings: list[Reading]) -> Problem | None:
    """Whether the emitter's own sound is too near the weakest level that a phone's figures rest on."""
    distortion_db_spl = audible_distortion_db_spl(readings)
    if distortion_db_spl is None or distortion_db_spl < level_db_spl - CLEARANCE_DB:
        return None
    return Problem(
        EMITTER_DISTORTION,
        f"the meter hears the probe at {distortion_db_spl:.0f} dB SPL, too near this phone's "
        f"{level_db_spl:.0f} dB SPL. Use a cleaner amplifier or emitter. Above 115 dB the air itself "
        "demodulates, so lower the drive",
    )
