"""The streaming selector's network. Recurrent layers follow the talker; convolutions cut the mask."""

import torch
from torch import nn
from torch.nn import functional

from micbench.speech.encoder import D_VECTOR
from micbench.speech.training.hearing import BANDS, PITCHES, Hearing

PROFILE = (D_VECTOR, PITCHES, BANDS)
GROUPS, CHANNELS = 32, 32  # A group is four bands, each with eight inputs.
HIDDEN = 192
STAGES = 3


def _grouped(x: torch.Tensor) -> torch.Tensor:
    return x.reshape(x.shape[0], -1, GROUPS, CHANNELS)


class Local(nn.Module):
    """A gated convolution over three groups and two frames."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(CHANNELS, 2 * CHANNELS, (2, 3), padding=(0, 1))
        self.out = nn.Linear(CHANNELS, CHANNELS, bias=False)

    def forward(self, x: torch.Tensor, before: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        frames = _grouped(torch.cat([before, x], dim=1))
        value, gate = self.conv(frames.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).chunk(2, dim=3)
        return x + self.out(value * gate.contiguous().sigmoid()).flatten(2), x[:, -1:]


class Global(nn.Module):
    """An LSTM over the whole spectrum, scaled and shifted by the enrolled voice."""

    def __init__(self) -> None:
        super().__init__()
        self.gather = nn.Linear(GROUPS * CHANNELS, HIDDEN, bias=False)
        self.film = nn.Linear(HIDDEN // 2, 2 * HIDDEN)
        self.lstm = nn.LSTM(HIDDEN, HIDDEN, batch_first=True)
        self.spread = nn.Linear(HIDDEN, GROUPS * CHANNELS, bias=False)

    def forward(
        self, x: torch.Tensor, summary: torch.Tensor, voice: torch.Tensor, state: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        scale, shift = self.film(voice).chunk(2, dim=2)
        heard = functional.layer_norm(summary + self.gather(x), (HIDDEN,))
        y, state_now = self.lstm(heard * (1 + scale) + shift, (state[:1], state[1:]))
        return x + self.spread(y), heard + 2 * y, torch.cat(state_now)


class SelectorNet(nn.Module):
    blur: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        steps = torch.arange(PITCHES)
        self.register_buffer("blur", torch.exp(-0.5 * ((steps[:, None] - steps) / 3) ** 2), persistent=False)
        self.hearing = Hearing()
        self.voice = nn.Sequential(nn.Linear(sum(PROFILE), HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN // 2))
        self.stem = nn.Linear(CHANNELS, CHANNELS, bias=False)
        self.position = nn.Parameter(torch.zeros(GROUPS * CHANNELS))
        self.pitch = nn.Linear(2 * PITCHES + BANDS, HIDDEN)
        self.locals = nn.ModuleList(Local() for _ in range(STAGES + 1))
        self.globals = nn.ModuleList(Global() for _ in range(STAGES))
        self.head = nn.Linear(CHANNELS, 2 * BANDS // GROUPS)
        self.head.weight.data *= 0.1

    def rest(self, clips: int) -> dict[str, torch.Tensor]:
        """The state before any sound: the hearing's, each convolution's frame and each LSTM's memory."""
        return {
            "past": self.hearing.rest(clips),
            "frames": self.blur.new_zeros(STAGES + 1, clips, 1, GROUPS * CHANNELS),
            "memories": self.blur.new_zeros(STAGES, 2, clips, HIDDEN),
        }

    def forward(
        self,
        spectra: torch.Tensor,
        profile: torch.Tensor,
        past: torch.Tensor,
        frames: torch.Tensor,
        memories: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        """The enrolled voice's part of the spectra, then the state to go on from."""
        features, past = self.hearing.stream(spectra, past)
        mask, frames, memories = self._mask(features, profile, frames, memories)
        (real, imaginary), (a, b) = (mask @ self.hearing.band_shapes).unbind(2), spectra.unbind(3)
        return (
            torch.stack([a * real - b * imaginary, a * imaginary + b * real], dim=3),
            past,
            frames,
            memories,
        )

    def _mask(
        self, features: torch.Tensor, profile: torch.Tensor, frames: torch.Tensor, memories: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The complex mask (clips, frames, 2, bands), and the state."""
        d_vector, pitches, spectrum = profile[:, None].split(PROFILE, dim=2)
        usual = pitches @ self.blur + 0.003
        voice = self.voice(torch.cat([6 * d_vector, 2 * usual.sqrt(), spectrum - 0.7], dim=2))

        # The harmonics of whichever pitch is both present in the mix and usual for the voice.
        salience = features[:, :, 1] @ self.hearing.combs.T
        likely = (4 * salience + usual.log()).softmax(dim=2)
        hints = torch.stack([5 * likely @ self.hearing.combs, features[:, :, 0] - spectrum], dim=2)
        bands = torch.cat([features, hints], dim=2)
        x = self.stem(_grouped(bands.transpose(2, 3))).flatten(2)
        summary = self.pitch(torch.cat([salience, 3 * salience.relu() * usual, features[:, :, 0]], dim=2))

        x, frame = self.locals[0](x + self.position, frames[0])
        frames_now, memories_now = [frame], []
        for stage in range(STAGES):
            x, summary, memory = self.globals[stage](x, summary, voice, memories[stage])
            x, frame = self.locals[stage + 1](x, frames[stage + 1])
            frames_now.append(frame)
            memories_now.append(memory)
        mask = self.head(_grouped(x)).reshape(x.shape[0], -1, BANDS, 2)
        mask = torch.stack([1.3 * mask[..., 0].sigmoid() - 0.15, 0.5 * mask[..., 1].tanh()], dim=2)
        return mask, torch.stack(frames_now), torch.stack(memories_now)
