"""The backgrounds of the NEC paper's Table I. It used NOISEX-92, which is not ours to ship."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import fft

from micbench.errors import InputError
from micbench.signals.audio import Audio, read_audio
from micbench.speech.babble.babbler import babble
from micbench.speech.corpus import RATE_HZ, Mixture

STAND_IN_S = 30
CONVERSATION, ALONE = "conversation", "alone"


def scenarios(mixtures: Sequence[Mixture], noises: Sequence[Path], seed: int) -> dict[str, Iterable[Mixture]]:
    """The `mixtures`' targets in each background, by its name: another talker, each noise, and nothing.

    A noise has the target's power. Without files of `noises`, three synthetic ones have the bands of the
    paper's. Each background's mixtures are made as they are read, and can be read once.
    """
    rng = np.random.default_rng(seed)
    backgrounds = read_noises(noises, (CONVERSATION, ALONE)) or {
        "babble": babble(STAND_IN_S, [], "generic", seed),
        "factory": _rumble(2_000, rng, knocks_per_s=3),
        "vehicle": _rumble(500, rng),
    }

    def in_noise(name: str) -> Iterator[Mixture]:
        for mixture in mixtures:
            stretch = stretch_of(name, backgrounds[name], mixture.target.duration_s, rng)
            yield _with(mixture, stretch.scaled(mixture.target.rms / stretch.rms))

    alone = (_with(mixture, mixture.target.scaled(0)) for mixture in mixtures)
    return {CONVERSATION: mixtures, **{name: in_noise(name) for name in backgrounds}, ALONE: alone}


def _with(mixture: Mixture, background: Audio) -> Mixture:
    return replace(mixture, other=background, other_text=None, other_references=[], other_speaker="")


def read_noises(paths: Sequence[Path], taken: Sequence[str]) -> dict[str, Audio]:
    """By file name, which must not be one of those `taken`."""
    if len({*(path.stem for path in paths), *taken}) < len(paths) + len(taken):
        raise InputError(f"each noise needs a file name of its own, other than {' and '.join(taken)}")
    noises = {path.stem: read_audio(path).at_rate(RATE_HZ) for path in paths}
    for name, noise in noises.items():
        if not noise.rms:
            raise InputError(f"the noise {name} is silent")
    return noises


def stretch_of(name: str, noise: Audio, seconds: float, rng: np.random.Generator) -> Audio:
    """From anywhere in the noise, which repeats if it must."""
    at = rng.integers(len(noise.samples)) + np.arange(round(seconds * RATE_HZ))
    stretch = Audio(noise.samples.take(at, mode="wrap"), RATE_HZ)
    if not stretch.rms:
        raise InputError(f"the noise {name} is silent for {seconds:.1f} s or more")
    return stretch


def _rumble(top_hz: float, rng: np.random.Generator, knocks_per_s: float = 0) -> Audio:
    time_s = np.arange(STAND_IN_S * RATE_HZ) / RATE_HZ
    loudness = np.ones_like(time_s)
    for knock_s in rng.uniform(0, STAND_IN_S, round(knocks_per_s * STAND_IN_S)):
        after = loudness[round(knock_s * RATE_HZ) :][: RATE_HZ // 2]
        after += 3 * np.exp(-time_s[: len(after)] / 0.05)
    hz = fft.rfftfreq(len(time_s), 1 / RATE_HZ)
    shape = (hz > 50) / np.sqrt((1 + hz / 100) * (1 + (hz / top_hz) ** 8))
    samples = fft.irfft(fft.rfft(loudness * rng.standard_normal(len(time_s))) * shape)
    return Audio(samples.astype(np.float32), RATE_HZ)
