"""Defences: the ways to hide one talker from a microphone. Each is a plug-in, ours included."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points
from typing import ClassVar, cast

import numpy as np

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.signals.spool import Spool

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

    def long_shadow(self, mix: Audio, references: Sequence[Audio], key: str) -> Audio:
        """The same for a mix that is spooled to a temporary file, as `micbench shadow` has it.

        Override it to work through `mix.blocks()`, so that hours of sound need not fit in memory.
        """
        return self.shadow(mix.loaded(), references, key)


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
    return long_shadow(mix, references, name, key=key).loaded()


def long_shadow(
    mix: Audio, references: Sequence[Audio], name: str = DEFAULT_DEFENCE, *, key: str = DEFAULT_KEY
) -> Audio:
    """The same, spooled to a temporary file. `mix` may be spooled too."""
    defence = find_defence(name)
    if not len(mix.samples):
        raise InputError("The mix is empty")
    made = defence.long_shadow(mix, references, key)
    if not (
        isinstance(made, Audio)
        and all(block.ndim == 1 and np.isfinite(block).all() for block in made.blocks())
    ):
        raise InputError(f"The defence {name} must return Audio: one channel, whose samples are all numbers")
    fitted = Spool(made.blocks(mix.rate_hz))
    fitted.append(np.zeros(max(len(mix.samples) - len(fitted), 0)))
    return Audio(cast(np.ndarray, fitted[: len(mix.samples)]), mix.rate_hz)
