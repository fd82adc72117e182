"""The noises that mask a target. Each follows from a seed, so that a run can be resumed."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.babble.babbler import KINDS, Babbler
from micbench.speech.corpus import open_corpus
from micbench.speech.trials.scenarios import read_noises, stretch_of
from micbench.speech.trials.targets import Sentence, Target

QUIET = "off"


def seed_for(seed: int, *purpose: str) -> int:
    """Each use gets its own, or every sentence would have the same babble over it."""
    return int.from_bytes(hashlib.sha256(repr((seed, purpose)).encode()).digest()[:8])


@dataclass(frozen=True)
class Noise:
    """A named way to make noise against a target."""

    name: str
    source: Callable[[Target, float, int], Audio]
    """From the target, the seconds wanted and a seed."""

    def make(self, target: Target, seconds: float, seed: int) -> Audio:
        return self.source(target, seconds, seed_for(seed, self.name, target.name))

    def over(self, target: Target, seed: int, sentences: Sequence[Sentence] = ()) -> list[Audio]:
        """A new stretch for each of the target's sentences, or of those given."""
        lengths_s = [sentence.audio.duration_s for sentence in sentences or target.sentences]
        *starts_s, total_s = np.cumsum([0, *lengths_s])
        whole = self.make(target, total_s + 0.01, seed)
        stretches = [whole.cut(*span) for span in zip(starts_s, lengths_s, strict=True)]
        if not all(stretch.samples.std() > 0 for stretch in stretches):
            raise InputError(f"the noise {self.name} is silent for a whole sentence")
        return stretches


def babble_noise(
    kind: str, *, tracks: int | None = None, voices: Callable[[Target], list[Target]] = lambda one: [one]
) -> Noise:
    """Babble of that `kind` as a noise for an IdealChannel, with its usual number of `tracks` unless given.

    `voices` says in whose voice, or two voices, each target is masked.
    """

    def source(target: Target, seconds: float, seed: int) -> Audio:
        first, *second = (voice.enrolment for voice in voices(target))
        return Babbler([first], kind, second_references=second, tracks=tracks).make(seconds, seed)

    return Noise(kind, source)


def generic_noise(targets: Sequence[Target], talkers: Path | None, tracks: int | None = None) -> Noise:
    """Babble of the speakers in the folder `talkers` who are not `targets`, or else of synthetic voices."""
    corpus = open_corpus(talkers) if talkers else None
    if corpus:
        tested = {target.name for target in targets}
        others = {name: speaker for name, speaker in corpus.speakers.items() if name not in tested}
        if not others:
            raise InputError(f"{talkers} holds only the targets; generic babble needs other speakers")
        corpus = replace(corpus, speakers=others)
    babbler = Babbler([], "generic", tracks=tracks, corpus=corpus)
    return Noise("generic", lambda _, seconds, seed: babbler.make(seconds, seed))


def open_noises(
    kinds: Sequence[str],
    targets: Sequence[Target],
    talkers: Path | None = None,
    files: Sequence[Path] = (),
    *,
    tracks: int | None = None,
) -> list[Noise]:
    """The noises to compare: those `kinds` of babble, and then each of the `files` under its name.

    `targets`, `talkers` and `tracks` are as for `generic_noise`.
    """
    babbles = [
        generic_noise(targets, talkers, tracks) if kind == "generic" else babble_noise(kind, tracks=tracks)
        for kind in kinds
    ]
    return babbles + [_recorded(*named) for named in read_noises(files, (QUIET, *KINDS)).items()]


def _recorded(name: str, audio: Audio) -> Noise:
    return Noise(name, lambda _, seconds, seed: stretch_of(name, audio, seconds, np.random.default_rng(seed)))
