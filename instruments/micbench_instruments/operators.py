"""A person as an instrument: asked at the terminal or over a socket, to move the emitter or read a meter."""

import contextlib
import re
from collections.abc import Callable

from .base import Meter, Operator, Rail, Reading
from .errors import InstrumentError
from .json_link import JsonLink

ATTEMPTS = 5
METRES_PER_UNIT = {
    "m|met(re|er)s?": 1.0,
    "cm|centimet(re|er)s?": 0.01,
    "mm|millimet(re|er)s?": 0.001,
    'in|inch(es)?|"': 0.0254,
    "ft|foot|feet|'": 0.3048,
}
METRIC = (1.0, 0.01, 0.001)
PLAUSIBLE_RATIO = 1.5
FLOOR_MARGIN_DB = 1.0
MIN_LEVEL_DB, MAX_LEVEL_DB = 10, 140
_QUANTITY = re.compile(r"(\d+(?:[.,]\d*)?|[.,]\d+)\s*(\D*)")


class TerminalOperator(Operator):
    identity = "operator at the terminal"

    def ask(self, prompt: str, action: str, **details: object) -> str:
        try:
            return input(f"{prompt} ").strip()
        except EOFError, OSError:
            raise InstrumentError(f"nobody is at the terminal to answer: {prompt}") from None


class RemoteOperator(Operator):
    identity = "remote operator"

    def __init__(self, address: str) -> None:
        self._link = JsonLink("the operator", address, timeout_s=None)

    def ask(self, prompt: str, action: str, **details: object) -> str:
        with contextlib.closing(self._link):
            reply, _ = self._link.request({"prompt": prompt, "action": action, **details})
        if "answer" not in reply:
            raise InstrumentError(f'the remote operator must reply with an "answer", but sent {reply}')
        return str(reply["answer"])


class OperatorRail(Rail):
    identity = "emitter moved by hand"
    needs_operator = True

    def __init__(self, operator: Operator) -> None:
        self._operator = operator

    def move(self, distance_m: float) -> float:
        prompt = (
            f"Move the emitter to {100 * distance_m:.4g} cm from the phones. What does the rangefinder read?"
        )
        return _ask_until_understood(
            self._operator,
            prompt,
            "move",
            lambda text: parse_distance_m(text, distance_m),
            distance_m=distance_m,
        )


class OperatorMeter(Meter):
    """Any meter with a display, such as the REED R8060. `floor_db` is the bottom of its range."""

    identity = "meter read by eye"
    needs_operator = True

    def __init__(self, operator: Operator, floor_db: float = 30) -> None:
        self._operator, self._floor_db = operator, floor_db

    def read(self, seconds: float) -> Reading:
        prompt = 'What does the meter read, in dBA? (Or "under", or "over".)'
        return _ask_until_understood(
            self._operator,
            prompt,
            "read_meter",
            lambda text: parse_reading(text, self._floor_db),
            seconds=seconds,
        )


def parse_distance_m(text: str, asked_m: float) -> float:
    """A bare number is in metres, centimetres or millimetres: only one of them can be near `asked_m`."""
    value, unit = _quantity(text, "a distance, such as 31.2 cm")
    scales = [metres for spellings, metres in METRES_PER_UNIT.items() if re.fullmatch(spellings, unit)]
    if unit and not scales:
        raise ValueError("Give the distance in m, cm, mm, in or ft.")
    for distance_m in (value * scale for scale in scales or METRIC):
        if asked_m / PLAUSIBLE_RATIO <= distance_m <= asked_m * PLAUSIBLE_RATIO:
            return distance_m
    raise ValueError(f"{text.strip()} is far from the distance asked for.")


def parse_reading(text: str, floor_db: float) -> Reading:
    word = text.strip().lower()
    if re.fullmatch(r"over.*|hi(gh)?|ol", word):
        raise InstrumentError("the meter is over range. Choose a higher range, or lower the volume")
    if re.fullmatch(r"under.*|low?", word):
        return Reading(floor_db, "A", under_range=True)
    level_db, unit = _quantity(word.removeprefix("<"), "a level, such as 65.8")
    if not re.fullmatch(r"(db)?[ (]*(a|spl)?\)?", unit):
        raise ValueError("Set the meter to A weighting, and give the level in dBA.")
    if not MIN_LEVEL_DB <= level_db <= MAX_LEVEL_DB:
        raise ValueError(f"No meter reads {level_db:g} dB.")
    return Reading(level_db, "A", under_range=word.startswith("<") or level_db < floor_db + FLOOR_MARGIN_DB)


def _quantity(text: str, wanted: str) -> tuple[float, str]:
    match = _QUANTITY.fullmatch(text.strip().lower().removesuffix("."))
    if not match:
        raise ValueError(f"Type {wanted}.")
    return float(match[1].replace(",", ".")), match[2]


def _ask_until_understood[T](
    operator: Operator, prompt: str, action: str, parse: Callable[[str], T], **details: object
) -> T:
    complaint = ""
    for _ in range(ATTEMPTS):
        answer = operator.ask(complaint + prompt, action, **details)
        try:
            return parse(answer)
        except ValueError as error:
            complaint = f"{error} "
    raise InstrumentError(
        f"no usable answer after {ATTEMPTS} tries; the last was {answer!r}. {complaint}".strip()
    )
