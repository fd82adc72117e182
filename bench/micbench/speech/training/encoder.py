"""The d-vector encoder: a small time-delay network that learns from a larger teacher."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from micbench.speech.encoder import D_VECTOR
from micbench.speech.networks import WEIGHTS_DIR
from micbench.speech.spectra import BINS
from micbench.speech.training.export import export, load_exported
from micbench.speech.training.fitting import fit
from micbench.speech.training.hearing import BANDS, Hearing, spectra_of
from micbench.speech.training.teacher import Teacher
from micbench.speech.training.voices import Voice

WIDTH = 192
BATCH, CROP_FRAMES = 96, 100


class EncoderNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hearing = Hearing()
        self.first = nn.Linear(2 * BANDS, WIDTH)
        self.delays = nn.ModuleList(nn.Linear(2 * WIDTH, WIDTH) for _ in range(3))
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(4))
        self.wide = nn.Linear(WIDTH, 2 * WIDTH)
        self.last = nn.Sequential(nn.LayerNorm(4 * WIDTH), nn.Linear(4 * WIDTH, D_VECTOR))

    def forward(self, spectra: torch.Tensor) -> torch.Tensor:
        """Each clip's profile: its d-vector, then its voice's statistics."""
        bands = self.hearing.clip_bands(spectra)
        return torch.cat([self.d_vectors(bands), self.hearing.voice_statistics(bands)], dim=1)

    def d_vectors(self, bands: torch.Tensor) -> torch.Tensor:
        """(clips, frames, bands) to unit vectors."""
        x = self.first(torch.cat([bands, bands - bands.mean(dim=1, keepdim=True)], dim=2)).relu()
        for lag, delay, norm in zip((1, 2, 3), self.delays, self.norms, strict=False):
            y = norm(x)
            x = x[:, lag:] + delay(torch.cat([y[:, lag:], y[:, :-lag]], dim=2)).relu()
        x = self.wide(self.norms[-1](x)).relu()
        pooled = torch.cat([x.mean(dim=1), ((x * x).mean(dim=1) + 1e-4).sqrt()], dim=1)
        return functional.normalize(self.last(pooled))


def clips_of(voice: Voice) -> np.ndarray:
    return np.stack([voice.cut(start) for start in voice.clip_starts])


def _spectra(voice: Voice) -> torch.Tensor:
    return spectra_of(torch.from_numpy(clips_of(voice)))


def _lessons(voices: list[Voice], teacher_weights: Path, cache: Path) -> list[torch.Tensor]:
    """The teacher's embedding of every clip, on its principal axes, partly whitened."""
    if not cache.exists():
        teacher = Teacher(teacher_weights)
        clips = (torch.from_numpy(clips_of(voice)) for voice in voices)
        with torch.no_grad():
            torch.save([teacher(batch) for batch in clips], cache)
    embeddings = torch.load(cache)
    centres = torch.stack([clips.mean(dim=0) for clips in embeddings])
    _, spread, axes = torch.linalg.svd(centres - centres.mean(dim=0), full_matrices=False)
    projection = axes[:D_VECTOR].T / spread[:D_VECTOR].sqrt()
    return [functional.normalize((clips - centres.mean(dim=0)) @ projection) for clips in embeddings]


def _disguise(bands: torch.Tensor) -> torch.Tensor:
    """Another microphone and another noise floor, neither of which should change the d-vector."""

    def curves() -> torch.Tensor:
        return functional.interpolate(torch.randn(len(bands), 1, 7), BANDS, mode="linear")

    floor = 0.25 * curves() + torch.rand(len(bands), 1, 1) * 1.5 - 2.2
    return torch.maximum(bands + 0.15 * curves(), floor + 0.2 * torch.randn(bands.shape[1:]))


def train_encoder(
    voices: list[Voice], held_out: list[Voice], teacher_weights: Path, work_dir: Path, minutes: float
) -> EncoderNet:
    lessons = _lessons(voices, teacher_weights, work_dir / "teacher.pt")
    centres = functional.normalize(torch.stack([clips.mean(dim=0) for clips in lessons]))
    model = EncoderNet()
    bands = [model.hearing.clip_bands(_spectra(voice)).half() for voice in voices]
    chances = np.sqrt([len(clips) for clips in bands])
    rng = np.random.default_rng(0)

    def batch_loss() -> torch.Tensor:
        chosen = rng.choice(len(voices), BATCH, p=chances / chances.sum())
        picks = [(voice, rng.integers(len(bands[voice]))) for voice in chosen]
        starts = rng.integers(bands[0].shape[1] - CROP_FRAMES, size=BATCH)
        crops = [bands[v][clip, at : at + CROP_FRAMES] for (v, clip), at in zip(picks, starts, strict=True)]
        heard = _disguise(torch.stack(crops).float())
        vectors = model.d_vectors(heard)
        taught = functional.normalize(torch.stack([lessons[v][clip] + centres[v] for v, clip in picks]))
        mistaken = functional.cross_entropy(20 * vectors @ centres.T, torch.from_numpy(chosen))
        return 1 - (vectors * taught).sum(dim=1).mean() + 0.1 * mistaken

    def separation(net: nn.Module) -> float:
        """How many standard deviations lie between the cosines of one speaker and of two."""
        vectors = [net(_spectra(voice))[:, :D_VECTOR] for voice in held_out]
        enrolled = functional.normalize(torch.stack([clips[:-1].mean(dim=0) for clips in vectors]))
        cosines = enrolled @ torch.stack([clips[-1] for clips in vectors]).T
        others = cosines[~torch.eye(len(cosines), dtype=torch.bool)]
        return float((cosines.diag().mean() - others.mean()) / others.std())

    fit(model, batch_loss, separation, work_dir / "encoder.pt", minutes=minutes, rate=4e-3, weight_decay=0.1)
    return model


_PORTS = {"spectra": torch.zeros(1, CROP_FRAMES, BINS, 2)}, ["profile"]


def export_encoder(model: EncoderNet, path: Path) -> None:
    export(model, *_PORTS, path)


def shipped_encoder() -> EncoderNet:
    model = EncoderNet()
    load_exported(model, *_PORTS, WEIGHTS_DIR / "encoder.onnx")
    return model
