"""The AM depth that the sound card really reaches through Modulation In, measured through the phones."""

from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

import numpy as np

from micbench.analysis.levels import heard
from micbench.errors import HardwareError
from micbench.rig.rig import Rig
from micbench.runs.take import Take
from micbench.signals import markers
from micbench.signals.audio import Audio
from micbench.signals.modulation import fade
from micbench.signals.stimuli import Playback, Probe, Stimulus, Ultrasound
from micbench.signals.timeline import BODY_START_S, PROBES_HZ

LABEL = "depth"
RATE_HZ = 16_000
TONE_S = 0.9
# Clear of the card's latency at both ends, and whole periods of the probe and of the pilot's tones.
LISTEN_FROM_S, LISTEN_S = 0.25, 0.4
TONE_PEAK = 0.9  # Resampling must not clip it.
MAX_HALVINGS = 4
MAX_COMPRESSION_DB = 0.6
MIN_OVER_NOISE = 50  # At a depth of 30 %, noise then moves the result by about 5 % at worst.
SQUARE_LAW_DB = 40 * np.log10(2)


class _Tone(NamedTuple):
    """Amplitudes against the pilot's, which cancels a phone's gain and its AGC."""

    probe: float
    noise: float


def measure_depth(
    rig: Rig,
    carrier_hz: float,
    distance_m: float,
    *,
    drive_vpp: float | None = None,
    phones: Iterable[str] | None = None,
) -> float:
    """The depth of a full-scale signal, where 1 is 100 %. `rig.depth()` is what the bench file predicts.

    The demodulated tone is proportional to the depth, so a tone through Modulation In is compared with
    internal AM at 100 %. The drive is halved until a phone obeys the square law. With no cable the result is
    near zero.
    """
    turn, *_ = rig.turns(carrier_hz, distance_m, phones)

    def tones(stimulus: Stimulus) -> dict[str, _Tone]:
        take = rig.take(stimulus, distance_m, label=LABEL, phones=turn.phones, aim_m=turn.aim_m)
        return {phone: _tone(take, phone) for phone in take.valid_phones}

    drive_vpp = drive_vpp or rig.drive_vpp
    loud = tones(Probe(carrier_hz, drive_vpp, TONE_S))
    for _ in range(MAX_HALVINGS):
        if (drive_vpp := drive_vpp / 2) < rig.least_drive_vpp:
            break
        quiet = tones(Probe(carrier_hz, drive_vpp, TONE_S))
        clear = [phone for phone, tone in quiet.items() if tone.probe > MIN_OVER_NOISE * tone.noise]
        if linear := [
            phone for phone in clear if phone in loud and _is_square_law(loud[phone], quiet[phone])
        ]:
            external = tones(_through_modulation_in(rig, carrier_hz, drive_vpp))
            if ratios := [
                external[phone].probe / quiet[phone].probe for phone in linear if phone in external
            ]:
                return median(ratios) / TONE_PEAK
        if quiet and not clear:
            break
        loud = quiet
    raise HardwareError(
        f"the depth cannot be measured: no phone demodulates {carrier_hz / 1e3:g} kHz clearly and by "
        "the square law. Try a phone's best carrier, or a shorter distance"
    )


def _is_square_law(loud: _Tone, quiet: _Tone) -> bool:
    return bool(abs(20 * np.log10(loud.probe / quiet.probe) - SQUARE_LAW_DB) <= MAX_COMPRESSION_DB)


def _through_modulation_in(rig: Rig, carrier_hz: float, drive_vpp: float) -> Playback:
    pilot_rms = 10 ** (rig.run.header.bench["sound_card"]["level_dbfs"] / 20)
    tone = TONE_PEAK * np.sin(2 * np.pi * PROBES_HZ[0] * np.arange(round(TONE_S * RATE_HZ)) / RATE_HZ)
    return Playback(
        Audio(pilot_rms * markers.pilot(TONE_S, RATE_HZ), RATE_HZ),
        Ultrasound(Audio(fade(tone, RATE_HZ), RATE_HZ), carrier_hz, drive_vpp),
    )


def _tone(take: Take, phone: str) -> _Tone:
    timeline = take.entry.attempts[take.clips[phone].attempt]
    # The probe follows a check step, which a slow generator makes longer.
    start_s = next((step.start_s - BODY_START_S for step in timeline.steps if not step.is_check), 0)
    samples = heard(take, phone, RATE_HZ).cut(start_s + LISTEN_FROM_S, LISTEN_S).samples
    spectrum = abs(np.fft.rfft(samples * np.hanning(len(samples))))
    pilot = np.linalg.norm(spectrum[np.round(markers.PILOT_TONES_HZ * LISTEN_S).astype(int)])
    probe_bin = round(PROBES_HZ[0] * LISTEN_S)
    beside = spectrum[probe_bin + np.r_[-40:-5, 6:41]]
    return _Tone(float(spectrum[probe_bin] / pilot), float(np.sqrt(np.mean(beside**2)) / pilot))
