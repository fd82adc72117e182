"""Options that need an extra. They are refused as they are read, which is before the bench is opened."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from micbench.errors import InputError, MissingExtraError
from micbench.speech.babble.babbler import STYLES
from micbench.speech.scoring.take_scores import load_recogniser

NO_RECOGNISER = "none"
_MODULES = {"voice": ["pyworld"], "asr": ["torch", "transformers"], "train": ["torch"]}


def missing(extra: str, purpose: str) -> MissingExtraError | None:
    return None if all(map(find_spec, _MODULES[extra])) else MissingExtraError(extra, purpose)


def check_voice(kind: str) -> str:
    if kind in STYLES and (error := missing("voice", f"Babble of kind {kind}")):
        raise error
    return kind


def _check_recogniser(name: str) -> str:
    if not name:
        raise InputError("a recogniser needs a name, such as whisper or wav2vec2")
    if name != NO_RECOGNISER and (error := missing("asr", "Speech recognition")):
        raise error
    return name


def chosen_recognisers(named: Sequence[str] | None, usual: Sequence[str] = ("whisper",)) -> list[str]:
    """Those that were named; or else the usual ones, where the asr extra is installed."""
    if named is None:
        named = () if missing("asr", "") else usual
    return [name for name in dict.fromkeys(named) if name != NO_RECOGNISER]


def check_recognisers(names: Sequence[str]) -> None:
    """A wrong name is better found before the work. The first stays loaded."""
    for name in reversed(names):
        load_recogniser(name)


Distinct = AfterValidator(lambda values: tuple(dict.fromkeys(values)))
Kind = Annotated[Literal["generic", "mybabble", "dense"], AfterValidator(check_voice)]
Kinds = Annotated[tuple[Kind, ...], Field(min_length=1), Distinct]
RecogniserName = Annotated[str, AfterValidator(_check_recogniser)]
Recognisers = tuple[RecogniserName, ...] | None
Recogniser = Annotated[
    RecogniserName | None, AfterValidator(lambda name: None if name == NO_RECOGNISER else name)
]
