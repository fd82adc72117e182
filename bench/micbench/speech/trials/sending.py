"""From a shadow as it should arrive at the phones, to the signal that modulates the carrier."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from micbench.analysis.levels import heard
from micbench.rig.rig import Rig
from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.signals.limiter import at_limited_level, limit_peaks
from micbench.signals.modulation import Scheme
from micbench.signals.stimuli import Playback, Route, Ultrasound
from micbench.speech.nec import shadow_level
from micbench.speech.nec.calibration import Calibration, calibration_noises, measure_calibration
from micbench.speech.nec.shadows import OVERSHADOW_GAIN

CALIBRATION = "calibration"
EXACT_RMS = 0.1  # Speech peaks some 20 dB higher, at full scale.
EXACT_PERIODS, LEVEL_PERIODS = 4, 2  # Of calibration noise. Two fit into a generator's standard memory.


@dataclass(frozen=True)
class Beam:
    """How a shadow goes out: its carrier, drive, modulation scheme, and route to the generator.

    With no `drive_vpp`, the bench file's drive is used.
    """

    carrier_hz: float
    drive_vpp: float | None = None
    scheme: Scheme = "am"
    route: Route = "modulation_in"


@dataclass(frozen=True)
class Spot:
    """Where a take is made: the distance, the point of the stack on the beam's axis, and who records."""

    distance_m: float
    aim_m: float
    phones: tuple[str, ...]

    def take(self, rig: Rig, playback: Playback, label: str, tags: dict[str, Any]) -> Take:
        place: dict[str, Any] = {"phones": self.phones, "aim_m": self.aim_m, "talker": True}
        return rig.take(playback, self.distance_m, label=label, tags=tags, **place)


@dataclass(frozen=True)
class Sent:
    """A signal whose full scale modulates the carrier fully, and the tags that say how it was made."""

    signal: Audio
    tags: dict[str, Any]


def as_given(signal: Audio) -> Sent:
    """A signal that is already at the level at which it should modulate the carrier."""
    clipped_percent = round(100 * float(np.mean(abs(signal.samples) > 1)), 2)
    return Sent(limit_peaks(signal), {"clipped_percent": clipped_percent})


class Sender:
    """Measures how the emitter reaches the phones, once for each beam and spot, and fits shadows to it.

    `talker` is steady noise like the targets, in the mixtures' scale, and `talker_gain` is the gain at
    which the loudspeaker plays them.
    """

    def __init__(self, rig: Rig, talker: Audio, talker_gain: float) -> None:
        self._rig, self._talker, self._talker_gain = rig, talker, talker_gain
        self._calibrations: dict[tuple, dict[str, Calibration]] = {}

    def cancelling(self, shadow: Audio, beam: Beam, spot: Spot, phone: str) -> Sent:
        """Corrected for that phone's delay, gain and response, if it hears the emitter at all."""
        calibration = self._calibrated(beam, replace(spot, phones=(phone,)), EXACT_PERIODS).get(phone)
        if not (calibration and calibration.is_usable):
            sent = as_given(shadow)
            return Sent(sent.signal, sent.tags | {"corrected_for": ""})
        sent = as_given(calibration.corrected(shadow.scaled(self._talker_gain)))
        shortfall = calibration.corrected(self._talker.scaled(self._talker_gain)).rms / EXACT_RMS
        return Sent(sent.signal, sent.tags | {"corrected_for": phone} | self._needed_drive(beam, shortfall))

    def masking(self, shadow: Audio, beam: Beam, spot: Spot) -> Sent:
        """As strong as the phone that demodulates least needs, within what full scale allows."""
        usual_rms = OVERSHADOW_GAIN * self._talker.rms
        needed_rms = usual_rms * self._needed_gain(beam, spot)
        # The gain is set for a usual shadow, so that a faint one (the target talks alone) stays faint.
        # It may overshoot, so that one that is a little weaker than usual still fills the envelope.
        gain = np.clip(needed_rms, shadow_level.LEAST_RMS, 1.5 * shadow_level.MOST_RMS) / usual_rms
        signal = at_limited_level(shadow, min(float(gain) * shadow.rms, shadow_level.MOST_RMS))
        return Sent(signal, self._needed_drive(beam, needed_rms / shadow_level.MOST_RMS))

    def _needed_gain(self, beam: Beam, spot: Spot) -> float:
        """Infinite if a phone does not hear the emitter, or cannot be asked because it records by an app."""
        if any(not phone.is_controlled and phone.name in spot.phones for phone in self._rig.run.phones):
            return math.inf
        calibrations = self._calibrated(beam, spot, LEVEL_PERIODS).values()
        if not calibrations or not all(calibration.is_usable for calibration in calibrations):
            return math.inf
        return self._talker_gain * 10 ** (-min(calibration.gain_db for calibration in calibrations) / 20)

    def _needed_drive(self, beam: Beam, shortfall: float) -> dict[str, float]:
        """The demodulated level goes with the square of the drive."""
        needed_vpp = (beam.drive_vpp or self._rig.drive_vpp) * shortfall**0.5
        return {"needed_vpp": float(f"{needed_vpp:.2g}")} if math.isfinite(needed_vpp) else {}

    def _calibrated(self, beam: Beam, spot: Spot, periods: int) -> dict[str, Calibration]:
        key = beam, spot, periods
        if key not in self._calibrations:
            drive_vpp = beam.drive_vpp or self._rig.drive_vpp
            loudspeaker, emitter = calibration_noises(periods)
            ultrasound = Ultrasound(emitter, beam.carrier_hz, drive_vpp, beam.scheme, beam.route)
            tags = {"carrier_hz": beam.carrier_hz, "drive_vpp": drive_vpp}
            take = spot.take(self._rig, Playback(loudspeaker, ultrasound), CALIBRATION, tags)
            self._calibrations[key] = calibrations_of(take)
        return self._calibrations[key]


def calibrations_of(take: Take) -> dict[str, Calibration]:
    """From a take labelled "calibration": for each phone with a valid clip, how both speakers reach it."""
    return {phone: measure_calibration(heard(take, phone)) for phone in take.valid_phones}
