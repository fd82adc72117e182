"""The people whom babble protects: speech to enrol them with, and other sentences to test it on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.corpus import MIXTURE_RMS, RATE_HZ, Mixture, Speaker, Utterance, open_corpus
from micbench.speech.scoring.words import normalise

ENROLMENT_S = 30
SENTENCE_S = (1, 60)
WORDS_PER_S = 2.5  # Sizes a test whose speech has no transcripts.


@dataclass(frozen=True, eq=False)
class Sentence:
    audio: Audio
    text: str | None


@dataclass(frozen=True, eq=False)
class Target:
    """A person to protect: speech to learn their voice from, and other sentences to test on."""

    name: str
    enrolment: Audio
    sentences: list[Sentence]
    spare: list[Utterance]
    """The recordings that no sentence comes from: what an attacker may hold."""

    @property
    def mixtures(self) -> list[Mixture]:
        """For a Scene: each sentence with no other talker."""
        return [
            Mixture(said.audio, said.audio.scaled(0), [self.enrolment], [], said.text, None, self.name, "")
            for said in self.sentences
        ]


def open_targets(
    corpus: Path | None, words: int, speakers: Sequence[str] = (), enrolment_s: float = ENROLMENT_S
) -> list[Target]:
    """The people to protect, from the `corpus` folder: the named `speakers`, or all of them.

    Each is enrolled on their first `enrolment_s` seconds. They then give a sentence each in turn, until there
    are that many `words` or no more speech.
    """
    source = open_corpus(corpus)
    if unknown := set(speakers) - set(source.speakers):
        known = ", ".join(list(source.speakers)[:30])
        raise InputError(f"{source.label} has no speaker named {min(unknown)!r}; it has {known}")
    chosen = [source.speakers[name] for name in dict.fromkeys(speakers or source.speakers)]
    needs_text = any(spoken.text for speaker in chosen for spoken in speaker.utterances)
    tested: dict[str, dict[Path, Sentence]] = {}
    count = 0.0
    for utterance, sentence in _in_turn([_sentences(speaker, enrolment_s, needs_text) for speaker in chosen]):
        tested.setdefault(utterance.speaker, {})[utterance.path] = sentence
        count += len(normalise(sentence.text)) if sentence.text else WORDS_PER_S * sentence.audio.duration_s
        if count >= words:
            break
    if not tested:
        raise InputError(
            f"{source.label} leaves no {'transcribed ' * needs_text}sentence of {SENTENCE_S[0]} to "
            f"{SENTENCE_S[1]} s after {enrolment_s:g} s of enrolment. Add speech, or lower --enrolment"
        )
    return [
        Target(
            name,
            source.speakers[name].split(enrolment_s)[0],
            list(sentences.values()),
            [spoken for spoken in source.speakers[name].utterances if spoken.path not in sentences],
        )
        for name, sentences in tested.items()
    ]


def joined(sentences: Sequence[Audio]) -> Audio:
    """The `sentences`, which are at 16 kHz, one after another."""
    return Audio(np.concatenate([sentence.samples for sentence in sentences]), RATE_HZ)


Spoken = Iterator[tuple[Utterance, Sentence]]


def _sentences(speaker: Speaker, enrolment_s: float, needs_text: bool) -> Spoken:
    """All at one level, and read only when they are wanted."""
    for utterance in reversed(speaker.split(enrolment_s)[1]):
        text = utterance.text if normalise(utterance.text or "") else None
        if needs_text and not text:
            continue
        audio = utterance.audio
        if not text:
            audio = audio.cut(0, min(audio.duration_s, SENTENCE_S[1]))
        if not audio.rms:
            raise InputError(f"{utterance.path} is silent")
        if SENTENCE_S[0] <= audio.duration_s <= SENTENCE_S[1]:
            yield utterance, Sentence(audio.scaled(MIXTURE_RMS / audio.rms), text)


def _in_turn(queues: list[Spoken]) -> Spoken:
    return (spoken for turn in zip_longest(*queues) for spoken in turn if spoken)
