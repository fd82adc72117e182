"""Reading a bench file, and saying what is wrong with it: the key, the cause and the likely intent."""

import contextlib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from micbench.errors import InputError
from micbench.rig.config.bench_file import Bench
from micbench.rig.config.spelling import did_you_mean
from micbench.rig.drivers.registry import find_driver, installed, kind_of, read_table
from micbench.rig.drivers.settings import DriverSettings, GeneratorSettings

MAX_TEXT_BYTES = 1_000_000


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_bytes + 1)  # A device or a pipe has no size to ask for.
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    if len(text) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / 1e6:g} MB")
    return text


def read_settings(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip() if place else ""
        raise InputError(f"{path}: {error}: {line}{_syntax_hint(line)}") from error


def _syntax_hint(line: str) -> str:
    if re.match(r"\[+\s*phones\s*\]", line):
        return "\nWrite [[phones]], with two brackets, above each phone."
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


def read_generator(path: Path) -> GeneratorSettings:
    """Only how to reach it: a mistake elsewhere in the file must not keep the output on."""
    own_table = re.search(r"(?ms)^[ \t]*\[ *generator *\](.*?)(?=^[ \t]*\[|\Z)", read_text(path))
    without_drives = re.sub(r"(?mi)^[ \t]*\w*vpp\b.*", "", own_table[1] if own_table else "")
    # Any other mistake in this table may be in the address or the channel, so it is not guessed at.
    with contextlib.suppress(ValueError):
        table = tomllib.loads(without_drives) | {"max_vpp": 1}
        return read_table(GeneratorSettings, table, {"folder": path.resolve().parent})
    return read_bench(path).generator  # Says what is wrong.


def parse_bench(settings: Mapping[str, Any], source: str = "bench", folder: Path = Path()) -> Bench:
    try:
        return Bench.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        mistakes = (f"{source}: {_explain(mistake, settings)}" for mistake in error.errors())
        raise InputError("\n".join(mistakes)) from None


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


def section_class(annotation: Any) -> type[BaseModel] | None:
    """The class of the table that a field of Bench holds, however that is wrapped."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_class, get_args(annotation))), None)


def drivers_of(family: type[DriverSettings]) -> dict[str, type[DriverSettings]]:
    """By kind, each installed driver that can stand in that family's table."""
    drivers = {}
    for kind in installed(family):
        with contextlib.suppress(ValueError):
            drivers[kind] = find_driver(family, kind)
    return drivers


def _table_class(location: tuple[int | str, ...], settings: Mapping[str, Any]) -> type[BaseModel]:
    """The class that read the table at that place in the file."""
    section = section_class(Bench.model_fields[str(location[0])].annotation) if location else None
    if section and issubclass(section, DriverSettings):
        table: Any = settings
        for part in location:
            table = table[part]
        return find_driver(section, kind_of(section, table))
    return section or Bench


def _home_of(key: str, table: type[BaseModel]) -> str:
    """Where a key that `table` lacks does belong."""
    homes = []
    for name, field in Bench.model_fields.items():
        section = section_class(field.annotation)
        if section and issubclass(section, DriverSettings):
            kinds = [kind for kind, driver in drivers_of(section).items() if key in driver.model_fields]
            if kinds and issubclass(table, section):
                return "; it goes with kind = " + " or ".join(f'"{kind}"' for kind in kinds)
            homes += [f"[{name}]"] * bool(kinds)
        elif section and key in section.model_fields:
            homes.append(f"[{name}]")
    return f"; it belongs under {' or '.join(homes)}" if homes else ""


def _explain(error: ErrorDetails, settings: Mapping[str, Any]) -> str:
    location = tuple(part for part in error["loc"] if part != "[key]")
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    if error["type"] in ("missing", "extra_forbidden"):
        table, name = _table_class(location[:-1], settings), str(location[-1])
        if error["type"] == "extra_forbidden":
            return f"{key}: unknown key{_home_of(name, table) or did_you_mean(name, table.model_fields)}"
        description = table.model_fields[name].description if name in table.model_fields else ""
        return f"{key}: missing" + (f"; it is {description}" if description else "")
    if error["type"] == "list_type" and key == "phones":
        return f"{key}: write [[{key}]], with two brackets, above each one"
    if error["type"] == "model_type" and location[:1] == ("axes",):
        return f"{key}: a motor's keys go under a table with its axis's name, such as [axes.angle_deg]"
    if error["type"] in ("model_type", "dict_type"):
        return f"{key}: should be a table; write [{key}] above its keys"
    return f"{key}: {cause(error)}" if key else cause(error)
