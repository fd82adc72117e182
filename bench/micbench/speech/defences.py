"""Defences: the ways to hide one talker from a microphone. Each is a plug-in, ours included."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points
from typing import ClassVar

import numpy as np

from micbench.errors import InputError
from micbench.signals.audio import Audio

ENTRY_POINTS = "micbench.defences"
DEFAULT_DEFENCE = "overshadow"
DEFAULT_KEY = "micbench"


class Defence(ABC):
    """A way to hide one talker, the target, by adding a sound called a shadow at the microphone.

    List a subclass under the entry point `micbench.defences`. Users choose it by the entry point's name,
    and it is made with no arguments. The bench sets the shadow's level and limits its peaks.
    """

    cancels: ClassVar[bool] = False
    """True if the shadow works by cancelling. The bench then corrects it for the path to one phone."""

    @abstractmethod
    def shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        """What should arrive at the microphone together with `mix`, in the mix's scale and timing.

        `references` are clips of the target talking alone. Anything random must follow from `key`, so that
        a run can be resumed.
        """


def defence_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINTS).names)


@cache
def _defence_class(name: str) -> type[Defence]:
    for registered in entry_points(group=ENTRY_POINTS, name=name):
        try:
            loaded = registered.load()
        except (ImportError, AttributeError) as error:
            raise InputError(f"The defence {name} ({registered.value}) cannot be loaded: {error}") from error
        if not (isinstance(loaded, type) and issubclass(loaded, Defence)):
            raise InputError(f"The defence {name} ({registered.value}) must be a subclass of Defence")
        return loaded
    raise InputError(f"There is no shadow called {name!r}. Choose from: {', '.join(defence_names())}")


def find_defence(name: str) -> Defence:
    return _defence_class(name)()


def shadow(
    mix: Audio, references: Sequence[Audio], name: str = DEFAULT_DEFENCE, *, key: str = DEFAULT_KEY
) -> Audio:
    """That defence's shadow, at the mix's rate and length, so that mix + shadow is the ideal recording."""
    defence = find_defence(name)
    if not len(mix.samples):
        raise InputError("The mix is empty")
    made = defence.shadow(mix, references, key)
    if not (isinstance(made, Audio) and made.samples.ndim == 1 and np.isfinite(made.samples).all()):
        raise InputError(f"The defence {name} must return Audio: one channel, whose samples are all numbers")
    return Audio(made.samples.astype(np.float32), made.rate_hz).at_rate(mix.rate_hz).cut(0, mix.duration_s)
