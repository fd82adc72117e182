"""Random training scenes: two talkers, noise, and each talker alone, dry or in a room."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from micbench.speech.encoder import D_VECTOR, merge_profiles, piece_profile
from micbench.speech.spectra import BAND_SHAPES, BANDS, BINS, RATE_HZ, analyse, band_power, log_level
from micbench.speech.training.rooms import Room
from micbench.speech.training.voices import CLIP, Voice

# (share, is the target there, other talkers, chance of noise)
SCENES = ((0.80, True, 1, 0.2), (0.05, True, 0, 1.0), (0.03, True, 4, 0.3), (0.04, True, 0, 0.0),
          (0.07, False, 1, 0.3), (0.01, False, 0, 1.0))  # fmt: skip
D_VECTOR_NOISE = 0.06
CUT_SHARE = 0.45
ROOM_SHARE, ROOM_ENROLMENT_SHARE = 0.68, 0.35
# Direct-to-reverberant ratios. The target is more often the one near the microphone.
TARGET_DRR_DB, OTHER_DRR_DB = (-6, 16), (-7, 12)
SILENT_BAND = log_level(np.zeros(BANDS))


@dataclass(frozen=True)
class Batch:
    target: np.ndarray  # (scenes, samples)
    rest: np.ndarray
    profile: np.ndarray  # (scenes, d-vector and voice statistics)


def clip_profiles(voice: Voice) -> np.ndarray:
    """(2, clips, profile): each clip as recorded, then as heard in a noisy room of its own."""
    rng = np.random.default_rng(len(voice.tape))

    def in_a_room(clip: np.ndarray) -> np.ndarray:
        noise = lfilter([0.3], [1, -0.95], rng.standard_normal(len(clip))) * 10 ** (
            rng.uniform(-45, -18) / 20
        )
        return (Room.draw(rng).hear(clip, rng.uniform(*TARGET_DRR_DB), rng) + noise).astype(np.float32)

    clips = [voice.cut(start) for start in voice.clip_starts]
    return np.array(
        [[piece_profile(clip) for clip in clips], [piece_profile(in_a_room(clip)) for clip in clips]]
    )


class Mixtures:
    def __init__(
        self, voices: list[Voice], profiles: list[np.ndarray], noises: list[np.ndarray], seed: int | None
    ) -> None:
        self._voices, self._profiles, self._noises = voices, profiles, noises
        self._rng = np.random.default_rng(seed)
        # Between sampling by speaker, which wears out short tapes, and by time, which hears few people.
        chances = np.sqrt([len(voice.tape) * voice.speed for voice in voices])
        self._chances = np.cumsum(chances / chances.sum())

    def batch(self, count: int, length: int) -> Batch:
        scenes = self._rng.choice(len(SCENES), count, p=[scene[0] for scene in SCENES])
        drawn = [self._scene(length, *SCENES[scene][1:]) for scene in scenes]
        target, rest, profile = (np.stack(part) for part in zip(*drawn, strict=True))
        profile[:, :D_VECTOR] += D_VECTOR_NOISE * self._rng.standard_normal((count, D_VECTOR))
        return Batch(target, rest, profile)

    def two_talkers(self, count: int, length: int) -> Batch:
        """Two talkers at 0 dB, dry or in a room, and nothing else. For validation."""
        drawn = []
        for _ in range(count):
            first, second = self._rng.choice(len(self._voices), 2, replace=False)
            (target, profile), (other, _) = self._speak(first, length), self._speak(second, length)
            room = self._room()
            target, other = self._place(target, room, TARGET_DRR_DB), self._place(other, room, OTHER_DRR_DB)
            drawn.append((target / target.std(), other / other.std(), profile))
        return Batch(*(np.stack(part) for part in zip(*drawn, strict=True)))

    def coloured_spectra(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Target, rest and profile, as if each side had been recorded through another microphone."""
        count = len(batch.target)
        knots = self._rng.standard_normal((3 * count, 8))
        places = np.sqrt(np.linspace(0, 49, BANDS))
        nepers = np.array([np.interp(places, np.arange(8), row) for row in knots], np.float32)
        of_target, of_rest, mismatch = 0.35 * nepers.reshape(3, count, BANDS)
        profile = batch.profile.copy()
        profile[:, -BANDS:] += 0.5 * of_target + 0.25 * mismatch
        target, rest = analyse(batch.target), analyse(batch.rest)
        passed = self._pass_bands(count)
        enrolled = np.where(self._rng.random((count, 1)) < 0.4, passed, self._pass_bands(count))
        cut = profile[:, -BANDS:] + 0.25 * np.log(band_power(enrolled) / band_power(np.ones(BINS)))
        profile[:, -BANDS:] = np.maximum(cut, np.minimum(profile[:, -BANDS:], SILENT_BAND))
        target *= (passed * np.exp(of_target @ BAND_SHAPES))[:, None]
        rest *= (passed * np.exp(of_rest @ BAND_SHAPES))[:, None]
        return target, rest, profile

    def _pass_bands(self, count: int) -> np.ndarray:
        """Resamplers and codecs cut the top off. A network that never met that halves its effect there."""
        top_hz, below_hz = RATE_HZ / 2, 4_600 * self._rng.random((count, 1)) ** 1.5
        beyond_hz = (np.linspace(0, top_hz, BINS) - (top_hz - below_hz)).clip(0)
        steepness = (self._rng.random((count, 1)) < CUT_SHARE) / self._rng.uniform(30, 300, (count, 1))
        return np.exp(-np.minimum(beyond_hz * steepness, 12)).astype(np.float32)

    def _scene(self, length: int, present: bool, others: int, noisy: float) -> tuple[np.ndarray, ...]:
        rng = self._rng
        chosen, room = self._pick(), self._room()
        target, profile = self._speak(chosen, length)
        rest = np.zeros(length, np.float32)
        for _ in range(others):
            other = self._voices[self._pick(but=self._voices[chosen].speaker)]
            speech = other.cut(rng.integers(len(other.tape) - length), length)
            speech = self._place(self._sometimes_cut(speech), room, OTHER_DRR_DB)
            rest += speech * 10 ** (rng.normal(0, 2.5) / 20) / others**0.5
        if rng.random() < noisy:
            rest += self._noise(length) * 10 ** (rng.uniform(*((-25, -5) if others else (-12, 5))) / 20)
        return self._place(self._sometimes_cut(target), room, TARGET_DRR_DB) * present, rest, profile

    def _room(self) -> Room | None:
        return Room.draw(self._rng) if self._rng.random() < ROOM_SHARE else None

    def _place(self, speech: np.ndarray, room: Room | None, drr_db: tuple[float, float]) -> np.ndarray:
        return room.hear(speech, self._rng.uniform(*drr_db), self._rng) if room else speech

    def _pick(self, but: str = "") -> int:
        while True:
            index = int(np.searchsorted(self._chances[:-1], self._rng.random()))
            if self._voices[index].speaker != but:
                return index

    def _speak(self, index: int, length: int) -> tuple[np.ndarray, np.ndarray]:
        """A stretch of the voice, and its profile from up to three clips outside that stretch."""
        voice, starts = self._voices[index], self._voices[index].clip_starts
        while True:
            start = self._rng.integers(len(voice.tape) - length)
            outside = np.flatnonzero((starts + CLIP <= start) | (starts >= start + length))
            if len(outside):
                break
        in_a_room = int(self._rng.random() < ROOM_ENROLMENT_SHARE)
        profile = merge_profiles(self._profiles[index][in_a_room, self._rng.permutation(outside)[:3]])
        return voice.cut(start, length), profile

    def _sometimes_cut(self, speech: np.ndarray) -> np.ndarray:
        """Now and then a talker starts late or stops early."""
        if self._rng.random() < 0.1:
            count = self._rng.integers(1, len(speech) // 2)
            speech[slice(count) if self._rng.random() < 0.5 else slice(-count, None)] = 0
        return speech

    def _noise(self, length: int) -> np.ndarray:
        if not self._noises or self._rng.random() < 0.15:
            return self._rng.standard_normal(length, np.float32)
        noise = self._noises[self._rng.integers(len(self._noises))]
        return noise.take(self._rng.integers(len(noise)) + np.arange(length), mode="wrap")
