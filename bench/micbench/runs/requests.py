"""The key that a take or a reading is stored under, by which a resumed script gets it back.

Released runs hold these keys, so the same request must always give the same key.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import numpy as np

from micbench.errors import InputError
from micbench.runs.files import sound_digest
from micbench.runs.records import Placement
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Playback, Step, Steps, Ultrasound

# These fields are in every key. Any other is in a key only when it is not at its default,
# so a class can gain fields and its old keys stay as they were.
_ALWAYS_IN_KEY: dict[type, tuple[str, ...]] = {
    Step: ("carrier_hz", "drive_vpp", "dwell_s"),
    Steps: ("steps",),
    Ultrasound: ("signal", "carrier_hz", "drive_vpp", "scheme", "route"),
    Playback: ("loudspeaker", "ultrasound", "references"),
    Placement: ("distance_m", "aim_m", "seating", "talker"),
}
_NEVER_IN_KEY = ("offsets_m",)  # The rig chooses the stack's order; no script asks for it.


def request_key(request: list[Any], label: str, placement: Placement) -> str:
    """`request` is [stimulus, phones, tags] for a take, and [sound, seconds, tags] for a reading."""
    return hashlib.sha256(_as_json([request, label, placement]).encode()).hexdigest()[:16]


def plain_tags(tags: Mapping[str, Any] | None) -> dict[str, Any]:
    """The tags as the journal will give them back."""
    return json.loads(_as_json(dict(tags or {})))


def _as_json(value: object) -> str:
    return json.dumps(value, default=_plain, sort_keys=True)


def _plain(value: object) -> object:
    if isinstance(value, Audio):
        return sound_digest(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    for kind, always in _ALWAYS_IN_KEY.items():
        if isinstance(value, kind):
            return {
                name: field
                for name, field in vars(value).items()
                if name in always or not (name in _NEVER_IN_KEY or _is_default(kind, name, field))
            }
    if is_dataclass(value):
        return vars(value)
    raise InputError(f"a take's tags must be numbers, text or lists of them, not {type(value).__name__}")


def _is_default(kind: type, name: str, value: object) -> bool:
    """A default is a class attribute, or what a dataclass field's factory makes."""
    default = getattr(kind, name, MISSING)
    for field in fields(kind) if is_dataclass(kind) else ():
        if field.name == name and field.default_factory is not MISSING:
            default = field.default_factory()
    return isinstance(is_equal := value == default, bool) and is_equal
