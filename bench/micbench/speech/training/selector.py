"""Trains the streaming selector that ships."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from micbench.speech.spectra import BINS, HOP, RATE_HZ
from micbench.speech.training.export import export, load_exported
from micbench.speech.training.fitting import fit
from micbench.speech.training.hearing import samples_of, spectra_of
from micbench.speech.training.mixtures import Batch, Mixtures
from micbench.speech.training.selector_net import PROFILE, SelectorNet
from micbench.speech.training.voices import check_begun_with

SCENE_S, LONG_SHARE = 2.5, 0.12  # Scenes of twice the length keep the memory sound in long use.
CHECK_BATCHES = 12
GOOD_ENOUGH = 0.005  # An error 23 dB below the mix earns little more by shrinking.
FLATTENED_WEIGHT = 0.3
RATE_PER_ROOT_SCENE = 2e-4  # A larger batch bears a higher learning rate.
KEPT_SHARE = 0.3  # Of the starting weights is blended back in, which recovers much of what was forgotten.


def _errors(model: SelectorNet, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """The spectra of the mix, and those of the estimate less the target."""
    mix = spectra_of(batch.target + batch.rest)
    return mix, model(mix, batch.profile, *model.rest(len(mix)).values())[0] - spectra_of(batch.target)


def scene_loss(model: SelectorNet, batch: Batch) -> torch.Tensor:
    """The error in bels: of the waveform, and of a flattened spectrum, where consonants count too."""
    mix, error = _errors(model, batch)
    power = mix.square().sum(dim=3)
    total = power.sum(dim=(1, 2)) + 1e-3
    weight = (power + 1e-3 * total[:, None, None] / power[0].numel()).rsqrt()
    flattened = (error.square().sum(dim=3) * weight).sum(dim=(1, 2)) / (
        (power * weight).sum(dim=(1, 2)) + 1e-3
    )
    plain = HOP * samples_of(error).square().sum(dim=1) / total
    return ((plain + GOOD_ENOUGH).log10() + FLATTENED_WEIGHT * (flattened + GOOD_ENOUGH).log10()).mean()


def train_selector(
    mixtures: Mixtures,
    held_out: Mixtures,
    work_dir: Path,
    minutes: float,
    batch: int,
    start: Path | None = None,
) -> SelectorNet:
    """Train a selector on `batch` scenes a step, from nothing or from the ONNX file `start`."""
    # The blend needs the weights that it started from, and the held-out scores need the same scenes.
    check_begun_with(
        work_dir / "selector.options", f"{bool(start)} {batch}", "with another --from-shipped or --batch"
    )
    model = (load_selector(start) if start else SelectorNet()).to(mixtures.device).train()
    length = round(SCENE_S * RATE_HZ)
    checks = [held_out.two_talkers(batch, length) for _ in range(CHECK_BATCHES)]
    rng = np.random.default_rng(0)

    def batch_loss() -> torch.Tensor:
        stretch = 1 + (rng.random() < LONG_SHARE)
        return scene_loss(model, mixtures.batch(max(batch // stretch, 1), stretch * length))

    def mean_snr_db(net: nn.Module) -> float:
        assert isinstance(net, SelectorNet)
        ratios = [
            check.target.norm(dim=1) / samples_of(_errors(net, check)[1]).norm(dim=1) for check in checks
        ]
        return float(20 * torch.cat(ratios).log10().mean())

    rate = RATE_PER_ROOT_SCENE * batch**0.5
    fit(
        model, batch_loss, mean_snr_db, work_dir / "selector.pt", minutes=minutes, rate=rate, weight_decay=0.1
    )
    model.cpu()
    if start:
        with torch.no_grad():
            for weight, first in zip(model.parameters(), load_selector(start).parameters(), strict=True):
                weight.lerp_(first, KEPT_SHARE)
    return model


def _ports(model: SelectorNet) -> tuple[dict[str, torch.Tensor], list[str]]:
    """Example inputs by name, and the outputs' names."""
    state = model.rest(1)
    heard = {"spectra": torch.zeros(1, 5, BINS, 2), "profile": torch.zeros(1, sum(PROFILE))}
    return heard | state, ["target", *(f"{name}_now" for name in state)]


def export_selector(model: SelectorNet, path: Path) -> None:
    export(model, *_ports(model), path)


def load_selector(path: Path) -> SelectorNet:
    model = SelectorNet()
    load_exported(model, *_ports(model), path)
    return model
