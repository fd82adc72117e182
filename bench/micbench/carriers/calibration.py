"""Each phone's own response at the probe.

Levels are read against the pilot, whose tones lie on both sides of the probe. A bump in a phone's response
at 1 kHz would pass for demodulation. So the loudspeaker plays chirps over the probe's frequencies, and the
phones and the meter each say how loud these are against the pilot.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from micbench.analysis.levels import heard
from micbench.rig.rig import Rig
from micbench.runs.records import PilotLevel, Reading
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals import markers
from micbench.signals.audio import Audio
from micbench.signals.modulation import fade
from micbench.signals.stimuli import REST_S, Playback

CALIBRATION = "calibration"  # The label of its take and its reading. Stored runs depend on the sounds below.
RATE_HZ = 16_000
CHIRP_HZ, CHIRP_S = (760, 1_260), 0.1
BURSTS = 3  # A bump spoils only one.
BURST_PERIOD_S = CHIRP_S + REST_S
MOST_CORRECTION_DB = 4.5  # Android allows ±3 dB. More means that the loudspeaker was touched in between.

# Standard errors of the level at a phone.
METER_PLACE_DB = 0.6  # The meter within 3 cm of the ports, and the loudspeaker 25 cm away.
# The meter and a phone meet the loudspeaker's echo in slightly different phases. That matters least where
# the echo lifts the probe's frequencies, or where the pilot's tones are even and so show no echo.
LIFTED_DB, ECHO_DB = (0, 1.5), (1.1, 0.45)
UNEVEN_PILOT_DB = (0.4, 0.5)
# Where it cancels them, the pilot is partly the better guide.
CANCELLED_DB, CORRECTION_SHARES = (-2, -0.5), (0.6, 1)
UNMEASURED_RESPONSE_DB = 0.6
SUPPRESSOR_DB = 0.6

SUPPRESSOR_BIAS_DB = 0.4  # A suppressor takes about this much more of the pilot than of a strong probe.


@dataclass(frozen=True)
class Calibration:
    """What to add to a phone's levels, and their standard error afterwards."""

    correction_db: float
    error_db: float


def _chirp() -> np.ndarray:
    """At unit RMS. Its smooth spectrum averages out the room's modes."""
    low_hz, high_hz = CHIRP_HZ
    time_s = np.arange(round(CHIRP_S * RATE_HZ)) / RATE_HZ
    cycles = low_hz * time_s + (high_hz - low_hz) / (2 * CHIRP_S) * time_s**2
    return 2 * np.sin(np.pi * time_s / CHIRP_S) * np.sin(2 * np.pi * cycles)


def _burst() -> np.ndarray:
    pilot = markers.pilot(3 * CHIRP_S, RATE_HZ)[len(_chirp()) :][: len(_chirp())]
    burst = fade(pilot + _chirp(), RATE_HZ, 0.01)
    return np.pad(burst, round(REST_S / 2 * RATE_HZ))


def calibrate_probe(rig: Rig, distance_m: float, seating: int = 0) -> None:
    """Measure how each phone hears the probe's frequencies, if there is a meter. It takes about 3 s.

    The emitter stays at `distance_m` and the phones in their `seating`, and no ultrasound is played.
    """
    if rig.has_meter:
        level = rig.loudspeaker_rms
        bursts = Playback(Audio(level * np.tile(_burst(), BURSTS), RATE_HZ))
        rig.take(bursts, distance_m, label=CALIBRATION, seating=seating, tags={"depth": rig.depth()})
        chirps = Audio(level * _chirp(), RATE_HZ)
        rig.read_meter(chirps, distance_m, label=CALIBRATION, seating=seating, steady=True)


