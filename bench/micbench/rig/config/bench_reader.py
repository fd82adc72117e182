"""Reading a bench file, and saying what is wrong with it: the key, the cause and the likely intent."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from micbench.errors import InputError
from micbench.rig.config.bench_file import Bench, Generator

MAX_TEXT_BYTES = 1_000_000


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_TEXT_BYTES / 1e6:g} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from error


def read_settings(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip() if place else ""
        raise InputError(f"{path}: {error}: {line}{_syntax_hint(line)}") from error


def _syntax_hint(line: str) -> str:
    if re.search("[“”‘’]", line):
        return '\nUse straight quotes: "'
    if "\xa0" in line:
        return "\nIt has a no-break space, as text from a web page does. Type its spaces again."
    if "\\" in line:
        return "\nPut a path with backslashes in single quotes."
    if re.search(r"=\s*-?\d+,\d", line):
        return "\nWrite decimals with a point."
    if match := re.fullmatch(r"(\w+)\s*=\s*([^\"'#\s][^\"'#]*?)\s*(#.*)?", line):
        return f'\nText and numbers with units go in quotes: {match[1]} = "{match[2]}"'
    return ""


def read_bench(path: Path) -> Bench:
    return parse_bench(read_settings(path), str(path), path.resolve().parent)


def read_generator(path: Path) -> Generator:
    """Only how to reach it: a mistake elsewhere in the file must not keep the output on."""
    section = read_settings(path).get("generator")
    reach = (
        {key: section[key] for key in ("resource", "channel", "visa_library") if key in section}
        if isinstance(section, dict)
        else {}
    )
    try:
        return Generator(**reach, max_vpp=1)
    except ValidationError:
        return read_bench(path).generator  # Says what is wrong.


def parse_bench(settings: Mapping[str, Any], source: str = "bench", folder: Path = Path()) -> Bench:
    try:
        return Bench.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        raise InputError("\n".join(f"{source}: {_explain(each)}" for each in error.errors())) from None


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    spellings = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).lower(), spellings, n=1, cutoff=0.5)
    return f"; did you mean {spellings[close[0]]}?" if close else ""


def cause(error: ErrorDetails) -> str:
    """Why pydantic refused a value, in its own words or ours."""
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    hint = (
        did_you_mean(error["input"], re.findall(r"'(.*?)'", error["msg"]))
        if error["type"] == "literal_error"
        else ""
    )
    given = str(error["input"])[:80]
    if error["type"] == "literal_error" and isinstance(error["input"], str):
        given = f"the text {given!r}"
    return f"{error['msg'].replace('Input should', 'should')}, not {given}{hint}"


def _section_of(annotation: Any) -> type[BaseModel] | None:
    models = (each for each in (annotation, *get_args(annotation)) if isinstance(each, type))
    return next((each for each in models if issubclass(each, BaseModel)), None)


def _explain(error: ErrorDetails) -> str:
    location = error["loc"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    names = [part for part in location if isinstance(part, str)]
    section = (_section_of(Bench.model_fields[names[0]].annotation) if len(names) > 1 else None) or Bench
    if error["type"] == "missing":
        description = section.model_fields[names[-1]].description
        return f"{key}: missing" + (f"; it is {description}" if description else "")
    if error["type"] == "extra_forbidden":
        homes = [
            f"[{name}]"
            for name, field in Bench.model_fields.items()
            if (home := _section_of(field.annotation)) and names[-1] in home.model_fields
        ]
        hint = (
            f"; it belongs under {' or '.join(homes)}"
            if homes
            else did_you_mean(names[-1], section.model_fields)
        )
        return f"{key}: unknown key{hint}"
    if error["type"] == "list_type":
        return f"{key}: write [[{key}]], with two brackets, above each one"
    if error["type"] == "model_type":
        return f"{key}: should be a table; write [{key}] above its keys"
    return f"{key}: {cause(error)}" if key else cause(error)
