"""Babble as a shadow on the carrier, for comparison with NEC's."""

from collections.abc import Sequence
from typing import ClassVar

from micbench.runs.files import sound_digest
from micbench.signals.audio import Audio
from micbench.speech.babble import babbler
from micbench.speech.defences import Defence
from micbench.speech.masks import fair_gain
from micbench.speech.nec.scramble import keyed_random
from micbench.speech.nec.shadows import Overshadow


class _Babble(Defence):
    kind: ClassVar[str]

    def __init__(self) -> None:
        babbler.check_kind(self.kind)

    def shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        # Each mix has a seed of its own, or every sentence would have the same babble over it.
        seed = int(keyed_random(key + sound_digest(mix)).integers(2**63))
        noise = babbler.babble(mix.duration_s, references, self.kind, seed)
        return noise.scaled(fair_gain(Overshadow().shadow(mix, references, key), noise))


class Generic(_Babble):
    """Babble of 20 other talkers, with no more power or loudness than `overshadow`."""

    kind = "generic"


class MyBabble(_Babble):
    """The MyBabble paper's babble in the target's voice, with no more power or loudness than `overshadow`."""

    kind = "mybabble"


class Dense(_Babble):
    """Our babble at the target's pitch, with no more power or loudness than `overshadow`."""

    kind = "dense"
