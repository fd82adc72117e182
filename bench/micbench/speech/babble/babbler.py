"""Babble to mask speech: generic, MyBabble's (in the speaker's own voice), and a denser one."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import soxr

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.babble import dense
from micbench.speech.babble.converter import Converter
from micbench.speech.babble.vocoder import FRAME_S, Frames, analyse, synthesise
from micbench.speech.corpus import BUILT_IN, RATE_HZ, Corpus, open_corpus
from micbench.speech.installed import require_extra

BABBLE_RMS = 0.05
MAX_S = 4 * 3600
MAX_TRACKS = 128
TRACKS = {"generic": 20, "mybabble": 8, "dense": dense.TRACKS}
"""How many each kind has, unless told. Even, so that two speakers get equal shares."""
KINDS = tuple(TRACKS)
DEFAULT_KIND = "dense"

_SOURCE_SPEAKERS, _SOURCE_S = 3, 60
_FADE = RATE_HZ // 100

Talker = Callable[[np.random.Generator], np.ndarray]
"""Says a few new seconds on each call."""


def check_kind(kind: str) -> str:
    """Refuse an unknown kind, or one whose extra is not installed."""
    if kind not in KINDS:
        raise InputError(f"There is no babble of kind {kind!r}. The kinds are {', '.join(KINDS)}")
    if kind != "generic":
        require_extra("voice", f"Babble of kind {kind}")
    return kind


def babble(
    seconds: float,
    references: Sequence[Audio],
    kind: str = DEFAULT_KIND,
    seed: int | None = None,
    *,
    second_references: Sequence[Audio] = (),
    tracks: int | None = None,
    corpus: Corpus | None = None,
) -> Audio:
    """See Babbler, which enrols once for any number of babbles."""
    _check_length(seconds)
    babbler = Babbler(references, kind, second_references=second_references, tracks=tracks, corpus=corpus)
    return babbler.make(seconds, seed)


class Babbler:
    """Babble against whoever speaks in `references`, and in `second_references` if two people talk.

    The words come from `corpus`, or else from built-in synthetic speech; never from the references.
    """

    def __init__(
        self,
        references: Sequence[Audio],
        kind: str = DEFAULT_KIND,
        *,
        second_references: Sequence[Audio] = (),
        tracks: int | None = None,
        corpus: Corpus | None = None,
    ) -> None:
        check_kind(kind)
        speakers = [references, second_references] if second_references else [references]
        if tracks is not None and not len(speakers) <= tracks <= MAX_TRACKS:
            raise InputError(f"Babble takes from {len(speakers)} to {MAX_TRACKS} tracks, not {tracks}")
        if kind == "generic":
            self._tracks = _strangers(tracks or TRACKS[kind], corpus)
        else:
            voices = [converted_speech(clips, corpus) for clips in speakers]
            talkers: list[Talker] = [
                dense.DenseVoice(voice) if kind == "dense" else partial(_converted_phrase, voice)
                for voice in voices
            ]
            self._tracks = [talkers[at % len(talkers)] for at in range(tracks or TRACKS[kind])]

    def make(self, seconds: float, seed: int | None = None) -> Audio:
        """At 16 kHz and BABBLE_RMS. With no seed, the operating system's randomness decides."""
        _check_length(seconds)
        return _sum_tracks(self._tracks, seconds, seed)


def converted_speech(references: Sequence[Audio], corpus: Corpus | None = None) -> Frames:
    """A few minutes of other people's words, in the voice of whoever speaks in `references`."""
    converter = Converter(references)
    parts = [
        converter.convert_frames(source) for source in (_analysed(corpus) if corpus else _built_in_sources())
    ]
    return Frames(
        np.concatenate([part.pitch_hz for part in parts]), np.concatenate([part.envelope for part in parts])
    )


def _sum_tracks(tracks: Sequence[Talker], seconds: float, seed: int | None) -> Audio:
    total = np.zeros(round(seconds * RATE_HZ), np.float32)
    for talker, rng in zip(tracks, np.random.default_rng(seed).spawn(len(tracks)), strict=True):
        _add_track(total, talker, rng)
    total *= BABBLE_RMS / Audio(total, RATE_HZ).rms
    return Audio(total.clip(-1, 1, out=total), RATE_HZ)


def _check_length(seconds: float) -> None:
    if not 0.01 <= seconds <= MAX_S:
        raise InputError(f"Babble can last from 0.01 s to {MAX_S / 3600:g} hours, not {seconds:g} s")


def _add_track(total: np.ndarray, talker: Talker, rng: np.random.Generator) -> None:
    fade = np.sin(np.linspace(0, np.pi / 2, _FADE))
    at = -_FADE  # So the babble is at full strength from its first sample.
    while at < len(total):
        phrase = talker(rng)
        phrase = phrase / (phrase.std() + 1e-12)
        phrase[:_FADE] *= fade
        phrase[-_FADE:] *= fade[::-1]
        inside = phrase[max(-at, 0) : len(total) - at]
        total[max(at, 0) : max(at, 0) + len(inside)] += inside
        at += len(phrase) - _FADE


def _speech_of(corpus: Corpus | None, count: int) -> list[Audio]:
    """A minute from each of that many speakers, or from all there are."""
    speakers = list((corpus or open_corpus(BUILT_IN / "filler")).speakers.values())
    chosen = [speakers[at] for at in np.linspace(0, len(speakers) - 1, min(count, len(speakers))).astype(int)]
    speech = [speaker.split(_SOURCE_S)[0] for speaker in chosen]
    for speaker, audio in zip(chosen, speech, strict=True):
        if audio.duration_s < 1 or audio.rms == 0:
            raise InputError(f"Speaker {speaker.name} of the corpus has less than a second of speech")
    return speech


def _strangers(count: int, corpus: Corpus | None) -> list[Talker]:
    """Where speakers are too few, a change of speed moves pitch and formants together and so makes more."""
    speech = _speech_of(corpus, count)
    speeds = np.ones(count) if len(speech) == count else np.geomspace(0.84, 1.19, count)
    return [partial(_recorded_phrase, speech[at % len(speech)].samples, speeds[at]) for at in range(count)]


def _recorded_phrase(samples: np.ndarray, speed: float, rng: np.random.Generator) -> np.ndarray:
    start, length = rng.integers(len(samples)), round(rng.uniform(2, 4) * RATE_HZ)
    phrase = samples.take(np.arange(start, start + length), mode="wrap")
    return soxr.resample(phrase, RATE_HZ * speed * rng.uniform(0.97, 1.03), RATE_HZ, "MQ")


def _analysed(corpus: Corpus | None) -> list[Frames]:
    return [analyse(speech) for speech in _speech_of(corpus, _SOURCE_SPEAKERS)]


@cache
def _built_in_sources() -> list[Frames]:
    return _analysed(None)


def _converted_phrase(voice: Frames, rng: np.random.Generator) -> np.ndarray:
    """A stretch from anywhere, at a tempo and pitch of its own, so that no waveform ever comes twice."""
    steps = rng.uniform(0.9, 1.1) * np.arange(round(rng.uniform(1.5, 3) / FRAME_S))
    phrase = voice[(rng.integers(len(voice)) + steps.astype(int)) % len(voice)]
    return synthesise(Frames(phrase.pitch_hz * rng.lognormal(0, 0.025), phrase.envelope))
