"""NEC's set-up: a loudspeaker beside the emitter plays the talkers, and the emitter sends their shadow."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from micbench.analysis.levels import levels
from micbench.errors import HardwareError, InputError
from micbench.rig.rig import Rig
from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Playback, Probe, Ultrasound
from micbench.speech import defences
from micbench.speech.corpus import RATE_HZ, Mixture
from micbench.speech.nec.scramble import recover
from micbench.speech.scoring.take_scores import load_recogniser
from micbench.speech.trials.loudness import TALKER_DB_SPL, steady_like, talker_gain
from micbench.speech.trials.sending import Beam, Sender, Sent, Spot, as_given

OFF, OWN = "off", "own"
MIN_MIXTURE_S = 1
CHECKED_MIXTURES = 200  # Reading thousands would hold up the first take for minutes.
LEVEL_MIXTURES = 20  # The talkers' level is set on this many.


class Scene:
    """Sets the talkers' level, and then plays mixtures with and without their shadows.

    It is told all the `mixtures`, `beams`, `distances_m` and `shadows` to come, so that it can refuse
    anything bad before the first sound. `phone` is the one that a cancelling shadow is corrected for, and the
    only one that records unless `every_phone` is set. It defaults to the one that demodulates best.
    With `in_turns`, `compare` records on every phone unless one is chosen, a beam's width at a time.
    `talker_db_spl` is the talkers' A-weighted level at 5 cm. A `recogniser` is loaded now, to check it.
    """

    def __init__(
        self,
        rig: Rig,
        mixtures: Sequence[Mixture],
        beams: Sequence[Beam],
        distances_m: Sequence[float],
        shadows: Sequence[str],
        *,
        phone: str | None = None,
        every_phone: bool = False,
        in_turns: bool = False,
        talker_db_spl: float = TALKER_DB_SPL,
        recogniser: str | None = None,
    ) -> None:
        self._rig = rig
        rig.check(drives_vpp=[beam.drive_vpp or rig.drive_vpp for beam in beams], distances_m=distances_m)
        if phone is not None and phone not in rig.phones:
            raise InputError(f"the bench has no phone named {phone!r}; it has {', '.join(rig.phones)}")
        _check_speech(mixtures[:CHECKED_MIXTURES], recogniser)
        cancelling = next((name for name in shadows if defences.find_defence(name).cancels), None)
        if cancelling and any(beam.route == "arb" or beam.scheme == "suppressed" for beam in beams):
            raise InputError(
                f"{cancelling} needs the loudspeaker's clock and a carrier: use modulation_in, and am"
            )
        self._latest: tuple[Mixture, dict[str, Audio]] = mixtures[0], {}
        for name in shadows:
            self._shadow(self._latest[0], name)
        every_phone = every_phone or (in_turns and not (phone or cancelling))
        if phone is None and (cancelling or not every_phone):
            phone = strongest_phone(rig, beams[0].carrier_hz, beams[0].drive_vpp, distances_m[0], talker=True)
        if cancelling and any(not known.is_controlled and known.name == phone for known in rig.run.phones):
            raise InputError(
                f"{cancelling} cannot be corrected for {phone}, whose recordings come only later"
            )
        self.phone, self._in_turns = phone, in_turns
        self._top_carrier_hz = max(beam.carrier_hz for beam in beams)
        self._phones = rig.phones if every_phone else [str(phone)]
        targets = [mixture.target.samples for mixture in mixtures[:LEVEL_MIXTURES]]
        speech = Audio(np.concatenate(targets), RATE_HZ)
        self._gain = talker_gain(rig, speech, talker_db_spl)
        self.steady_target = steady_like(speech).scaled(self._gain)
        self._sender = Sender(rig, steady_like(speech), self._gain)

    def compare(
        self, mixtures: Iterable[Mixture], distance_m: float, shadows: Sequence[str], beam: Beam, **tags: Any
    ) -> None:
        """Play each mixture with no shadow, and then with each of `shadows`."""
        for spot in self._spots(distance_m):
            for mixture in mixtures:
                control = self._take(mixture, spot, None, OFF, None, tags)
                for name in shadows:
                    self._send(
                        mixture, spot, self._fitted(mixture, name, beam, spot), beam, name, control, tags
                    )

    def control(
        self, mixture: Mixture, distance_m: float, *, repeats: Take | None = None, **tags: Any
    ) -> Take:
        """Play the talkers alone. A second control that `repeats` the first shows what chance does."""
        return self._take(mixture, self._spots(distance_m)[0], None, OFF, repeats, tags)

    def play_with(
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
        """Play the talkers with a shadow, to be compared with `control`.

        `shadow` is a defence's name, or a signal whose full scale modulates the carrier fully.
        The take of a signal is tagged as the shadow `name`.
        """
        spot = self._spots(distance_m)[0]
        if isinstance(shadow, Audio):
            return self._send(mixture, spot, as_given(shadow), beam, name, control, tags)
        return self._send(
            mixture, spot, self._fitted(mixture, shadow, beam, spot), beam, shadow, control, tags
        )

    def _spots(self, distance_m: float) -> list[Spot]:
        """Phones that record at once have the beam on the chosen phone, or else on the most of them."""
        turns = self._rig.turns(self._top_carrier_hz, distance_m, self._phones)
        if self._in_turns:
            return [Spot(distance_m, turn.aim_m, tuple(turn.phones)) for turn in turns]
        best = max(turns, key=lambda turn: (self.phone in turn.phones, len(turn.phones)))
        return [Spot(distance_m, best.aim_m, tuple(self._phones))]

    def _fitted(self, mixture: Mixture, name: str, beam: Beam, spot: Spot) -> Sent:
        shadow = self._shadow(mixture, name)
        if defences.find_defence(name).cancels:
            return self._sender.cancelling(shadow, beam, spot, str(self.phone))
        return self._sender.masking(shadow, beam, spot)

    def _send(
        self,
        mixture: Mixture,
        spot: Spot,
        sent: Sent,
        beam: Beam,
        name: str,
        control: Take,
        tags: dict[str, Any],
    ) -> Take:
        drive_vpp = beam.drive_vpp or self._rig.drive_vpp
        tags = tags | sent.tags | {"carrier_hz": beam.carrier_hz, "drive_vpp": drive_vpp}
        tags |= {"shadow_rms": round(sent.signal.rms, 3), "depth": round(self._rig.depth(beam.route), 3)}
        tags["key"] = _key(self._rig.seed)
        ultrasound = Ultrasound(sent.signal, beam.carrier_hz, drive_vpp, beam.scheme, beam.route)
        return self._take(mixture, spot, ultrasound, name, control, tags)

    def _shadow(self, mixture: Mixture, name: str) -> Audio:
        """The latest mixture's shadows are kept, since the same one goes out on each carrier."""
        if mixture is not self._latest[0]:
            self._latest = mixture, {}
        made = self._latest[1]
        if name not in made:
            made[name] = shadow_of(mixture, name, self._rig.seed)
        return made[name]

    def _take(
        self,
        mixture: Mixture,
        spot: Spot,
        ultrasound: Ultrasound | None,
        shadow: str,
        control: Take | None,
        tags: dict[str, Any],
    ) -> Take:
        talkers = {"target": mixture.target, "other": mixture.other}
        references = {name: audio for name, audio in talkers.items() if audio.rms}
        tags = {"shadow": shadow, "control": control and control.number, **tags}
        tags |= {"target_text": mixture.target_text, "other_text": mixture.other_text}
        played = Audio((self._gain * mixture.mixed.samples).clip(-1, 1).astype(np.float32), RATE_HZ)
        return spot.take(self._rig, Playback(played, ultrasound, references), f"shadow {shadow}", tags)


