"""MyBabble's attackers. Each may hold the targets' untested speech, and noise made with another seed."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, get_args

import pandas as pd

from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.speech.corpus import Speaker
from micbench.speech.masks import Mask, oracle_separation, with_noise
from micbench.speech.nec.selector import Selector
from micbench.speech.scoring.take_scores import Treatment
from micbench.speech.trials.attack_names import Name, missing_extra
from micbench.speech.trials.ideal import IdealChannel, Listener
from micbench.speech.trials.noises import Noise, seed_for
from micbench.speech.trials.targets import SENTENCE_S, Sentence, Target

NO_ATTACK = "none"
TUNED_MODEL = "wav2vec2"
HELD_S = 600  # Of each target's speech.
LESSON_NOISE_S = 90
LESSON_SNR_DB = 3


class Attackers:
    """The attacks `names` against each of the `noises`, on an ideal `channel`.

    With no names it takes all that can run here, and `left_out` says what the others need. A mask is trained
    for `mask_steps` steps.
    """

    def __init__(
        self, channel: IdealChannel, noises: Sequence[Noise], names: Sequence[str] | None, mask_steps: int
    ) -> None:
        self._channel, self._noises, self._mask_steps = channel, noises, mask_steps
        self._targets, self._seed = channel.targets, seed_for(channel.run.header.seed, "attacker")
        # What was learned from, so that no score of an attacker who held other speech is used.
        self._held = repr([(held.path.name, held.text) for target in self._targets for held in target.spare])
        obstacles = {name: self._obstacle(name) for name in dict.fromkeys(names or get_args(Name))}
        self.names = [name for name, obstacle in obstacles.items() if not obstacle]
        self.left_out = [obstacle for obstacle in obstacles.values() if obstacle]
        self._untuned = [TUNED_MODEL] * any(name.startswith("tuned") for name in self.names)
        channel.check(self._untuned)

    def score(self, snrs_db: Sequence[float]) -> pd.DataFrame:
        """The channel's rows, with no attack and then with each attack."""
        channel, clean = self._channel, self._channel.clean()
        masked = [channel.masked(noise, snrs_db) for noise in self._noises]
        everything = clean + [trial for trials in masked for trial in trials]
        trained = cache(self._trained_masks)  # One network gives both masks.
        plain = list(dict.fromkeys([*channel.recognisers, *self._untuned]))
        parts = [channel.score(everything, recognisers=plain).assign(attack=NO_ATTACK)]
        for name in self.names:
            if name.startswith("tuned"):
                listener = Listener((name, self._held), transcriber=partial(self._tuned, name != "tuned"))
                rows = [channel.score(everything, listener, [TUNED_MODEL])]
            else:
                rows = [
                    channel.score(trials, self._separator(name, partial(trained, noise)))
                    for noise, trials in zip(self._noises, masked, strict=True)
                ]
            parts.append(pd.concat(rows).assign(attack=name + " (bound)" * name.startswith("oracle")))
        return pd.concat(parts, ignore_index=True)

    def _obstacle(self, name: str) -> str:
        if name.startswith("tuned") and not any(
            held.text for target in self._targets for held in target.spare
        ):
            return f"The attack {name} needs transcribed speech that is not tested."
        return str(missing_extra(name) or "")

    def _separator(self, name: str, trained: Callable[[], Any]) -> Listener:
        def treatment() -> Treatment:
            mask: Mask = "ibm" if name.endswith("ibm") else "irm"
            if name == "selector":
                return _selected
            return (
                partial(_oracle, mask) if name.startswith("oracle") else partial(_separated, trained(), mask)
            )

        return Listener((name, self._held, str(self._mask_steps)), treatment)

    def _trained_masks(self, noise: Noise) -> Any:
        from micbench.speech.training.attack_masks import train_mask_attacker

        lessons = [
            (_held_speech(target), noise.make(target, LESSON_NOISE_S, self._seed)) for target in self._targets
        ]
        return train_mask_attacker(lessons, self._mask_steps, self._seed)

    def _tuned(self, in_noise: bool) -> Callable[[Audio], str]:
        from micbench.speech.training.attack_recogniser import fine_tune

        lessons = [lesson for target in self._targets for lesson in self._lessons(target, in_noise)]
        return fine_tune(lessons, TUNED_MODEL, seed=self._seed).transcribe

    def _lessons(self, target: Target, in_noise: bool) -> Iterator[tuple[Audio, str]]:
        """In noise, the kinds take turns."""
        sentences = _held_sentences(target)
        for turn, noise in enumerate(self._noises):
            if some := sentences[turn :: len(self._noises)]:
                heard = [sentence.audio for sentence in some]
                if in_noise:
                    pairs = zip(heard, noise.over(target, self._seed, some), strict=True)
                    heard = [with_noise(*pair, LESSON_SNR_DB) for pair in pairs]
                yield from zip(heard, (str(sentence.text) for sentence in some), strict=True)


def _held_speech(target: Target) -> Audio:
    # A speaker with one long recording has none to spare, and only the enrolment is known to be untested.
    return Speaker(target.name, tuple(target.spare)).split(HELD_S)[0] if target.spare else target.enrolment


def _held_sentences(target: Target) -> list[Sentence]:
    sentences, total_s = [], 0.0
    for sentence in target.spare:
        if total_s < HELD_S and sentence.text and SENTENCE_S[0] <= sentence.duration_s <= SENTENCE_S[1]:
            sentences.append(Sentence(sentence.audio, sentence.text))
            total_s += sentence.duration_s
    return sentences


def _selected(heard: Audio, trial: Take) -> Audio:
    return Selector([trial.sound("enrolment")]).target(heard)


def _oracle(mask: Mask, heard: Audio, trial: Take) -> Audio:
    return oracle_separation(heard, trial.sound("target"), mask)


def _separated(attacker: Any, mask: Mask, heard: Audio, trial: Take) -> Audio:
    return attacker.separate(heard, mask)
