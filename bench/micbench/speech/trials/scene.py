"""NEC's set-up: a loudspeaker beside the emitter plays the talkers, and the emitter casts their shadow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field

from micbench.analysis.levels import heard, levels
from micbench.errors import HardwareError, InputError
from micbench.rig.rig import Rig
from micbench.runs.records import OK
from micbench.runs.run import sound_digest
from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.signals.modulation import Scheme
from micbench.signals.stimuli import Playback, Probe, Route, Ultrasound
from micbench.speech.babble import babbler as babble
from micbench.speech.corpus import RATE_HZ, Mixture
from micbench.speech.nec import shadows
from micbench.speech.nec.paths import Paths, measure_paths, probe_noises
from micbench.speech.nec.scramble import recover
from micbench.speech.scoring.take_scores import load_recogniser
from micbench.speech.trials.extras import Distinct, check_voice
from micbench.speech.trials.loudness import TALKER_DB_SPL, steady_like, talker_gain
from micbench.speech.trials.noises import seed_for

Shadow = Annotated[
    Literal["overshadow", "cancel", "white", "scramble", "generic", "mybabble", "dense"],
    AfterValidator(check_voice),
]
Shadows = Annotated[tuple[Shadow, ...], Field(min_length=1), Distinct]
OFF, OWN = "off", "own"
CALIBRATION = "calibration"
MIN_MIXTURE_S = 1
CANCEL_RMS = 0.1  # Speech peaks some 20 dB higher, at full scale.
MASKING_GAIN = 2  # The other shadows need not be exact, so their rare peaks are clipped for 6 dB more level.


@dataclass(frozen=True)
class Beam:
    """How a shadow goes out. With no drive: the bench's usual one, raised as far as `cancel` needs."""

    carrier_hz: float
    drive_vpp: float | None = None
    scheme: Scheme = "am"
    route: Route = "modulation_in"


class Scene:
    """Sets the talkers' level, and then plays mixtures with and without their shadows.

    `phone` is the one that `cancel` is corrected for, and the only one that records unless `every_phone`.
    It defaults to the one that demodulates best.
    """

    def __init__(
        self,
        rig: Rig,
        mixtures: Sequence[Mixture],
        beams: Sequence[Beam],
        distances_m: Sequence[float],
        kinds: Sequence[str],
        *,
        phone: str | None = None,
        every_phone: bool = False,
        talker_db_spl: float = TALKER_DB_SPL,
        recogniser: str | None = None,
    ) -> None:
        """It is told all that is to come, so that it can refuse anything bad at once."""
        self._rig, self._every_phone = rig, every_phone
        rig.check(drives_vpp=[beam.drive_vpp or rig.drive_vpp for beam in beams], distances_m=distances_m)
        if phone is not None and phone not in rig.phones:
            raise InputError(f"the bench has no phone named {phone!r}; it has {', '.join(rig.phones)}")
        if (shortest_s := min(each.target.duration_s for each in mixtures)) < MIN_MIXTURE_S:
            raise InputError(
                f"a mixture of {shortest_s:.2f} s is too short to score; it takes {MIN_MIXTURE_S} s"
            )
        if "cancel" in kinds and any(beam.route == "arb" or beam.scheme == "suppressed" for beam in beams):
            raise InputError("cancel needs the loudspeaker's clock and a carrier: use modulation_in, and am")
        for kind in kinds:
            baseband(mixtures[0], kind, rig.seed)  # A missing extra is better found before the first sound.
        if recogniser:
            if not any(each.target_text for each in mixtures):
                raise InputError(
                    "--recogniser has no words to count: no target has a transcript and is played to its end"
                )
            load_recogniser(recogniser)
        self.phone = phone
        if phone is None and ("cancel" in kinds or not every_phone):
            self.phone = strongest_phone(
                rig, beams[0].carrier_hz, beams[0].drive_vpp, distances_m[0], talker=True
            )
        if "cancel" in kinds and any(
            each.kind == "app" and each.name == self.phone for each in rig.run.phones
        ):
            raise InputError(f"cancel cannot be corrected for {self.phone}, whose recordings come only later")
        targets = Audio(np.concatenate([each.target.samples for each in mixtures[:20]]), RATE_HZ)
        self.gain = talker_gain(rig, targets, talker_db_spl)
        self.steady_target = steady_like(targets).scaled(self.gain)
        self._calibrations: dict[tuple[Beam, float], tuple[float, Paths | None]] = {}

    def compare(
        self, mixtures: Sequence[Mixture], distance_m: float, kinds: Sequence[str], beam: Beam, **tags: Any
    ) -> None:
        """Each mixture with the shadow off, and then with each kind."""
        for mixture in mixtures:
            control = self.control(mixture, distance_m, **tags)
            for kind in kinds:
                self.cast(mixture, distance_m, kind, beam, control, **tags)

    def control(
        self, mixture: Mixture, distance_m: float, *, repeats: Take | None = None, **tags: Any
    ) -> Take:
        """The talkers alone. A second one that `repeats` the first shows what chance does."""
        return self._take(mixture, distance_m, None, OFF, repeats, tags)

    def cast(
        self,
        mixture: Mixture,
        distance_m: float,
        shadow: str | Audio,
        beam: Beam,
        control: Take,
        *,
        name: str = OWN,
        **tags: Any,
    ) -> Take:
        """The talkers and a shadow: one of ours by name, or a signal whose full scale modulates fully.

        A signal is tagged as the shadow `name`.
        """
        drive_vpp = beam.drive_vpp or self._rig.drive_vpp
        signal = shadow if isinstance(shadow, Audio) else baseband(mixture, shadow, self._rig.seed)
        if shadow == "cancel":
            drive_vpp, paths = self._calibrated(beam, distance_m)
            signal = paths.corrected(signal.scaled(self.gain)) if paths else signal
            tags["corrected_for"] = self.phone if paths else ""
        elif isinstance(shadow, str):
            signal = signal.scaled(MASKING_GAIN)
        tags["clipped_percent"] = round(100 * float(np.mean(abs(signal.samples) > 1)), 2)
        tags |= {"carrier_hz": beam.carrier_hz, "drive_vpp": drive_vpp}
        ultrasound = Ultrasound(_clipped(signal), beam.carrier_hz, drive_vpp, beam.scheme, beam.route)
        name = shadow if isinstance(shadow, str) else name
        return self._take(mixture, distance_m, ultrasound, name, control, tags)

    def _take(
        self,
        mixture: Mixture,
        distance_m: float,
        ultrasound: Ultrasound | None,
        shadow: str,
        control: Take | None,
        tags: dict[str, Any],
    ) -> Take:
        talkers = {"target": mixture.target, "other": mixture.other}
        references = {name: audio for name, audio in talkers.items() if audio.rms}
        tags = {"shadow": shadow, "control": control and control.number, **tags}
        tags |= {"target_text": mixture.target_text, "other_text": mixture.other_text}
        return self._rig.take(
            Playback(_clipped(mixture.mixed.scaled(self.gain)), ultrasound, references),
            distance_m,
            label=f"shadow {shadow}",
            tags=tags,
            phones=self._rig.phones if self._every_phone else [str(self.phone)],
            talker=True,
        )

    def _calibrated(self, beam: Beam, distance_m: float) -> tuple[float, Paths | None]:
        """The drive, and the paths at it; None where the phone does not hear the emitter."""
        if (beam, distance_m) not in self._calibrations:
            drive_vpp = beam.drive_vpp or self._rig.drive_vpp
            paths = self._measure_paths(beam, drive_vpp, distance_m)
            if paths and not beam.drive_vpp and drive_vpp < self._rig.max_vpp:
                # The demodulated level goes with the square of the drive.
                shortfall = (paths.corrected(self.steady_target).rms / CANCEL_RMS) ** 0.5
                if shortfall > 1.05:
                    drive_vpp = min(float(f"{drive_vpp * shortfall:.2g}"), self._rig.max_vpp)
                    paths = self._measure_paths(beam, drive_vpp, distance_m)
            self._calibrations[beam, distance_m] = drive_vpp, paths
        return self._calibrations[beam, distance_m]

    def _measure_paths(self, beam: Beam, drive_vpp: float, distance_m: float) -> Paths | None:
        loudspeaker, emitter = probe_noises()
        take = self._rig.take(
            Playback(loudspeaker, Ultrasound(emitter, beam.carrier_hz, drive_vpp, beam.scheme)),
            distance_m,
            label=CALIBRATION,
            tags={"carrier_hz": beam.carrier_hz, "drive_vpp": drive_vpp},
            phones=[str(self.phone)],
            talker=True,
        )
        paths = paths_of(take)
        return paths if paths and paths.is_usable else None


