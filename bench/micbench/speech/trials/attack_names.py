"""The attacks on babble by name, and the extras that they need."""

from typing import Literal

from micbench.errors import MissingExtraError
from micbench.speech.installed import has_extra

Name = Literal["tuned", "tuned-in-noise", "selector", "ibm", "irm", "oracle-ibm", "oracle-irm"]
_EXTRAS = {"tuned": "asr", "tuned-in-noise": "asr", "ibm": "train", "irm": "train"}


def missing_extra(attack: str) -> MissingExtraError | None:
    if attack in _EXTRAS and not has_extra(_EXTRAS[attack]):
        return MissingExtraError(_EXTRAS[attack], f"The attack {attack}")
    return None


def check_attack(attack: str) -> str:
    if error := missing_extra(attack):
        raise error
    return attack
