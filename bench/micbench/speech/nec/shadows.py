"""NEC's two shadows, and the two baselines that its paper sets beside them. All end at 8 kHz."""

from collections.abc import Sequence

import numpy as np

from micbench.signals.audio import Audio
from micbench.speech.defences import Defence
from micbench.speech.nec.scramble import keyed_random, scramble
from micbench.speech.nec.selector import Selector
from micbench.speech.spectra import RATE_HZ

OVERSHADOW_GAIN = 2.0


class Cancel(Defence):
    """The target's voice with its sign reversed."""

    cancels = True

    def shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        return Selector(references).target(mix.at_rate(RATE_HZ)).scaled(-1)


class Overshadow(Defence):
    """Everything but the target's voice, at twice its amplitude."""

    def shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        # The selector is deaf above 8 kHz, so a wider "everything else" would boost the target's consonants.
        heard = mix.at_rate(RATE_HZ)
        target = Selector(references).target(heard)
        return Audio(OVERSHADOW_GAIN * (heard.samples - target.samples), RATE_HZ)


class White(Defence):
    """White noise with the power of `overshadow`."""

    def shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        count = round(mix.duration_s * RATE_HZ)
        noise = Audio(keyed_random(key).standard_normal(count, np.float32), RATE_HZ)
        return _with_overshadows_power(noise, mix, references)


class Scramble(Defence):
    """Hopping tones with the power of `overshadow`. Whoever holds the key can subtract them."""

    def shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        return _with_overshadows_power(scramble(key, mix.duration_s), mix, references)


def _with_overshadows_power(noise: Audio, mix: Audio, references: Sequence[Audio]) -> Audio:
    # Compared at the mix's rate, since resampling takes off the top of the noise's band.
    noise, overshadow = noise.at_rate(mix.rate_hz), Overshadow().shadow(mix, references, "")
    return noise.scaled(overshadow.at_rate(mix.rate_hz).rms / noise.rms)
