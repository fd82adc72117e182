"""SCPI settings, their read-back, and messages that carry their own error check."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from .errors import InstrumentError, LinkError, OverloadError
from .visa_link import SAFE_MESSAGE_BYTES, VisaLink

Settings = Mapping[str, float | str]  # By header. A switch is a bool, and a command with no value has "".
ERROR_QUERY = "SYST:ERR?"
MAX_ERRORS = 50  # More than an instrument's queues hold.
SETTINGS_CONFLICT = "-221"
_ERROR_ENTRY = re.compile(r'(?:^|;)\s*([+-]?\d{1,9}),\s*"(.*)"$')


def ask(link: VisaLink, units: Sequence[str]) -> list[str]:
    """Send one message, with its error check, and return an answer for each query in it."""
    text = message([*units, ERROR_QUERY])
    assert len(text) <= SAFE_MESSAGE_BYTES
    answers, errors = _with_errors(link, link.query(text))
    raise_errors(errors, "; ".join(unit for unit in units if "?" not in unit))
    if len(answers) != sum("?" in unit for unit in units):
        link.close()
        raise LinkError(f"the generator gave {len(answers)} answers to {text}")
    return answers


def upload(link: VisaLink, command: str, payload: bytes) -> None:
    reply = link.upload(command, payload, then=message(["*OPC?", ERROR_QUERY]))
    raise_errors(_with_errors(link, reply)[1], "the upload")


def drain_errors(link: VisaLink, commands_first: Sequence[str] = ()) -> list[str]:
    """Empty the error queue, and return what it held."""
    return _with_errors(link, link.query(message([*commands_first, ERROR_QUERY])))[1]


def raise_errors(errors: Sequence[str], cause: str) -> None:
    if errors:
        # The makers' guides give an overload no number.
        kind = OverloadError if any("overload" in error.lower() for error in errors) else InstrumentError
        raise kind(f"the generator reported {', '.join(errors)}" + (cause and f" after {cause}"))


def _with_errors(link: VisaLink, reply: str) -> tuple[list[str], list[str]]:
    answers, code, text = split_reply(reply)
    errors: list[str] = []
    while code and len(errors) < MAX_ERRORS:
        errors.append(f"{code:+d} {text}")
        _, code, text = split_reply(link.query(f":{ERROR_QUERY}"))
    return answers, errors


def message(units: Iterable[str]) -> str:
    """Join commands so that each starts from the root of the tree."""
    return ";".join(unit if unit.startswith("*") else f":{unit}" for unit in units)


def command(header: str, value: float | str) -> str:
    return f"{header} {spell(value)}".strip()


def commands(settings: Settings) -> list[str]:
    return [command(header, value) for header, value in settings.items()]


def spell(value: float | str) -> str:
    return value if isinstance(value, str) else f"{float(value):.10g}"


def split_reply(reply: str) -> tuple[list[str], int, str]:
    """The answers, error number and error text of a message that ended with ERROR_QUERY."""
    entry = _ERROR_ENTRY.search(reply)
    if not entry:
        raise InstrumentError(f"the generator answered {reply[:80]!r} where its error queue was expected")
    answers = reply[: entry.start()]
    return answers.split(";") if answers else [], int(entry[1]), entry[2]


def number(answer: str) -> float:
    try:
        return float(answer)
    except ValueError:
        raise InstrumentError(f"the generator answered {answer[:80]!r} where a number was expected") from None


def is_on(answer: str) -> bool:
    word = answer.strip().upper()
    return word == "ON" if word in ("ON", "OFF") else bool(number(word))


def is_exactly(answer: str, wanted: float | str, rel_tol: float = 1e-6, abs_tol: float = 0.0) -> bool:
    """Whether the answer is the value, to the seven digits that some generators give."""
    if isinstance(wanted, str):
        return answer.strip('" ').upper() == wanted.upper()
    if isinstance(wanted, bool):
        return is_on(answer) == wanted
    return math.isclose(number(answer), wanted, rel_tol=rel_tol, abs_tol=abs_tol)


def confirm(settings: Settings, answers: Sequence[str]) -> None:
    for (header, wanted), answer in zip(settings.items(), answers, strict=True):
        is_voltage = any(word in header for word in ("VOL", "AMP"))  # These have four digits of resolution.
        if not is_exactly(answer, wanted, rel_tol=1e-3 if is_voltage else 1e-6, abs_tol=1e-4):
            raise InstrumentError(
                f"the generator's {header} is {answer}, not {spell(wanted)}. "
                "Check that it can do that and that nobody else is using it, then set it up again"
            )
