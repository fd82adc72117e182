"""Following the sound from the loudspeaker and the emitter to each phone, through a normal Rig."""

from collections.abc import Mapping, Sequence

import numpy as np

from micbench.carriers.distortion import emitter_sound_db_spl
from micbench.carriers.problems import NO_DEMODULATION, Problem
from micbench.doctor.checks import Check, Tell, Verdict
from micbench.doctor.depth import measure_depth
from micbench.doctor.ramp import MAX_DRIVE_RATIO, MIDDLE_CARRIER_HZ, Demodulation, ramp_up
from micbench.doctor.room import PILOT, check_echoes, check_noise
from micbench.doctor.timing import check_card_carriers, check_timing
from micbench.errors import HardwareError
from micbench.rig.config.bench_file import Bench
from micbench.rig.drivers.settings import TRIAL_CARRIER_HZ
from micbench.rig.rig import Rig
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Playback, Probe, Step

MARKER, TONES = "marker", "steady tones"
DEMODULATION, EMITTER, DEPTH = "demodulation", "emitter", "Modulation In"
# Another audio source may cure these.
SOURCE_FAULTS = (
    Status.SILENT,
    Status.MUTED,
    "unsupported source",
    Status.NOISE_SUPPRESSION,
    Status.NOISE_GATE,
    Status.PILOT_LOST,
    Status.PROBE_CHANGED,
)
STEADY_S = 2.0  # Noise suppression takes about this long to erase a tone.
MAX_DEPTH_ERROR_DB = 1.5
MIN_DEPTH_SHARE = 0.1  # Of the expected depth. Below it the cable is missing rather than the level wrong.
MIN_OVER_DISTORTION_DB = 6
SUPPRESSES = "it fades steady tones, so it will be tried in bursts, which take longer"
MARKERS_ONLY = Playback(Audio(np.zeros(3_200, np.float32), 16_000))


def take_steady_tones(rig: Rig, phones: Sequence[str]) -> Take:
    """The pilot for two seconds, with next to no ultrasound."""
    return rig.take(Probe(TRIAL_CARRIER_HZ, rig.least_drive_vpp, STEADY_S), phones=phones)


