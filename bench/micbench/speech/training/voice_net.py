"""MyBabble's convolutional VAE (its section 3.2.2), on mel points and conditioned on a d-vector."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from micbench.speech.babble.vocoder import POINTS
from micbench.speech.encoder import D_VECTOR

LATENT = 16
ENCODER_CHANNELS = (1, 16, 32, 48, 64, 64)
DECODER_CHANNELS = (64, 48, 24, 8)
DECODER_WIDTHS = (9, 7, 7)
SPEAKER_WIDTH = 16  # Narrow, so that a few hundred training speakers cannot be learnt by heart.


class _Activation(nn.Module):
    """Layer normalisation of each frame, then a leaky ReLU, on (1, channels, frames, frequencies)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(channels, 1, 1))
        self.bias = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        frames = x.permute(0, 2, 3, 1)
        normal = functional.layer_norm(frames.flatten(2), [int(x.shape[1] * x.shape[3])]).reshape(
            frames.shape
        )
        return functional.leaky_relu(normal.permute(0, 3, 1, 2) * self.gain + self.bias, 0.1)


class ConverterNet(nn.Module):
    """Every convolution runs along frequency, within one frame."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential()
        for before, after in pairwise(ENCODER_CHANNELS):
            self.encoder.extend([nn.Conv2d(before, after, (1, 7), (1, 3), (0, 3)), _Activation(after)])
        self.posterior = nn.Linear(ENCODER_CHANNELS[-1], 2 * LATENT)
        self.speaker = nn.Linear(D_VECTOR, SPEAKER_WIDTH)
        self.merge = nn.Linear(LATENT + SPEAKER_WIDTH, 3 * DECODER_CHANNELS[0])
        self.decoder = nn.Sequential(_Activation(DECODER_CHANNELS[0]))
        for (before, after), width in zip(pairwise(DECODER_CHANNELS), DECODER_WIDTHS, strict=True):
            widen = nn.ConvTranspose2d(before, after, (1, width), (1, 3), (0, (width - 3) // 2))
            self.decoder.extend([widen, _Activation(after)])
        # The paper's fourth filter spans the whole spectrum from every bin; a dense layer does so faster.
        self.last = nn.Linear(DECODER_CHANNELS[-1] * POINTS, POINTS)

    def encode(self, shapes: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """(frames, POINTS) to the latent's mean and log variance."""
        return self.posterior(self.encoder(shapes[None, None] / 2)[0, :, :, 0].T).chunk(2, dim=1)

    def decode(self, latent: torch.Tensor, d_vectors: torch.Tensor) -> torch.Tensor:
        merged = self.merge(torch.cat([latent, 8 * self.speaker(d_vectors)], dim=1))
        widened = self.decoder(merged.reshape(1, -1, 3, DECODER_CHANNELS[0]).permute(0, 3, 1, 2))
        return 2 * self.last(widened.permute(0, 2, 3, 1)[0].flatten(1))

    def forward(self, shapes: torch.Tensor, d_vector: torch.Tensor) -> torch.Tensor:
        """(1, frames, POINTS), less their speaker's mean, as the speaker of that d-vector would say them."""
        latent, _ = self.encode(shapes[0])
        return self.decode(latent, d_vector.expand(latent.shape[0], -1))
