"""SCPI's grammar, as an instrument reads it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

ERROR_TEXTS = {
    -101: "Invalid character",
    -102: "Syntax error",
    -103: "Invalid separator",
    -104: "Data type error",
    -108: "Parameter not allowed",
    -109: "Missing parameter",
    -113: "Undefined header",
    -114: "Header suffix out of range",
    -131: "Invalid suffix",
    -161: "Invalid block data",
    -211: "Trigger ignored",
    -221: "Settings conflict",
    -222: "Data out of range",
    -223: "Too much data",
    -224: "Illegal parameter value",
    -225: "Out of memory",
    -241: "Hardware missing",
    -315: "Configuration memory lost",
    -350: "Error queue overflow",
    100: "Output disabled; voltage overload",  # The real number is not known.
    785: "Specified arb waveform does not exist",
    786: "Specified arb waveform already exists",
}
MULTIPLIERS = {"": 1.0, "K": 1e3, "M": 1e-3, "U": 1e-6, "N": 1e-9}
INFINITY = 9.9e37
MAX_BLOCK_BYTES = 64 * 2**20
_BLOCK = re.compile(rb",\s*#([1-9])")
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:E[+-]?\d+)?)\s*([A-Z]*)")
Argument = str | bytes


class ScpiError(Exception):
    def __init__(self, number: int) -> None:
        self.number = number


@dataclass(frozen=True)
class Message:
    """Its text, in which a lone # stands for each binary block."""

    text: str
    blocks: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Unit:
    header: str  # From the root, in upper case.
    is_query: bool
    arguments: list[Argument]


def read_message(stream: BinaryIO) -> Message:
    """Up to the next line feed outside a block. A block is counted, since it may hold any byte."""
    text, blocks = b"", []
    line = stream.readline()
    while (block := _BLOCK.search(line)) and (digits := line[block.end() :][: int(block[1])]).isdigit():
        start, size = block.end() + len(digits), min(int(digits), MAX_BLOCK_BYTES)
        text += line[: block.start()] + b",#"
        payload, line = line[start : start + size], line[start + size :]
        blocks.append(payload + stream.read(size - len(payload)))
        line = line or stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return Message((text + line).decode("latin-1").strip(), tuple(blocks))


def units(message: Message) -> Iterable[Unit]:
    """After `;` a header continues the path of the one before, unless it starts with a colon."""
    path, blocks = "", list(message.blocks)
    for text in filter(None, map(str.strip, message.text.split(";"))):
        if not text.isascii():
            raise ScpiError(-101)
        match = re.fullmatch(r"([:*]?[A-Z][A-Z0-9:]*)(\?)?(?:\s+(.*))?", text.upper(), re.DOTALL)
        if not match:
            raise ScpiError(-102)
        header = match[1]
        if not header.startswith("*"):
            header = header[1:] if header.startswith(":") else path + header
            path = header[: header.rfind(":") + 1]
        arguments: list[Argument] = []
        for argument in map(str.strip, match[3].split(",") if match[3] else []):
            if argument.startswith("#") and (argument != "#" or not blocks):
                raise ScpiError(-161)
            arguments.append(blocks.pop(0) if argument == "#" else argument)
        yield Unit(header, bool(match[2]), arguments)


def short_form(keyword: str) -> str:
    return re.sub("[a-z]", "", keyword)


def pattern(spec: str) -> str:
    """A regular expression for a header as manuals print it. `#` marks the place of a channel number."""
    either = re.sub("[A-Z]+[a-z]+", lambda word: f"(?:{short_form(word[0])}|{word[0].upper()})", spec)
    return either.replace("*", r"\*").replace("[", "(?:").replace("]", ")?").replace("#", r"(\d{0,3})")


def choice(argument: Argument, keywords: Iterable[str]) -> str | None:
    return next((short_form(word) for word in keywords if argument in (short_form(word), word.upper())), None)


def number(argument: Argument, unit: str = "") -> float:
    match = _NUMBER.fullmatch(argument) if isinstance(argument, str) else None
    if not match:
        raise ScpiError(-104)
    suffix = match[2].removesuffix("PP") if unit == "V" else match[2]
    if suffix == "MHZ" and unit == "HZ":  # The one place where M is mega.
        return float(match[1]) * 1e6
    if suffix and not (unit and suffix.endswith(unit) and suffix.removesuffix(unit) in MULTIPLIERS):
        raise ScpiError(-131)
    return float(match[1]) * MULTIPLIERS[suffix.removesuffix(unit)]