def strongest_phone(
    rig: Rig, carrier_hz: float, drive_vpp: float | None, distance_m: float, *, talker: bool = False
) -> str:
    """The phone in the beam that demodulates that carrier best."""
    if len(rig.phones) == 1:
        return rig.phones[0]
    probe = Probe(carrier_hz, (drive_vpp or rig.drive_vpp) / 2)  # So that none clips.
    rows = levels(rig.take(probe, distance_m, talker=talker)).dropna(subset="level_db")
    if rows.empty:
        raise HardwareError("no phone gave a valid take to choose from: name one with --phone")
    return rows.phone[rows.level_db.idxmax()]


def paths_of(calibration: Take) -> Paths | None:
    ((phone, clip),) = calibration.clips.items()
    return measure_paths(heard(calibration, phone)) if clip.status == OK else None


def baseband(mixture: Mixture, kind: str, seed: int = 0) -> Audio:
    """The shadow in the mixture's own scale. The baselines, babble too, have the power of `overshadow`."""
    return _baseband(_Same(mixture), kind, seed)


def recover_scramble(recording: Audio, take: Take) -> Audio:
    """For `score_takes`: what the key's holder gets from a scrambled take."""
    return recover(recording) if take.tags.get("shadow") == "scramble" else recording


@dataclass(frozen=True)
class _Same:
    """A mixture as a cache key: its talkers compare by identity."""

    mixture: Mixture

    def __hash__(self) -> int:
        return id(self.mixture)


@lru_cache(maxsize=8)  # The same shadow goes out on each carrier.
def _baseband(key: _Same, kind: str, seed: int) -> Audio:
    mixture = key.mixture
    if kind not in babble.KINDS:
        return shadows.shadow(mixture.mixed, mixture.target_references, kind)
    its_seed = seed_for(seed, sound_digest(mixture.mixed))
    noise = babble.babble(mixture.target.duration_s, mixture.target_references, kind, its_seed)
    return noise.scaled(_baseband(key, "overshadow", seed).rms / noise.rms)


def _clipped(audio: Audio) -> Audio:
    return replace(audio, samples=audio.samples.clip(-1, 1).astype(np.float32))
