"""An attacker who learns the ideal masks, from the target's speech and babble of their own making."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.masks import FRAME, Mask, masked, spectra_of, speech_share

BINS, WIDTH = FRAME // 2 + 1, 192
BATCH, CROP_FRAMES = 8, 96
SNR_RANGE_DB = (-8, 8)


class MaskAttacker(nn.Module):
    """Four hidden layers, as in the paper, but they see half a second, and one network gives both masks."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv1d(BINS, WIDTH, 3, padding="same")
        self.hidden = nn.ModuleList(
            nn.Conv1d(WIDTH, WIDTH, 3, padding="same", dilation=by) for by in (1, 4, 9)
        )
        self.last = nn.Conv1d(WIDTH, 2 * BINS, 1)

    def forward(self, size: torch.Tensor) -> torch.Tensor:
        """Magnitudes (clips, frames, bins) to logits (2, clips, frames, bins): binary, then ratio."""
        level = size.square().mean(dim=(1, 2), keepdim=True).sqrt() + 1e-12
        x = self.first(0.5 * (size / level + 1e-3).log().mT + 1).relu()
        for layer in self.hidden:
            x = x + layer(x).relu()
        return torch.stack(self.last(x).mT.chunk(2, dim=2))

    @torch.no_grad()
    def separate(self, mixed: Audio, mask: Mask) -> Audio:
        binary, ratio = self(torch.from_numpy(np.abs(spectra_of(mixed)))[None]).sigmoid()
        return masked(mixed, (binary if mask == "ibm" else ratio)[0].numpy(), mask)


def train_mask_attacker(
    lessons: Sequence[tuple[Audio, Audio]], steps: int = 1500, seed: int = 0
) -> MaskAttacker:
    """A lesson is clean speech and the noise that would hide it."""
    if not lessons or min(audio.duration_s for lesson in lessons for audio in lesson) < 5:
        raise InputError("The mask attacker needs at least 5 s of speech and of noise")
    spectra = [[spectra_of(audio.scaled(1 / audio.rms)) for audio in lesson] for lesson in lessons]
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    attacker = MaskAttacker()
    optimiser = torch.optim.AdamW(attacker.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, steps, pct_start=0.1)
    for _ in range(steps):
        optimiser.zero_grad()
        mask_loss(attacker, spectra, rng).backward()
        optimiser.step()
        schedule.step()
    return attacker


def mask_loss(net: nn.Module, lessons: list[list[np.ndarray]], rng: np.random.Generator) -> torch.Tensor:
    """On a random batch. A lesson here is the spectra of speech and of noise, each at unit power."""

    def crop(spectra: np.ndarray) -> np.ndarray:
        return spectra[rng.integers(len(spectra) - CROP_FRAMES) :][:CROP_FRAMES]

    crops = np.array([[crop(part) for part in lessons[at]] for at in rng.integers(len(lessons), size=BATCH)])
    gains = 10 ** (-rng.uniform(*SNR_RANGE_DB, (BATCH, 1, 1)).astype(np.float32) / 20)
    mixed = crops[:, 0] + gains * crops[:, 1]
    share = torch.from_numpy(speech_share(crops[:, 0], mixed))
    logits = net(torch.from_numpy(np.abs(mixed)))
    return functional.binary_cross_entropy_with_logits(logits, torch.stack([share.round(), share]))
