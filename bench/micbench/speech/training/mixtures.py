"""Random training scenes: two talkers, noise, and each talker alone, dry or in a room."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn import functional

from micbench.speech.encoder import D_VECTOR
from micbench.speech.training.dice import Dice
from micbench.speech.training.encoder import shipped_encoder
from micbench.speech.training.hearing import spectra_of
from micbench.speech.training.rooms import Microphones, Rooms, heard, response
from micbench.speech.training.talkers import Talkers, Tapes
from micbench.speech.training.voices import CLIP

# (share, is the target there, other talkers, chance of noise)
SCENES = ((0.82, 1, 1, 0.2), (0.04, 1, 0, 1.0), (0.03, 1, 4, 0.3), (0.04, 1, 0, 0.0),
          (0.06, 0, 1, 0.3), (0.01, 0, 0, 1.0))  # fmt: skip
ENROLMENT_CLIPS, D_VECTOR_NOISE = 3, 0.06
ROOM_SHARE, ROOM_ENROLMENT_SHARE = 0.72, 0.3
SAME_PLACE_SHARE = 0.3  # As when one loudspeaker plays both talkers, whose echoes are then alike.
# Direct-to-reverberant ratios. The target is more often the one near the microphone.
TARGET_DRR_DB, OTHER_DRR_DB = (-6, 18), (-7, 12)
ENROLMENT_COLOUR = 0.4  # Against that of a scene, which is heard from further away.
WHITE_NOISE_SHARE = 0.15
# Between choosing by speaker (0), which wears out short tapes, and by time (1), which hears few people.
LENGTH_EXPONENT = 0.55


@dataclass(frozen=True)
class Batch:
    target: torch.Tensor  # (scenes, samples)
    rest: torch.Tensor
    profile: torch.Tensor  # (scenes, d-vector and voice statistics)


class Mixtures:
    """Made on `device` from a tape of each speaker and of each noise, with no step that waits for it."""

    def __init__(
        self, tapes: Sequence[np.ndarray], noises: Sequence[np.ndarray], device: str, seed: int | None
    ) -> None:
        self.device, self._dice = device, Dice(device, seed)
        self._speech, self._noises = Tapes(tapes, device), Tapes(noises, device) if noises else None
        self._scenes = torch.tensor(SCENES, device=device)
        self._encoder = shipped_encoder().to(device).requires_grad_(False)

    def batch(self, count: int, length: int) -> Batch:
        dice, talkers = self._dice, self._talkers(count, length, disguise=1)
        scene = self._scenes[dice.choice(count, self._scenes[:, 0])]
        _, is_present, others, noise_chance = scene.unbind(dim=2)
        target, other = self._sometimes_cut(talkers.target), self._sometimes_cut(talkers.rest)
        crowd = sum(other.roll(shift, 0) * (others > shift) for shift in range(int(SCENES[2][2])))
        rest = crowd * 10 ** (3 * dice.normal(count) / 20) / others.clamp(min=1).sqrt()
        noise_db = dice.uniform(count, -25, -5) + 12 * (others == 0)
        rest += self._noise(count, length) * 10 ** (noise_db / 20) * dice.chance(count, noise_chance)
        talkers.profile[:, :D_VECTOR] += D_VECTOR_NOISE * dice.normal(count, columns=D_VECTOR)
        return Batch(target * is_present, rest, talkers.profile)

    def two_talkers(self, count: int, length: int) -> Batch:
        """For validation: two speakers at 0 dB, with no change of voice and no noise in the scene."""
        talkers = self._talkers(count, length, disguise=0)
        target, rest = (functional.normalize(part) * length**0.5 for part in (talkers.target, talkers.rest))
        return Batch(target, rest, talkers.profile)

    def _talkers(self, count: int, length: int, disguise: float) -> Batch:
        dice, weights = self._dice, self._speech.lengths**LENGTH_EXPONENT
        first, second = dice.choice(count, weights), dice.choice(count, weights)
        second = (second + (second == first)) % len(weights)
        target, other = (Talkers.draw(dice, self._speech, tape, disguise) for tape in (first, second))
        start = dice.uniform(count) * target.length
        rooms, is_dry = Rooms.draw(dice, count), ~dice.chance(count, ROOM_SHARE)
        echoes = rooms.echoes(dice)
        other_echoes = torch.where(dice.chance(count, SAME_PLACE_SHARE), echoes, rooms.echoes(dice))
        microphones = Microphones.draw(dice, count, 1)
        return Batch(
            heard(target.say(start, length), self._response(echoes, TARGET_DRR_DB, is_dry), microphones),
            heard(
                other.say(dice.uniform(count) * other.length, length),
                self._response(other_echoes, OTHER_DRR_DB, is_dry),
                microphones,
            ),
            self._profile(target, start + length, target.length - length, microphones),
        )

    def _response(self, echoes: torch.Tensor, drr_db: tuple[int, int], is_dry: torch.Tensor) -> torch.Tensor:
        return response(echoes, self._dice.uniform(len(echoes), *drr_db).masked_fill(is_dry, torch.inf))

    def _profile(
        self, target: Talkers, start: torch.Tensor, spare: torch.Tensor, scene: Microphones
    ) -> torch.Tensor:
        """From clips in the `spare` samples after `start`: as recorded, or in a noisy room."""
        dice, count = self._dice, len(start)
        starts = start + dice.uniform(count, columns=ENROLMENT_CLIPS) * (spare - CLIP).relu()
        clips = torch.cat([target.say(at, CLIP) for at in starts.split(1, dim=1)], dim=1)
        is_dry = ~dice.chance(count, ROOM_ENROLMENT_SHARE)
        clips += self._noise(count, clips.shape[1]) * 10 ** (dice.uniform(count, -45, -18) / 20) * ~is_dry
        own, is_cut_alike = Microphones.draw(dice, count, ENROLMENT_COLOUR), dice.chance(count, 0.4)
        microphones = replace(
            own,
            cut_hz=torch.where(is_cut_alike, scene.cut_hz, own.cut_hz),
            cut_nepers_per_hz=torch.where(is_cut_alike, scene.cut_nepers_per_hz, own.cut_nepers_per_hz),
        )
        responses = self._response(Rooms.draw(dice, count).echoes(dice), TARGET_DRR_DB, is_dry)
        spectra = spectra_of(heard(clips, responses, microphones).reshape(-1, CLIP))
        profile = self._encoder(spectra).unflatten(0, (count, ENROLMENT_CLIPS)).mean(dim=1)
        return torch.cat([functional.normalize(profile[:, :D_VECTOR]), profile[:, D_VECTOR:]], dim=1)

    def _sometimes_cut(self, speech: torch.Tensor) -> torch.Tensor:
        """Now and then a talker starts late or stops early."""
        dice, (count, length) = self._dice, speech.shape
        shift = dice.uniform(count, -0.5, 0.5) * dice.chance(count, 0.1)
        places = torch.linspace(0, 1, length, device=self.device) + shift
        return speech * ((places >= 0) & (places <= 1))

    def _noise(self, count: int, length: int) -> torch.Tensor:
        dice, white = self._dice, self._dice.normal(count, columns=length)
        if not self._noises:
            return white
        tape = dice.choice(count, torch.ones_like(self._noises.lengths))
        start = (dice.uniform(count) * self._noises.lengths[tape]).long()
        recorded = self._noises.play(tape, start, dice.log_uniform(count, 0.7, 1.3), length)
        return torch.where(dice.chance(count, WHITE_NOISE_SHARE), white, recorded)