class SoundPath:
    """`source_faults` gathers the phones that another audio source may help.

    Those among them that are `suppressing` noise can still be measured, in bursts.
    """

    def __init__(self, bench: Bench, tell: Tell) -> None:
        self._bench, self._tell = bench, tell
        self.source_faults: set[str] = set()
        self.suppressing: set[str] = set()
        self._has_checked_pilot = self._has_checked_emitter = False  # These are alike for every batch.

    def check_audible(self, rig: Rig) -> list[str]:
        """Returns the phones that hear the loudspeaker properly."""
        take = rig.take(MARKERS_ONLY)
        phones = self._sort(MARKER, take, "heard by")
        for check in check_timing(take):
            self._tell(check)
        if not phones and any(clip.status == Status.NO_MARKER for clip in take.clips.values()):
            detail = "no phone heard it. Switch the loudspeaker on, and feed it from the card's left channel"
            self._tell(Check(MARKER, Verdict.BROKEN, detail))
        if not phones:
            return []
        try:
            take = take_steady_tones(rig, phones)
        except HardwareError as error:
            # The rig reads the pilot before its first take of steps.
            has_pilot = not rig.has_meter or any(reading.label == PILOT for reading in rig.run.readings)
            self._tell(Check(TONES if has_pilot else PILOT, Verdict.BROKEN, str(error)))
            return []
        if not self._has_checked_pilot:
            self._has_checked_pilot = True
            for check in check_noise(rig, take.entry.pilot):
                self._tell(check)
        return self._sort(TONES, take, "kept by")

    def check_ultrasound(self, rig: Rig, phones: Sequence[str], distance_m: float) -> None:
        results: dict[str, Demodulation | Problem] = {}
        aims_m: dict[str, float] = {}
        for turn in rig.turns(MIDDLE_CARRIER_HZ, distance_m, phones):
            results |= ramp_up(
                rig, turn, distance_m, rig.drive_vpp, bool(self.suppressing & set(turn.phones))
            )
            aims_m |= dict.fromkeys(turn.phones, turn.aim_m)
        for phone in phones:
            self._tell(_describe(phone, results[phone], rig.has_meter))
        heard = {phone: result for phone, result in results.items() if isinstance(result, Demodulation)}
        problems = [result.status for result in results.values() if isinstance(result, Problem)]
        if self._has_checked_emitter:
            pass
        elif heard:
            self._has_checked_emitter = True
            if self._bench.card_is_generator:
                self._tell(check_card_carriers(rig))
            phone = max(heard, key=lambda name: (name not in self.suppressing, heard[name].sensitivity_db))
            carrier_hz = heard[phone].carrier_hz
            # One more step of the ramp, since both measurements halve the drive and Modulation In is weak.
            drive_vpp = min(MAX_DRIVE_RATIO * heard[phone].drive_vpp, rig.drive_vpp)
            self._tell(self._depth(rig, phone, Step(carrier_hz, drive_vpp), distance_m))
            self._tell(check_echoes(rig, phone, Step(carrier_hz, drive_vpp), distance_m))
            self._tell(_emitter(rig, heard, distance_m))
        elif NO_DEMODULATION in problems:
            detail = (
                "no phone demodulates. Check that the amplifier is on and wired to the emitter, and the aim "
                "(micbench doctor --aim)"
            )
            if self._bench.card_is_generator:
                detail += ". Check the card's true rate too (micbench doctor --loopback)"
            self._tell(Check(EMITTER, Verdict.BROKEN, detail))
        if any(aims_m.values()):
            rig.take(MARKERS_ONLY, phones=phones)  # Has the stack put back, where the next run expects it.

    def _sort(self, part: str, take: Take, verb: str) -> list[str]:
        """Tell of each phone that failed, and return the rest."""
        for phone in self._bench.phones:
            if (clip := take.clips.get(phone.name)) and clip.status != Status.OK:
                if clip.status == Status.NOISE_SUPPRESSION:
                    self.suppressing.add(phone.name)
                    self._tell(Check(part, Verdict.NOTE, SUPPRESSES, phone.name))
                else:
                    self._tell(Check(part, Verdict.FAILED, f"{clip.status}: {clip.detail}", phone.name))
                if phone.other_sources and clip.status in SOURCE_FAULTS:
                    self.source_faults.add(phone.name)
        if valid := take.valid_phones:
            self._tell(Check(part, Verdict.OK, f"{verb} {len(valid)} of {len(take.clips)} phones"))
        return [phone for phone in take.clips if phone in valid or phone in self.suppressing]

    def _depth(self, rig: Rig, phone: str, step: Step, distance_m: float) -> Check:
        if self._bench.card_is_generator:
            return Check(DEPTH, Verdict.SKIPPED, "the sound card modulates by itself")
        if phone in self.suppressing:
            return Check(DEPTH, Verdict.SKIPPED, "it needs a phone that keeps steady tones")
        try:
            depth = measure_depth(rig, step.carrier_hz, distance_m, drive_vpp=step.drive_vpp, phones=[phone])
        except HardwareError as error:
            return Check(DEPTH, Verdict.FAILED, str(error))
        share = depth / rig.depth()
        detail = f"depth {depth:.0%} through {phone}; the bench file predicts {rig.depth():.0%}"
        if share < MIN_DEPTH_SHARE:
            cure = "Connect the card's right channel to Modulation In, on the generator's rear panel"
            return Check(DEPTH, Verdict.BROKEN, f"{detail}. {cure}")
        if abs(20 * np.log10(share)) > MAX_DEPTH_ERROR_DB:
            true_vrms = self._bench.sound_card.full_scale_vrms * share
            cure = (
                f"Turn the card's volume to full. If it is, set sound_card.full_scale_vrms = {true_vrms:.2f}"
            )
            return Check(DEPTH, Verdict.FAILED, f"{detail}. {cure}")
        return Check(DEPTH, Verdict.OK, detail)


def _describe(phone: str, result: Demodulation | Problem, has_meter: bool) -> Check:
    if isinstance(result, Problem):
        return Check(DEMODULATION, Verdict.FAILED, f"{result.status}: {result.detail}", phone)
    level = f"{result.level_db:.0f} dB SPL, " if has_meter else ""
    detail = (
        f"{result.carrier_hz / 1e3:g} kHz at {result.drive_vpp:.2g} Vpp gives {level}"
        f"{result.over_noise_db:.0f} dB over the noise"
    )
    return Check(DEMODULATION, Verdict.OK, detail, phone)


def _emitter(rig: Rig, heard: Mapping[str, Demodulation], distance_m: float) -> Check:
    """A distorting emitter makes the probe in the air, and every phone seems to demodulate."""
    if not rig.has_meter or rig.meter_needs_operator:
        return Check(EMITTER, Verdict.SKIPPED, "its own distortion needs a meter that nobody has to read")
    phone = min(heard, key=lambda name: heard[name].sensitivity_db)
    weakest = heard[phone]
    distortion_db = emitter_sound_db_spl(rig, Step(weakest.carrier_hz, weakest.drive_vpp), distance_m)
    if distortion_db is None:
        return Check(EMITTER, Verdict.OK, f"the meter does not hear it at {weakest.drive_vpp:.2g} Vpp")
    detail = f"the meter hears it at {distortion_db:.0f} dB SPL, where {phone} gets {weakest.level_db:.0f}"
    if distortion_db > weakest.level_db - MIN_OVER_DISTORTION_DB:
        cure = "That tone may be distortion, not demodulation: use a cleaner amplifier or emitter"
        return Check(EMITTER, Verdict.FAILED, f"{detail}. {cure}")
    return Check(EMITTER, Verdict.OK, detail)
