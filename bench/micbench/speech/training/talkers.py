"""New voices from a few hundred speakers: each scene plays a tape at its own speed, formants and colour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from micbench.speech.spectra import BINS, HOP, RATE_HZ
from micbench.speech.training.dice import Dice
from micbench.speech.training.hearing import samples_of, spectra_of
from micbench.speech.training.rooms import COLOUR_KNOTS, colour

OVERSAMPLING, TAPS = 4, 32  # Between samples this close together, a straight line is close enough.
SAMPLES_AT_ONCE = 2**18
SPEEDS, FORMANT_SHIFTS, COLOUR_NEPERS = (0.8, 1.25), (0.9, 1.11), 0.3
CEPSTRA = 28  # Fewer than the samples in the shortest pitch period, so they hold the formants alone.
MOST_SHIFT_NEPERS = 2


class Tapes:
    """Sounds on the training device. Each is a loop, and can be played at any speed."""

    def __init__(self, sounds: Sequence[np.ndarray], device: str) -> None:
        lags = torch.arange(TAPS) - TAPS // 2 - torch.arange(OVERSAMPLING)[:, None] / OVERSAMPLING
        taps = (lags.sinc() * (torch.pi * lags / (TAPS + 2)).cos() ** 2).to(device)
        parts = []
        for sound in sounds:
            samples = torch.from_numpy(sound).to(device).float()
            samples = samples / (samples.std(correction=0) + 1e-9)
            windows = functional.pad(samples, (TAPS // 2, TAPS // 2 - 1)).unfold(0, TAPS, 1)
            parts += [(some @ taps.T).half().flatten() for some in windows.split(SAMPLES_AT_ONCE)]
        self._samples = torch.cat(parts)
        self.lengths = torch.tensor([len(sound) for sound in sounds], device=device)
        self._starts = OVERSAMPLING * (self.lengths.cumsum(0) - self.lengths)

    def play(self, tape: torch.Tensor, start: torch.Tensor, speed: torch.Tensor, length: int) -> torch.Tensor:
        places = OVERSAMPLING * (start + speed.double() * torch.arange(length, device=start.device))
        before = self._starts[tape] + places.long() % (OVERSAMPLING * self.lengths[tape] - 1)
        return self._samples[before].float().lerp(self._samples[before + 1].float(), places.frac().float())


@dataclass(frozen=True)
class Talkers:
    """One for each scene."""

    tapes: Tapes
    tape: torch.Tensor
    speed: torch.Tensor
    formant_shift: torch.Tensor
    colour_nepers: torch.Tensor

    @classmethod
    def draw(cls, dice: Dice, tapes: Tapes, tape: torch.Tensor, disguise: float) -> Talkers:
        """With a `disguise` of 0 they are the speakers themselves, and with 1 they differ most."""
        count = len(tape)
        return cls(
            tapes,
            tape,
            dice.log_uniform(count, *SPEEDS) ** disguise,
            dice.log_uniform(count, *FORMANT_SHIFTS) ** disguise,
            disguise * COLOUR_NEPERS * dice.normal(count, columns=COLOUR_KNOTS),
        )

    @property
    def length(self) -> torch.Tensor:
        """Of all that each can say, in samples at its own speed."""
        return self.tapes.lengths[self.tape] / self.speed

    def say(self, start: torch.Tensor, length: int) -> torch.Tensor:
        played = self.tapes.play(self.tape, (start * self.speed).long(), self.speed, length + 3 * HOP)
        spectra = spectra_of(played)
        frequency_hz = torch.linspace(0, RATE_HZ / 2, BINS, device=start.device)
        nepers = self._formant_change(spectra) + colour(self.colour_nepers, frequency_hz)[:, None]
        said = samples_of(spectra * nepers.exp()[..., None])[:, :length]
        return functional.normalize(said) * played.norm(dim=1, keepdim=True)

    def _formant_change(self, spectra: torch.Tensor) -> torch.Tensor:
        """The gain that moves each frame's envelope along frequency, and leaves its pitch."""
        power = spectra.square().sum(dim=3)
        nepers = 0.5 * (power + 1e-5 * power.mean(dim=2, keepdim=True) + 1e-9).log()
        cepstra = torch.fft.irfft(nepers)[..., 1:CEPSTRA]
        orders = torch.arange(1, CEPSTRA, device=power.device)[:, None]
        angles = torch.linspace(0, torch.pi, BINS, device=power.device)
        moved = (angles / self.formant_shift).clamp(max=torch.pi)[:, None]
        change = 2 * cepstra @ ((orders * moved).cos() - (orders * angles).cos())
        return change.clamp(-MOST_SHIFT_NEPERS, MOST_SHIFT_NEPERS)
