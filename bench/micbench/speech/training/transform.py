"""`micbench.speech.spectrogram` in torch, so that it runs on a GPU and gradients pass through it."""

import torch
from torch.nn import functional


def whole_frames(samples: torch.Tensor, frame: int) -> torch.Tensor:
    """Complex spectra (..., frames, bins) of every whole window in the samples."""
    window = torch.signal.windows.cosine(frame, device=samples.device)
    return torch.fft.rfft(samples.unfold(-1, frame, frame // 2) * window)


def spectrogram(samples: torch.Tensor, frame: int) -> torch.Tensor:
    """Padded, so that `waveform` gives all the samples back."""
    hop = frame // 2
    return whole_frames(functional.pad(samples, (hop, hop + -samples.shape[-1] % hop)), frame)


def waveform(spectra: torch.Tensor) -> torch.Tensor:
    hop = spectra.shape[-1] - 1
    frames = torch.fft.irfft(spectra) * torch.signal.windows.cosine(2 * hop, device=spectra.device)
    return (frames[..., :-1, hop:] + frames[..., 1:, :hop]).flatten(-2)
