"""Finding the driver that a table's `kind` names. Ours are entry points, like any other package's."""

import inspect
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from micbench.rig.config.spelling import did_you_mean
from micbench.rig.drivers.settings import DriverSettings, GeneratorSettings

SOUND_CARD = "sound_card"


def installed(family: type[DriverSettings]) -> dict[str, list[EntryPoint]]:
    """The entry points of that family's group, by name."""
    return _entry_points(family.entry_point_group, tuple(sys.path))


@cache
def _entry_points(group: str, _search_path: tuple[str, ...]) -> dict[str, list[EntryPoint]]:
    by_name: dict[str, list[EntryPoint]] = {}
    for entry_point in sorted(entry_points(group=group), key=lambda entry_point: entry_point.name):
        by_name.setdefault(entry_point.name, []).append(entry_point)
    return by_name


def kind_of(family: type[DriverSettings], table: Mapping[str, Any]) -> Any:
    if family is GeneratorSettings and str(table.get("resource")).strip() == SOUND_CARD:
        return SOUND_CARD
    kind = table.get("kind", family.default_kind)
    return next((name for name in installed(family) if name.casefold() == str(kind).casefold()), kind)


def find_driver[Settings: DriverSettings](family: type[Settings], kind: object) -> type[Settings]:
    """Raises ValueError, in words for the bench file's author."""
    kinds = installed(family)
    choices = ", ".join(f'"{name}"' for name in kinds)
    if kind is None:
        raise ValueError(f"kind is missing; it is one of {choices}")
    if not isinstance(kind, str) or kind not in kinds:
        raise ValueError(
            f"no driver of kind {str(kind)[:80]!r} is installed, only {choices}{did_you_mean(kind, kinds)}"
        )
    entry_point, *rivals = kinds[kind]
    if rivals:
        raise ValueError(f"both {entry_point.value} and {rivals[0].value} are installed as kind {kind!r}")
    try:
        driver = entry_point.load()
    except Exception as error:  # Another package's code can fail in any way.
        raise ValueError(f"the driver {entry_point.value} cannot be loaded: {error!r}") from error
    if not (isinstance(driver, type) and issubclass(driver, family)):
        raise ValueError(f"the driver {entry_point.value} must be a subclass of {family.__name__}")
    if inspect.isabstract(driver):
        missing = " and ".join(sorted(driver.__abstractmethods__))
        raise ValueError(f"the driver {entry_point.value} lacks {missing}")
    return driver


def read_table[Settings: DriverSettings](family: type[Settings], table: Any, context: Any = None) -> Settings:
    """The table as its own driver's settings."""
    if not isinstance(table, Mapping):
        return family.model_validate(table)  # Settings already, or else a mistake that pydantic names.
    kind = kind_of(family, table)
    driver = find_driver(family, kind)
    keys = {
        key: value
        for key, value in table.items()
        if key in driver.model_fields or (value is not None and key not in driver.spare_keys)
    }
    return driver.model_validate(keys | {"kind": kind}, context=context)
