"""Trains the streaming selector that ships."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from micbench.speech.spectra import BAND_SHAPES, BANDS, HOP, RATE_HZ, WINDOW, Features, analyse
from micbench.speech.training.export import export, load_exported
from micbench.speech.training.fitting import fit
from micbench.speech.training.mixtures import Mixtures
from micbench.speech.training.selector_net import PROFILE, SelectorNet

# (scenes, seconds). The long ones keep the memory sound in long use.
SHORT_BATCH, LONG_BATCH, LONG_SHARE = (20, 2.5), (10, 5.0), 0.2
GOOD_ENOUGH = 0.005  # An error 23 dB below the mix earns little more by shrinking.
FLATTENED_WEIGHT = 0.5
FRESH_RATE, FURTHER_RATE = 2e-3, 1e-3
KEPT_SHARE = 0.2  # Of the starting weights is blended back in, which recovers much of what was forgotten.


def _error(model: SelectorNet, target: np.ndarray, mix: np.ndarray, profile: np.ndarray) -> torch.Tensor:
    """The spectra of the estimate less the target."""
    with torch.autocast("cpu", torch.bfloat16):
        mask = model(torch.from_numpy(Features()(mix)), torch.from_numpy(profile), *model.rest(len(mix)))[0]
    real, imaginary = (mask @ torch.from_numpy(BAND_SHAPES)).unbind(dim=2)
    return torch.complex(real, imaginary) * torch.from_numpy(mix) - torch.from_numpy(target)


def _energy(spectra: torch.Tensor) -> torch.Tensor:
    """Of each scene's waveform, on the scale of a sum over its bins."""
    frames = torch.fft.irfft(spectra) * torch.from_numpy(WINDOW)
    return HOP * (frames[:, 1:, :HOP] + frames[:, :-1, HOP:]).square().sum(dim=(1, 2))


def scene_loss(model: SelectorNet, target: np.ndarray, rest: np.ndarray, profile: np.ndarray) -> torch.Tensor:
    """The error in bels: of the waveform, and of a flattened spectrum, where consonants count too."""
    mix = target + rest
    error = _error(model, target, mix, profile)
    power = torch.from_numpy(mix.real**2 + mix.imag**2)
    total = power.sum(dim=(1, 2)) + 1e-3
    weight = (power + 1e-3 * total[:, None, None] / power[0].numel()).rsqrt()
    flattened = (torch.view_as_real(error * weight.sqrt()).square()).sum(dim=(1, 2, 3))
    flattened = flattened / ((power * weight).sum(dim=(1, 2)) + 1e-3)
    plain = _energy(error) / total
    return ((plain + GOOD_ENOUGH).log10() + FLATTENED_WEIGHT * (flattened + GOOD_ENOUGH).log10()).mean()


def train_selector(
    mixtures: Mixtures, held_out: Mixtures, work_dir: Path, minutes: float, start: Path | None = None
) -> SelectorNet:
    """Train a selector, from nothing or from the ONNX file `start`."""
    model = (load_selector(start) if start else SelectorNet()).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    checks = [held_out.two_talkers(20, 4 * RATE_HZ) for _ in range(10)]
    rng = np.random.default_rng(0)

    def batch_loss() -> torch.Tensor:
        count, seconds = LONG_BATCH if rng.random() < LONG_SHARE else SHORT_BATCH
        return scene_loss(model, *mixtures.coloured_spectra(mixtures.batch(count, int(seconds * RATE_HZ))))

    def median_snr_db(net: nn.Module) -> float:
        assert isinstance(net, SelectorNet)
        ratios = []
        for batch in checks:
            target, mix = analyse(batch.target), analyse(batch.target + batch.rest)
            ratios.append(
                _energy(torch.from_numpy(target)) / _energy(_error(net, target, mix, batch.profile))
            )
        return float(10 * torch.cat(ratios).median().log10())

    fit(
        model,
        batch_loss,
        median_snr_db,
        work_dir / "selector.pt",
        minutes=minutes,
        rate=FURTHER_RATE if start else FRESH_RATE,
        weight_decay=0.1,
    )
    if start:
        with torch.no_grad():
            for weight, first in zip(model.parameters(), load_selector(start).parameters(), strict=True):
                weight.lerp_(first, KEPT_SHARE)
    return model


def _ports(model: SelectorNet) -> tuple[dict[str, torch.Tensor], list[str]]:
    """Example inputs by name, and the outputs' names."""
    frames, memories = model.rest(1)
    heard = {"features": torch.zeros(1, 5, 6, BANDS), "profile": torch.zeros(1, sum(PROFILE))}
    return heard | {"frames": frames, "memories": memories}, ["mask", "frames_now", "memories_now"]


def export_selector(model: SelectorNet, path: Path) -> None:
    export(model, *_ports(model), path)


def load_selector(path: Path) -> SelectorNet:
    model = SelectorNet()
    load_exported(model, *_ports(model), path)
    return model
