"""NEC's two shadows, and the two baselines that its paper sets beside them. All end at 8 kHz."""

from collections.abc import Sequence

import numpy as np

from micbench.signals.audio import Audio, spooled
from micbench.speech.defences import Defence
from micbench.speech.nec.scramble import keyed_random, scramble_blocks
from micbench.speech.nec.selector import BLOCK, Selector
from micbench.speech.spectra import RATE_HZ

OVERSHADOW_GAIN = 2.0


class _Streaming(Defence):
    """A defence that works a block at a time, so that one method serves a mix of any length."""

    def shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        return self.long_shadow(mix, references, key).loaded()


class Cancel(_Streaming):
    """The target's voice with its sign reversed."""

    cancels = True

    def long_shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        return spooled((-target for _, target in Selector(references).pieces(mix)), RATE_HZ)


class Overshadow(_Streaming):
    """Everything but the target's voice, at twice its amplitude."""

    def long_shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        # The selector is deaf above 8 kHz, so a wider "everything else" would boost the target's consonants.
        pieces = Selector(references).pieces(mix)
        return spooled((OVERSHADOW_GAIN * (heard - target) for heard, target in pieces), RATE_HZ)


class White(_Streaming):
    """White noise with the power of `overshadow`."""

    def long_shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        count, random = round(mix.duration_s * RATE_HZ), keyed_random(key)
        blocks = (random.standard_normal(min(BLOCK, count - at), np.float32) for at in range(0, count, BLOCK))
        return _with_overshadows_power(spooled(blocks, RATE_HZ), mix, references)


class Scramble(_Streaming):
    """Hopping tones with the power of `overshadow`. Whoever holds the key can subtract them."""

    def long_shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        noise = spooled(scramble_blocks(key, mix.duration_s), RATE_HZ)
        return _with_overshadows_power(noise, mix, references)


def _with_overshadows_power(noise: Audio, mix: Audio, references: Sequence[Audio]) -> Audio:
    # Compared at the mix's rate, since resampling takes off the top of the noise's band.
    noise, overshadow = noise.at_rate(mix.rate_hz), Overshadow().long_shadow(mix, references, "")
    return noise.scaled(overshadow.at_rate(mix.rate_hz).rms / noise.rms)
