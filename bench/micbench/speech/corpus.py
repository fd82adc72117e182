"""A corpus of speech: its speakers, their sentences, and mixtures of two talkers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from micbench.errors import InputError
from micbench.rig.events import notify
from micbench.signals.audio import Audio, read_audio
from micbench.speech.corpus_files import Recording, find_recordings
from micbench.speech.spectra import RATE_HZ

BUILT_IN = Path(__file__).parent / "builtin"
ENROLMENT_CLIPS, CLIP_S = 3, 3.0
MIXTURE_RMS = 0.05
"""The target's level in a mixture, which leaves room for the peaks of both talkers."""

_MIN_TEST_S = 1.0


@dataclass(frozen=True)
class Utterance:
    """One recording of one speaker, from `start_s` on."""

    path: Path
    speaker: str
    text: str | None = None
    start_s: float = 0.0

    @property
    def audio(self) -> Audio:
        """Read on every use, so that a large corpus never fills the memory."""
        samples = read_audio(self.path).at_rate(RATE_HZ).samples
        return Audio(samples[round(self.start_s * RATE_HZ) :], RATE_HZ)

    @cached_property
    def duration_s(self) -> float:
        return self.audio.duration_s


@dataclass(frozen=True)
class Speaker:
    """One voice. A defence learns it from its first seconds, the enrolment, which are never tested."""

    name: str
    utterances: tuple[Utterance, ...]

    def split(self, enrolment_s: float) -> tuple[Audio, tuple[Utterance, ...]]:
        """The first seconds (fewer if that is all), and the utterances that share none of them."""
        count = round(enrolment_s * RATE_HZ)
        pieces: list[np.ndarray] = []
        while len(pieces) < len(self.utterances) and sum(map(len, pieces)) < count:
            pieces.append(self.utterances[len(pieces)].audio.samples)
        rest, spare_s = self.utterances[len(pieces) :], (sum(map(len, pieces)) - count) / RATE_HZ
        if not rest and spare_s >= _MIN_TEST_S:
            rest = (
                Utterance(self.utterances[-1].path, self.name, None, len(pieces[-1]) / RATE_HZ - spare_s),
            )
        return Audio(np.concatenate(pieces)[:count], RATE_HZ), rest

    @property
    def enrolment(self) -> list[Audio]:
        """Three clips of 3 s."""
        return _enrolment(self)

    @cached_property
    def tests(self) -> tuple[Utterance, ...]:
        """What the enrolment leaves, which may be nothing."""
        return self.split(ENROLMENT_CLIPS * CLIP_S)[1]


@lru_cache(maxsize=16)  # Kept for every speaker, they would fill the memory.
def _enrolment(speaker: Speaker) -> list[Audio]:
    speech, _ = speaker.split(ENROLMENT_CLIPS * CLIP_S)
    if speech.duration_s < ENROLMENT_CLIPS * CLIP_S:
        raise InputError(
            f"Speaker {speaker.name} has {speech.duration_s:.1f} s of speech; enrolment takes 9 s"
        )
    return [speech.cut(clip * CLIP_S, CLIP_S) for clip in range(ENROLMENT_CLIPS)]


@dataclass(frozen=True)
class Mixture:
    """Two talkers of one length, and each one's enrolment clips. A text is None if unknown or cut short."""

    target: Audio
    other: Audio
    target_references: list[Audio]
    other_references: list[Audio]
    target_text: str | None
    other_text: str | None
    target_speaker: str
    other_speaker: str

    @property
    def mixed(self) -> Audio:
        return Audio(self.target.samples + self.other.samples, RATE_HZ)


