"""The NEC paper's selector at full size (its section IV-B), and a VoiceFilter-sized network to time."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from micbench.speech.encoder import D_VECTOR
from micbench.speech.training.export import export
from micbench.speech.training.fitting import fit
from micbench.speech.training.mixtures import Batch, Mixtures
from micbench.speech.training.voices import CLIP

FFT, WINDOW, HOP = 1200, 400, 160
BINS = FFT // 2 + 1
FILTERS = 64
HIDDEN = 600  # The paper does not say; this is VoiceFilter's.


def magnitudes(samples: torch.Tensor) -> torch.Tensor:
    """Equation 2, as (clips, frames, 601)."""
    window = torch.hann_window(WINDOW, device=samples.device)
    return torch.stft(samples, FFT, HOP, WINDOW, window / window.norm(), return_complex=True).abs().mT


def _convolutions(dilations: tuple[int, ...], last: int, project: bool) -> nn.Sequential:
    """1×7 over frequency, 7×1 over time, then 5×5s dilated in time. The final layer has `last` filters."""
    shapes = [((1, 7), 1), ((7, 1), 1), *(((5, 5), step) for step in dilations), *[((1, 1), 1)] * project]
    widths = [1, *[FILTERS] * (len(shapes) - 1), last]
    layers: list[nn.Module] = []
    for (kernel, step), before, after in zip(shapes, widths, widths[1:], strict=False):
        padding = (kernel[0] // 2 * step, kernel[1] // 2)
        layers += [nn.Conv2d(before, after, kernel, 1, padding, (step, 1)), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers)


def _fuse(convolutions: nn.Module, mixed: torch.Tensor, d_vector: torch.Tensor) -> torch.Tensor:
    features = convolutions((mixed[:, None] + 1e-6) ** 0.3).transpose(1, 2).flatten(2)
    return torch.cat([features, d_vector[:, None].expand(-1, features.shape[1], -1)], dim=2)


class PaperSelector(nn.Module):
    """Six convolutions, the d-vector joined to every frame, and two fully connected layers."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = _convolutions((1, 2, 4, 8), last=2, project=False)
        self.dense = nn.Sequential(nn.Linear(2 * BINS + D_VECTOR, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, BINS))

    def forward(self, mixed: torch.Tensor, d_vector: torch.Tensor) -> torch.Tensor:
        """The shadow's spectrogram. The paper "normalises" it; we take that as a share of the mix."""
        return -mixed * self.dense(_fuse(self.convolutions, mixed, d_vector)).sigmoid()


class VoiceFilterSized(nn.Module):
    """The layers of VoiceFilter (Wang et al., 2019): eight convolutions, an LSTM and two dense layers."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = _convolutions((1, 2, 4, 8, 16), last=8, project=True)
        self.lstm = nn.LSTM(8 * BINS + D_VECTOR, 400, batch_first=True)
        self.dense = nn.Sequential(nn.ReLU(), nn.Linear(400, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, BINS))

    def forward(self, mixed: torch.Tensor, d_vector: torch.Tensor) -> torch.Tensor:
        return mixed * self.dense(self.lstm(_fuse(self.convolutions, mixed, d_vector))[0]).sigmoid()


def paper_loss(model: nn.Module, batch: Batch) -> torch.Tensor:
    """Equations 5 and 6: the mix's magnitudes plus the shadow's should be the background's."""
    mixed = magnitudes(batch.target + batch.rest)
    return functional.mse_loss(mixed + model(mixed, batch.profile[:, :D_VECTOR]), magnitudes(batch.rest))


def train_paper_selector(
    mixtures: Mixtures, held_out: Mixtures, work_dir: Path, minutes: float, batch: int
) -> nn.Module:
    model = PaperSelector().to(mixtures.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    checks = [held_out.two_talkers(1, CLIP) for _ in range(4 * batch)]
    fit(
        model,
        lambda: paper_loss(model, mixtures.batch(batch, CLIP)),
        lambda net: -float(np.mean([paper_loss(net, check).item() for check in checks])),
        work_dir / "paper.pt",
        minutes=minutes,
        rate=1e-3,
    )
    return model.cpu()


def export_full_size(model: nn.Module, path: Path) -> None:
    export(model, {"mixed": torch.ones(1, 100, BINS), "d_vector": torch.zeros(1, D_VECTOR)}, ["out"], path)
