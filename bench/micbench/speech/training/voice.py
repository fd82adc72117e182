"""Train the voice converter: each frame is rebuilt from a disguised copy and its speaker's d-vector."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from micbench.signals.audio import Audio
from micbench.speech.babble.vocoder import POINTS, POINTS_HZ, analyse, interpolation
from micbench.speech.corpus import RATE_HZ
from micbench.speech.encoder import D_VECTOR, enrol
from micbench.speech.training.export import export
from micbench.speech.training.fitting import fit
from micbench.speech.training.voice_net import ConverterNet
from micbench.speech.training.voices import Voice, load_voices

SPEEDS = (0.88, 1.0, 1.13)
SAMPLES_PER_VOICE = 12 * RATE_HZ
BATCH = 384
OUTPUT_VARIANCE = 1.5
D_VECTOR_NOISE = 0.05
# Stretching the input along frequency hides the vocal tract's length, so the decoder must use the d-vector.
STRETCHES = torch.from_numpy(
    np.stack([interpolation(POINTS_HZ, POINTS_HZ * by) for by in np.geomspace(0.85, 1.18, 16)])
)


def shapes_of(voice: Voice, cache_dir: Path) -> np.ndarray:
    """The envelope of each spoken frame, less its level and the voice's mean."""
    cache = cache_dir / f"{voice.speaker}-{voice.speed}.npy"
    if not cache.exists():
        frames = analyse(Audio(voice.cut(0, SAMPLES_PER_VOICE), RATE_HZ))
        shapes = frames[frames.speaking].shape
        cache_dir.mkdir(parents=True, exist_ok=True)
        np.save(cache, shapes - shapes.mean(axis=0))
    return np.load(cache)


def _examples(voices: list[Voice], cache_dir: Path) -> tuple[torch.Tensor, torch.Tensor]:
    shapes = [shapes_of(voice, cache_dir) for voice in voices]
    d_vectors = [enrol([Audio(voice.cut(0, 3 * SAMPLES_PER_VOICE), RATE_HZ)]) for voice in voices]
    per_frame = np.repeat(d_vectors, [len(each) for each in shapes], axis=0)
    return torch.from_numpy(np.concatenate(shapes)), torch.from_numpy(per_frame)


def _negative_elbo(model: nn.Module, shapes: torch.Tensor, d_vectors: torch.Tensor) -> torch.Tensor:
    """The paper's equation 6, per envelope point."""
    assert isinstance(model, ConverterNet)
    disguised = (shapes.reshape(len(STRETCHES), -1, POINTS) @ STRETCHES).flatten(0, 1)
    mean, log_variance = model.encode(disguised)
    rebuilt = model.decode(mean + torch.randn(mean.shape) * (log_variance / 2).exp(), d_vectors)
    divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum()
    return ((rebuilt - shapes).square().sum() / OUTPUT_VARIANCE + divergence) / (2 * shapes.numel())


def train_converter(speech_dir: Path, work_dir: Path, out: Path, minutes: float) -> None:
    voices, held_out = load_voices(speech_dir, work_dir)
    shapes, d_vectors = _examples(
        [voice for voice in voices if voice.speed in SPEEDS], work_dir / "envelopes"
    )
    unseen = _examples(held_out, work_dir / "envelopes")
    torch.manual_seed(0)
    checked = torch.randint(len(unseen[0]), (16 * BATCH,))
    model = ConverterNet()

    def batch_loss() -> torch.Tensor:
        chosen = torch.randint(len(shapes), (BATCH,))
        return _negative_elbo(
            model, shapes[chosen], d_vectors[chosen] + D_VECTOR_NOISE * torch.randn(BATCH, D_VECTOR)
        )

    def validate(net: nn.Module) -> float:
        return -float(_negative_elbo(net, *(each[checked] for each in unseen)))

    fit(model, batch_loss, validate, work_dir / "converter.pt", minutes=minutes, rate=5e-3)
    export(
        model, {"shapes": torch.zeros(1, 10, POINTS), "d_vector": torch.zeros(D_VECTOR)}, ["converted"], out
    )