@dataclass(frozen=True)
class LazyMixtures(Sequence[Mixture]):
    """A sequence of mixtures that holds no sound. Reading one calls `make` on its entry in `recipes`."""

    recipes: Sequence[Any]
    make: Callable[[Any], Mixture]

    def __len__(self) -> int:
        return len(self.recipes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LazyMixtures(self.recipes[index], self.make)
        return self.make(self.recipes[index])


@dataclass(frozen=True)
class Corpus:
    """Recorded sentences, by speaker."""

    speakers: dict[str, Speaker]
    label: str
    """For tables and reports."""
    synthetic: bool = False
    summary: str = ""
    """What was found: speakers, minutes, texts and the files that were skipped."""

    def mixtures(self, count: int, seed: int = 0, *, ratio_db: float = 0, max_s: float = 8) -> LazyMixtures:
        """Distinct pairs of test utterances, the target `ratio_db` louder. Targets take turns."""
        rng = np.random.default_rng(seed)
        speakers = list(self.speakers.values())
        order = rng.permutation(len(speakers))
        pairs: dict[frozenset[Utterance], tuple[Utterance, Utterance]] = {}
        for turn in range(50 * count + len(speakers)):
            if len(pairs) == count:
                break
            target, other = speakers[order[turn % len(order)]], speakers[rng.integers(len(speakers))]
            if target is not other and target.tests and other.tests:
                pair = _draw_pair(target, other, max_s, rng)
                pairs.setdefault(frozenset(pair), pair)
        if len(pairs) < count:
            raise InputError(
                f"{self.label} gives {len(pairs)} of the {count} mixtures wanted. "
                "Mixtures need two or more speakers, each with speech left after 9 s of enrolment, and "
                "no two use the same pair of recordings: cut long ones into sentences, or ask for fewer."
            )
        return LazyMixtures(list(pairs.values()), lambda pair: self._mix(pair[0], pair[1], ratio_db, max_s))

    def _mix(self, target: Utterance, other: Utterance, ratio_db: float, max_s: float) -> Mixture:
        seconds = min(max(target.duration_s, other.duration_s), max_s)

        def levelled(utterance: Utterance, rms: float) -> Audio:
            audio = utterance.audio.cut(0, seconds)
            if audio.rms == 0:
                raise InputError(f"{utterance.path} is silent")
            return audio.scaled(rms / audio.rms)

        return Mixture(
            levelled(target, MIXTURE_RMS),
            levelled(other, MIXTURE_RMS * 10 ** (-ratio_db / 20)),
            self.speakers[target.speaker].enrolment,
            self.speakers[other.speaker].enrolment,
            target.text if target.duration_s <= seconds else None,
            other.text if other.duration_s <= seconds else None,
            target.speaker,
            other.speaker,
        )


def _draw_pair(
    target: Speaker, other: Speaker, max_s: float, rng: np.random.Generator
) -> tuple[Utterance, Utterance]:
    """Whole utterances where they fit, and of like length, so that the talkers overlap throughout."""
    firsts, seconds = (
        [speaker.tests[at] for at in rng.permutation(len(speaker.tests))[:4]] for speaker in (target, other)
    )
    first = min(firsts, key=lambda one: max(one.duration_s, max_s))
    return first, min(
        seconds, key=lambda one: (one.duration_s > max_s, abs(one.duration_s - first.duration_s))
    )


def open_corpus(folder: Path | str | None = None) -> Corpus:
    """The speech in `folder`, or without one the built-in synthetic sentences.

    It may be LibriSpeech, LibriTTS, TIMIT or VCTK as distributed, or hold a folder for each speaker.
    """
    if folder is None:
        return replace(open_corpus(BUILT_IN / "talkers"), label="built-in synthetic speech", synthetic=True)
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"The corpus {folder} is not a folder")
    recordings, skipped = find_recordings(folder)
    by_speaker = defaultdict(list)
    for recording in recordings:
        by_speaker[recording.speaker].append(Utterance(recording.path, recording.speaker, recording.text))
    speakers = {name: Speaker(name, tuple(utterances)) for name, utterances in sorted(by_speaker.items())}
    corpus = Corpus(speakers, folder.resolve().name, summary=_summary(len(speakers), recordings, skipped))
    if not folder.is_relative_to(BUILT_IN):
        notify(f"The corpus {corpus.label}: {corpus.summary}")
    return corpus


def _summary(speakers: int, recordings: list[Recording], skipped: Counter[str]) -> str:
    minutes = sum(recording.duration_s for recording in recordings) / 60
    reasons = "; ".join(f"{count} × {reason}" for reason, count in skipped.most_common(5))
    return (
        f"speakers {speakers}, recordings {len(recordings)}, minutes {minutes:.1f}, "
        f"texts {sum(bool(recording.text) for recording in recordings)}, files skipped {skipped.total()}"
        + (f" ({reasons})." if reasons else ".")
    )
