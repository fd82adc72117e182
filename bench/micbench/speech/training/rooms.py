"""Synthetic rooms and microphones for training. Measured rooms are kept for evaluation."""

from dataclasses import dataclass

import torch
from scipy.fft import next_fast_len
from torch.nn import functional

from micbench.speech.spectra import RATE_HZ
from micbench.speech.training.dice import Dice
from micbench.speech.training.hearing import triangles

RESPONSE = RATE_HZ // 2  # Samples. By then a tail at 500 Hz has fallen by 33 dB or more.
# Reverberation times at 125 Hz, 500 Hz, 2 kHz and 8 kHz, against the one at 500 Hz.
T60_S, TILTS = (0.15, 0.9), ((0.8, 1.4), (1, 1), (0.75, 1.1), (0.4, 0.9))
ECHO_COLOUR_DB = 3
COLOUR_KNOTS, RIPPLE_NEPERS, DRIFT_NEPERS = 10, 0.5, 0.4
BASS_HZ, MOST_BASS_ORDER = (80, 600), 3
CUT_SHARE = 0.45


@dataclass(frozen=True)
class Rooms:
    """A room for each scene, as its reverberation times and how soon its echoes merge into noise."""

    t60_s: torch.Tensor  # (scenes, 4), as in TILTS.
    mixing_time_s: torch.Tensor

    @classmethod
    def draw(cls, dice: Dice, count: int) -> Rooms:
        tilts = torch.cat([dice.uniform(count, *limits) for limits in TILTS], dim=1)
        return cls(dice.log_uniform(count, *T60_S) * tilts, dice.uniform(count, 0.01, 0.06))

    def echoes(self, dice: Dice) -> torch.Tensor:
        """From one place in each room, at unit energy: sparse at first, then a dense tail."""
        count, times_s = len(self.t60_s), torch.arange(RESPONSE, device=dice.device) / RATE_HZ
        density = ((times_s / self.mixing_time_s) ** 2).clamp(0.02, 1)
        arrives = (dice.uniform(count, columns=RESPONSE) < density) & (
            times_s > dice.uniform(count, 0.001, 0.008)
        )
        echoes = dice.normal(count, columns=RESPONSE) * arrives / density.sqrt()
        octaves = (torch.fft.rfftfreq(RESPONSE, 1 / RATE_HZ, device=dice.device).clamp(min=1) / 125).log2()
        split = triangles(octaves, 2 * torch.arange(len(TILTS), device=dice.device))
        bands = torch.fft.irfft(torch.fft.rfft(echoes)[:, None] * split)
        bands *= 10 ** (ECHO_COLOUR_DB * dice.normal(count, columns=len(TILTS)) / 20)[:, :, None]
        return functional.normalize((bands * 10 ** (-3 * times_s / self.t60_s[:, :, None])).sum(dim=1))


def response(echoes: torch.Tensor, direct_to_reverberant_db: torch.Tensor) -> torch.Tensor:
    """The direct sound, then the echoes. An infinite ratio leaves the sound dry."""
    return functional.pad(echoes[:, 1:] * 10 ** (-direct_to_reverberant_db / 20), (1, 0), value=1)


@dataclass(frozen=True)
class Microphones:
    """For each scene: a smooth colour, a weak bass, and a top band that a codec may have cut off."""

    colour_nepers: torch.Tensor  # (scenes, COLOUR_KNOTS)
    bass_hz: torch.Tensor
    bass_order: torch.Tensor
    cut_hz: torch.Tensor
    cut_nepers_per_hz: torch.Tensor

    @classmethod
    def draw(cls, dice: Dice, count: int, most_strength: float) -> Microphones:
        """A network that never met these loses half of its effect, or more, when it does."""
        strength = most_strength * dice.uniform(count, -0.3, 1).relu()
        ripple, steps = dice.normal(count, columns=2 * COLOUR_KNOTS).chunk(2, dim=1)
        return cls(
            strength * (RIPPLE_NEPERS * ripple + DRIFT_NEPERS * steps.cumsum(dim=1)),
            dice.log_uniform(count, *BASS_HZ),
            strength * dice.uniform(count, 0, MOST_BASS_ORDER),
            RATE_HZ / 2 - 4_600 * dice.uniform(count) ** 1.5,
            dice.chance(count, CUT_SHARE) / dice.uniform(count, 30, 300),
        )

    def gains(self, frequency_hz: torch.Tensor) -> torch.Tensor:
        bass = self.bass_order / 2 * (self.bass_hz / frequency_hz.clamp(min=20)).square().log1p()
        cut = ((frequency_hz - self.cut_hz).relu() * self.cut_nepers_per_hz).clamp(max=12)
        return (colour(self.colour_nepers, frequency_hz) - bass - cut).exp()


def colour(knots: torch.Tensor, frequency_hz: torch.Tensor) -> torch.Tensor:
    """A smooth curve through each row's knots, which lie closest together at low frequencies."""
    places = (frequency_hz / (RATE_HZ / 2)) ** 0.4
    return knots @ triangles(places, torch.linspace(0.1, 1, knots.shape[1], device=knots.device))


def heard(sounds: torch.Tensor, responses: torch.Tensor, microphones: Microphones) -> torch.Tensor:
    """Each scene's sound as it is recorded, at the same length and power."""
    size = next_fast_len(sounds.shape[1] + RESPONSE, real=True)
    gains = microphones.gains(torch.fft.rfftfreq(size, 1 / RATE_HZ, device=sounds.device))
    spectra = torch.fft.rfft(sounds, size) * torch.fft.rfft(responses, size) * gains
    recorded = torch.fft.irfft(spectra, size)[:, : sounds.shape[1]]
    return functional.normalize(recorded) * sounds.norm(dim=1, keepdim=True)
