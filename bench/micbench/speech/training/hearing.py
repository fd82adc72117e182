"""What the networks make of short-time spectra before any learned layer. It is exported with them."""

import torch
from torch import nn
from torch.nn import functional

from micbench.speech.spectra import BINS, RATE_HZ, WINDOW
from micbench.speech.training.transform import waveform, whole_frames

FINE_BINS = 80  # Below 2 kHz, where harmonics tell talkers apart, each bin is a band.
BANDS = 128
PITCHES, LOWEST_PITCH_HZ, HIGHEST_PITCH_HZ = 96, 60, 420
LEVEL_MEMORY_FRAMES = 100


def triangles(places: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    """(centres, places): each centre's weight in a linear interpolation. They sum to one at every place."""
    rises = ((places - centres[:-1, None]) / centres.diff()[:, None]).clamp(0, 1)
    return functional.pad(rises, (0, 0, 1, 0), value=1) - functional.pad(rises, (0, 0, 0, 1))


def _band_shapes() -> torch.Tensor:
    widths = 14 ** torch.linspace(0, 1, BANDS - FINE_BINS)
    coarse = FINE_BINS - 1 + widths.cumsum(0) * (BINS - FINE_BINS) / widths.sum()
    return triangles(torch.arange(BINS), torch.cat([torch.arange(FINE_BINS), coarse]))


def _combs() -> torch.Tensor:
    """Cosine combs (pitches, bands): positive on a pitch's harmonics, negative between them."""
    pitches_hz = LOWEST_PITCH_HZ * (HIGHEST_PITCH_HZ / LOWEST_PITCH_HZ) ** torch.linspace(0, 1, PITCHES)
    harmonic = torch.arange(FINE_BINS) * (RATE_HZ / len(WINDOW)) / pitches_hz[:, None]
    combs = torch.cos(2 * torch.pi * harmonic) * (harmonic > 0.25) / harmonic.clamp(min=1).sqrt()
    return functional.pad(functional.normalize(combs), (0, BANDS - FINE_BINS))


def spectra_of(samples: torch.Tensor) -> torch.Tensor:
    """`spectra.analyse`, on the device that trains."""
    return torch.view_as_real(whole_frames(samples, len(WINDOW)))


def samples_of(spectra: torch.Tensor) -> torch.Tensor:
    """The inverse, less a hop at each end."""
    return waveform(torch.view_as_complex(spectra.contiguous()))


def _log_level(power: torch.Tensor) -> torch.Tensor:
    """From power against its mean. Silence has a finite level."""
    return 0.25 * (power + 1e-5).log() + 1


def _against(spectra: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
    """Each value times the other's conjugate, which holds their difference in phase."""
    (a, b), (c, d) = spectra.unbind(-1), others.unbind(-1)
    return torch.stack([a * c + b * d, b * c - a * d], dim=2)


class Hearing(nn.Module):
    """Spectra are (clips, frames, bins, 2): real and imaginary parts. Their level makes no difference."""

    band_shapes: torch.Tensor
    combs: torch.Tensor
    half_turns: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("band_shapes", _band_shapes(), persistent=False)
        self.register_buffer("combs", _combs(), persistent=False)
        # An odd bin's own centre turns half a cycle per hop.
        self.register_buffer("half_turns", (-1.0) ** torch.arange(FINE_BINS), persistent=False)

    def band_power(self, spectra: torch.Tensor) -> torch.Tensor:
        real, imaginary = spectra.unbind(-1)
        return (real * real + imaginary * imaginary) @ self.band_shapes.T / self.band_shapes.sum(dim=1)

    def clip_bands(self, spectra: torch.Tensor) -> torch.Tensor:
        """Log band powers (clips, frames, bands), against each whole clip's mean."""
        power = self.band_power(spectra)
        return _log_level(power / (power.mean(dim=(1, 2), keepdim=True) + 1e-20))

    def voice_statistics(self, bands: torch.Tensor) -> torch.Tensor:
        """From `clip_bands`: how often each pitch occurs, then the long-time spectrum."""
        best, pitch = (bands.exp() @ self.combs.T).max(dim=2, keepdim=True)
        votes = (best.relu() ** 2 * (pitch == torch.arange(PITCHES, device=bands.device))).sum(dim=1)
        pitches = votes / (votes.sum(dim=1, keepdim=True) + 1e-9)
        return torch.cat([pitches, 0.5 * (2 * bands).exp().mean(dim=1).log()], dim=1)

    def rest(self, clips: int) -> torch.Tensor:
        """The `past` of `stream` before any sound."""
        return self.combs.new_zeros(clips, 1, 1 + FINE_BINS, 2)

    def stream(self, spectra: torch.Tensor, past: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(clips, frames, 6, bands) from the past alone: two of level, and phase steps in time and in bin.

        `past` holds the sums of the running level, then the last frame. The new one is returned too.
        """
        power = self.band_power(spectra)
        level, sums = _running_mean(power.mean(dim=2, keepdim=True), past[:, :, 0])
        power = power / (level + 1e-20)
        gains = (power[..., :FINE_BINS] + 1e-5) ** -0.375 / (level + 1e-20).sqrt()
        fine = spectra[:, :, :FINE_BINS] * gains[..., None]
        in_time = _against(fine, torch.cat([past[:, :, 1:], fine], dim=1)[:, :-1]) * self.half_turns
        in_bin = functional.pad(_against(fine[:, :, 1:], fine[:, :, :-1]), (1, 0))
        phases = functional.pad(torch.cat([in_time, in_bin], dim=2), (0, BANDS - FINE_BINS))
        levels = torch.stack([_log_level(power), power.sqrt().sqrt()], dim=2)
        return torch.cat([levels, phases], dim=2), torch.cat([sums[:, :, None], fine[:, -1:]], dim=2)


def _running_mean(power: torch.Tensor, sums: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Of (clips, frames, 1). `sums` are those of the power and of its weights, both fading."""
    counted = torch.cat([sums, torch.cat([power, torch.ones_like(power)], dim=2)], dim=1)
    frames = torch.arange(counted.shape[1], device=power.device).float()
    age = frames[1:, None] - frames
    sums = ((-age.abs() / LEVEL_MEMORY_FRAMES).exp() * (age >= 0)) @ counted
    return sums[..., :1] / sums[..., 1:], sums[:, -1:]
