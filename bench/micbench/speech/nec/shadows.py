"""Baseband shadows: what must arrive at a microphone, with the mix, to hide the enrolled speaker."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.nec.scramble import DEFAULT_KEY, keyed_random, scramble
from micbench.speech.nec.selector import Selector
from micbench.speech.spectra import RATE_HZ

Strategy = Literal["overshadow", "cancel", "white", "scramble"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
OVERSHADOW_GAIN = 2.0


def shadow(
    mix: Audio, references: Sequence[Audio], strategy: str = "overshadow", *, key: str = DEFAULT_KEY
) -> Audio:
    """In the mix's rate, scale and timing, so that mix + shadow is the ideal recording. It ends at 8 kHz.

    `cancel` is minus the enrolled speaker; `overshadow` is everything else, at twice its level.
    The baselines `white` and `scramble` follow from `key`, and have the power of `overshadow`.
    """
    if strategy not in STRATEGIES:
        raise InputError(f"There is no shadow called {strategy!r}. Choose from: {', '.join(STRATEGIES)}")
    # The selector is deaf above 8 kHz, so a wider "everything else" would boost the speaker's consonants.
    heard = mix.at_rate(RATE_HZ)
    if not len(heard.samples):
        raise InputError("The mix is empty")
    target = Selector(references).target(heard)

    def like_mix(audio: Audio) -> Audio:
        return audio.at_rate(mix.rate_hz).cut(0, mix.duration_s)

    if strategy == "cancel":
        return like_mix(target.scaled(-1))
    rest = like_mix(Audio(OVERSHADOW_GAIN * (heard.samples - target.samples), RATE_HZ))
    if strategy == "overshadow":
        return rest
    if strategy == "white":
        noise = like_mix(Audio(keyed_random(key).standard_normal(len(heard.samples), np.float32), RATE_HZ))
    else:
        noise = like_mix(scramble(key, heard.duration_s))
    return noise.scaled(rest.rms / noise.rms)
