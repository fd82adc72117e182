"""The network that shapes the default babble, and its sound in a form that gradients pass through."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from micbench.speech.babble.dense import FEATURES, TO_BINS, Phrase
from micbench.speech.babble.vocoder import POINTS, POINTS_HZ
from micbench.speech.training.transform import waveform

WIDTH, TERMS = 96, 40


class DenseNet(nn.Module):
    """Untrained, it gives the speech itself, with a somewhat flatter spectrum and a steadier level."""

    cosines: torch.Tensor
    shares: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv1d(FEATURES, WIDTH, 1)
        self.hidden = nn.ModuleList(
            nn.Conv1d(WIDTH, WIDTH, 3, padding=by, dilation=by) for by in (1, 2, 4, 8)
        )
        self.last = nn.Linear(WIDTH, 2 * TERMS)
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)
        # Changes are sums of cosines, weighted so that the broad ones are learned first.
        terms = torch.arange(TERMS)[:, None]
        cosines = torch.cos(torch.pi * terms * (torch.arange(POINTS) + 0.5) / POINTS) / (1 + terms / 8)
        hiss = 10 ** (np.interp(POINTS_HZ, (0, 3000, 8000), (-30, -9, -1)) / 10)
        self.register_buffer("cosines", cosines)
        self.register_buffer("shares", torch.tensor(np.log([1 - hiss, hiss])).float())

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """(phrases, frames, FEATURES) to the log power of buzz and hiss, (phrases, frames, 2, POINTS)."""
        envelope, spectrum, voiced = features[..., :POINTS], features[..., POINTS:-3], features[..., -3:-2]
        level = (envelope + spectrum).logsumexp(-1, keepdim=True) - spectrum.logsumexp(-1, keepdim=True)
        x = self.first(
            torch.cat([envelope / 3 + 1, spectrum / 3, 2 * features[..., -3:]], -1).transpose(1, 2)
        )
        for layer in self.hidden:
            x = x + layer(nn.functional.gelu(x))
        x = nn.functional.layer_norm(x.transpose(1, 2), (WIDTH,))
        buzz, hiss = (terms @ self.cosines for terms in self.last(x).split(TERMS, -1))
        start = envelope + 0.6 * spectrum - 0.4 * level
        buzz = buzz + start + voiced * self.shares[0] - 5 * (1 - voiced)
        return torch.stack([buzz, hiss + start + voiced * self.shares[1]], 2)

    def sound(self, phrases: Sequence[Phrase]) -> torch.Tensor:
        """As `DenseVoice` says them, at unit power: (phrases, samples)."""
        envelopes = self(torch.from_numpy(np.stack([phrase.features for phrase in phrases])))
        sources = torch.from_numpy(np.stack([phrase.sources for phrase in phrases]))
        samples = waveform(((envelopes @ torch.from_numpy(TO_BINS) / 2).exp() * sources).sum(2))
        return samples / samples.std(1, keepdim=True)