def _check_speech(mixtures: Sequence[Mixture], recogniser: str | None) -> None:
    if (shortest_s := min(mixture.target.duration_s for mixture in mixtures)) < MIN_MIXTURE_S:
        raise InputError(f"a mixture of {shortest_s:.2f} s is too short to score; it takes {MIN_MIXTURE_S} s")
    if recogniser:
        if not any(mixture.target_text for mixture in mixtures):
            raise InputError(
                "--recogniser has no words to count: no target has a transcript and is played to its end"
            )
        load_recogniser(recogniser)


def strongest_phone(
    rig: Rig, carrier_hz: float, drive_vpp: float | None, distance_m: float, *, talker: bool = False
) -> str:
    """The name of the phone in the beam that demodulates that carrier best, from one short take.

    `talker` stands the loudspeaker beside the emitter for that take.
    """
    if len(rig.phones) == 1:
        return rig.phones[0]
    probe = Probe(carrier_hz, (drive_vpp or rig.drive_vpp) / 2)  # So that none clips.
    rows = levels(rig.take(probe, distance_m, talker=talker)).dropna(subset="level_db")
    if rows.empty:
        raise HardwareError("no phone gave a valid take to choose from: name one with --phone")
    return rows.phone[rows.level_db.idxmax()]


def _key(seed: int) -> str:
    return f"seed {seed}"


def shadow_of(mixture: Mixture, name: str, seed: int = 0) -> Audio:
    """The shadow that the defence `name` makes for the mixture, in the mixture's scale and timing.

    Whatever is random in it follows from `seed`.
    """
    return defences.shadow(mixture.mixed, mixture.target_references, name, key=_key(seed))


def recover_scramble(recording: Audio, take: Take) -> Audio:
    """A treatment for `score_takes`: what the key's holder gets from a recording of the shadow `scramble`."""
    if take.tags.get("shadow") != "scramble":
        return recording
    return recover(recording, take.tags.get("key", defences.DEFAULT_KEY))
