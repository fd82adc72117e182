"""The selector: picks the enrolled speaker's voice out of a mix, from a file or block by block."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from micbench.signals.audio import Audio
from micbench.speech.encoder import voice_profile
from micbench.speech.networks import WEIGHTS_DIR, network
from micbench.speech.spectra import HOP, RATE_HZ, WINDOW, analyse, frames_of

DELAY = len(WINDOW)
BLOCK = 10 * RATE_HZ  # Bounds the memory that a long file takes.
OPENING = 4 * RATE_HZ


class SelectorStream:
    """Returns as many samples as it is given: the speaker's voice, `delay_s` late.

    Blocks may have any length; it works whenever another 20 ms have arrived.
    """

    rate_hz = RATE_HZ
    delay_s = DELAY / RATE_HZ

    def __init__(self, profile: np.ndarray, weights: Path) -> None:
        self._network = network(weights)
        self._profile = profile[None]
        self._state = {port.name: np.zeros(port.shape, np.float32) for port in self._network.get_inputs()[2:]}
        self._heard = np.zeros(HOP, np.float32)
        self._overlap = np.zeros((1, HOP), np.float32)
        self._ready = np.zeros(DELAY - HOP, np.float32)

    def push(self, samples: np.ndarray) -> np.ndarray:
        """The next samples of the mix, at 16 kHz."""
        self._heard = np.concatenate([self._heard, samples], dtype=np.float32)
        if len(self._heard) >= len(WINDOW):
            spectra = analyse(self._heard)
            self._heard = self._heard[len(spectra) * HOP :]
            self._ready = np.concatenate([self._ready, self._select(spectra)])
        out, self._ready = self._ready[: len(samples)], self._ready[len(samples) :]
        return out

    def _select(self, spectra: np.ndarray) -> np.ndarray:
        inputs = {"spectra": spectra[None], "profile": self._profile, **self._state}
        target, *state = self._network.run(None, inputs)
        self._state = dict(zip(self._state, state, strict=True))
        frames = frames_of(target[0])
        tails = np.concatenate([self._overlap, frames[:, HOP:]])
        self._overlap = tails[-1:]
        return (frames[:, :HOP] + tails[:-1]).ravel()


class Selector:
    """Enrols whoever speaks in `references`. `weights` may name a file from `micbench train selector`."""

    def __init__(self, references: Sequence[Audio], weights: Path = WEIGHTS_DIR / "selector.onnx") -> None:
        self._profile = voice_profile(references)
        self._weights = weights

    def stream(self) -> SelectorStream:
        return SelectorStream(self._profile, self._weights)

    def target(self, mix: Audio) -> Audio:
        """The enrolled speaker's part of the mix below 8 kHz, in the mix's rate, scale and timing."""
        voice = Audio(np.concatenate([target for _, target in self.pieces(mix)]), RATE_HZ)
        return voice.at_rate(mix.rate_hz).cut(0, mix.duration_s)

    def pieces(self, mix: Audio) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The mix at 16 kHz, some seconds at a time, and the speaker's part of each piece."""
        stream, heard = self.stream(), mix.at_rate(RATE_HZ)
        # The network takes a moment to get to know the room and the talkers, so it hears the opening twice.
        stream.push(np.asarray(heard.samples[:OPENING]))
        stream.push(heard.cut(0, stream.delay_s).samples)
        for start in range(0, max(len(heard.samples), 1), BLOCK):
            piece = np.asarray(heard.samples[start : start + BLOCK])
            yield piece, stream.push(heard.cut((start + DELAY) / RATE_HZ, len(piece) / RATE_HZ).samples)
