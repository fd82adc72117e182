"""Resemblyzer's speaker encoder (Apache-2.0), which teaches ours. Its weights are never shipped."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from micbench.errors import InputError
from micbench.speech.spectra import RATE_HZ

WINDOW, HOP, MELS = 400, 160, 40
RMS = 10 ** (-26 / 20)


def _mel_filters() -> torch.Tensor:
    """Slaney's filters: linear to 1 kHz, logarithmic above, each of unit area."""
    per_mel = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE_HZ / 2000) / per_mel, MELS + 2)
    edges_hz = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(per_mel * (mels - 15)))
    bins_hz = np.fft.rfftfreq(WINDOW, 1 / RATE_HZ)
    triples = np.lib.stride_tricks.sliding_window_view(edges_hz, 3)
    return torch.tensor(np.array([np.interp(bins_hz, e, [0, 2 / (e[2] - e[0]), 0]) for e in triples])).float()


class Teacher(nn.Module):
    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.lstm = nn.LSTM(MELS, 256, 3, batch_first=True)
        self.linear = nn.Linear(256, 256)
        self.filters = _mel_filters()
        try:
            state = torch.load(weights, map_location="cpu", weights_only=True)["model_state"]
            self.load_state_dict({name: state[name] for name in self.state_dict()})
        except Exception as error:  # Unpickling another kind of file can raise anything.
            raise InputError(f"{weights} is not pretrained.pt from the Resemblyzer package") from error

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        """Unit embeddings of 3 s clips. It was trained on 1.6 s, so it hears each half alone."""
        clips = clips * RMS / (clips.std(dim=1, keepdim=True) + 1e-6)
        halves = clips.reshape(2 * len(clips), -1)
        spectra = torch.stft(halves, WINDOW, HOP, window=torch.hann_window(WINDOW), return_complex=True)
        mels = (spectra.real**2 + spectra.imag**2).mT @ self.filters.T
        with torch.autocast("cpu", torch.bfloat16):
            embeddings = self.linear(self.lstm(mels)[0][:, -1]).relu()
        return functional.normalize(functional.normalize(embeddings.float()).view(len(clips), 2, -1).sum(1))