def _chirp_over_pilot_db(bursts: np.ndarray, pilot: PilotLevel) -> float:
    """With the weighting of the meter that read the pilot."""
    frequency_hz = fft.rfftfreq(bursts.shape[-1], 1 / RATE_HZ)
    spectra = fft.rfft(bursts) * np.interp(frequency_hz, markers.PILOT_TONES_HZ, pilot.tone_weights) ** 0.5
    in_chirp = (frequency_hz > CHIRP_HZ[0] + 20) & (frequency_hz < CHIRP_HZ[1] - 20)
    in_pilot = (frequency_hz > markers.PILOT_TONES_HZ[0] - 40) & (
        frequency_hz < markers.PILOT_TONES_HZ[-1] + 40
    )
    chirp, tones = (
        abs(fft.ifft(spectra * band, bursts.shape[-1])) ** 2 for band in (in_chirp, in_pilot & ~in_chirp)
    )
    # The pilot counts while the chirp does, so that a gain that changes within the burst cancels.
    weights = np.pad(np.hanning(len(_chirp())), round(REST_S / 2 * RATE_HZ))
    return float(10 * np.log10(np.median(chirp.sum(axis=-1) / (tones @ weights))))


def _calibration(
    take: Take, reading: Reading, pilot: PilotLevel, phone: str, room_error_db: float
) -> Calibration:
    assert reading.level_db_spl is not None
    burst = _burst()
    recorded = heard(take, phone, RATE_HZ).cut(0, BURSTS * BURST_PERIOD_S).samples.reshape(BURSTS, len(burst))
    # Both are against the sounds as played, so the loudspeaker's own response cancels.
    by_phone_db = _chirp_over_pilot_db(recorded, pilot) - _chirp_over_pilot_db(burst, pilot)
    by_meter_db = reading.level_db_spl - pilot.level_db_spl + 10 * np.log10(np.mean(pilot.tone_weights))
    share = np.interp(by_meter_db, CANCELLED_DB, CORRECTION_SHARES)
    echo = max(
        np.interp(room_error_db, UNEVEN_PILOT_DB, [0, 1]), np.interp(by_meter_db, CANCELLED_DB, [1, 0])
    )
    error_db = np.interp(echo, [0, 1], [min(ECHO_DB), np.interp(by_meter_db, LIFTED_DB, ECHO_DB)])
    return Calibration(float(share * (by_meter_db - by_phone_db)), float(error_db))


def calibration_of(
    phone: str, takes: Iterable[Take], readings: Iterable[Reading], room_error_db: float, suppresses: bool
) -> Calibration:
    """From one seating's takes and readings. `room_error_db` is that of the phone's `levels`."""
    takes = [take for take in takes if phone in take.clips]
    tolerance_db = takes[0].header.conditions.meter_tolerance_db or 0.0
    # The meter's error is taken as uniform within its tolerance.
    errors_db = [tolerance_db / 3**0.5, METER_PLACE_DB, SUPPRESSOR_DB * suppresses]
    bias_db = SUPPRESSOR_BIAS_DB * suppresses
    chirp_readings = [reading for reading in readings if reading.label == CALIBRATION]
    for index, take in enumerate(takes):
        if take.label != CALIBRATION or take.clips[phone].status != Status.OK:
            continue
        reading = next((later for later in chirp_readings if later.number > take.number), None)
        if not reading or reading.under_range:
            continue
        # After a pause the pilot is read again. Whichever reading belongs with the chirps corrects least.
        pilots = {near.entry.pilot for near in takes[max(index - 1, 0) : index + 2] if near.entry.pilot}
        options = [_calibration(take, reading, pilot, phone, room_error_db) for pilot in pilots]
        best = min(options, key=lambda option: abs(option.correction_db), default=None)
        if best and abs(best.correction_db) <= MOST_CORRECTION_DB:
            error_db = float(np.linalg.norm([*errors_db, best.error_db]))
            return Calibration(best.correction_db - bias_db, error_db)
    errors_db += [min(ECHO_DB), room_error_db, UNMEASURED_RESPONSE_DB]
    return Calibration(-bias_db, float(np.linalg.norm(errors_db)))
