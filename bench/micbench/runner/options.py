"""An experiment's options, read from the signature of its `measure`."""

import inspect
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Literal, Self, TypeAliasType, get_args, get_origin, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from micbench.errors import InputError
from micbench.rig.config.bench_reader import cause
from micbench.signals.units import Unit, parse_quantity

MAX_RANGE_VALUES = 5_000
REQUIRED = inspect.Parameter.empty
# A space starts the next quantity of a list only before a number: "26 kHz 27 kHz".
_BETWEEN_QUANTITIES = re.compile(r"[,;]|(?<=[^\s:])\s+(?=[-+−]?\.?\d)")


class AnalysisOnly:
    """Put this in an option's `Annotated` if the takes stay valid whatever its value.

    `micbench analyze RUN --out DIR` then accepts the option, and tries another value with no new takes.
    """


ANALYSIS_ONLY = AnalysisOnly()
"""Put it in the `Annotated` of an option that only `analyze` reads, so that it can change after the run."""


@dataclass(frozen=True)
class Option:
    """One parameter of `measure`. A plain string in its `Annotated` is its help."""

    name: str
    annotation: Any
    default: Any

    @classmethod
    def of(cls, parameter: inspect.Parameter, names: dict[str, Any]) -> Self:
        """Without an annotation, the default's type is the option's. `names` are its module's."""
        try:
            holder = SimpleNamespace(__annotations__={"option": parameter.annotation})
            annotation = get_type_hints(holder, names, include_extras=True)["option"]
        except NameError as error:
            raise InputError(f"the type of the option {parameter.name} cannot be read: {error}") from None
        default = parameter.default
        if annotation is parameter.empty:
            annotation = type(default) if isinstance(default, bool | float | str | Path) else Any
            annotation = int | float if type(default) is int else annotation
        return cls(parameter.name, annotation, default)

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def help(self) -> str:
        return next((mark for mark in reversed(self._marks) if isinstance(mark, str)), "")

    @property
    def unit(self) -> Unit | None:
        return next((mark for mark in self._marks if isinstance(mark, Unit)), None)

    @property
    def is_analysis_only(self) -> bool:
        return any(mark is ANALYSIS_ONLY for mark in self._marks)

    @property
    def choices(self) -> list[Any]:
        literals = [
            choice for kind in self._kinds if get_origin(kind) is Literal for choice in get_args(kind)
        ]
        enums = [kind for kind in self._kinds if isinstance(kind, type) and issubclass(kind, Enum)]
        return literals + [member.value for kind in enums for member in kind]

    @property
    def is_list(self) -> bool:
        return any(get_origin(kind) in (list, tuple) for kind in self._kinds)

    def holds(self, *kinds: type) -> bool:
        """Whether its value, or each of its list's, can be of one of these types."""
        return any(kind in kinds for kind in self._kinds)

    def parse(self, value: Any) -> Any:
        """The value as `measure` takes it, from a typed value or from text."""
        try:
            if isinstance(value, str) and self.is_list:
                value = self._items(value)
            parsed = self._adapter.validate_python(value)
        except ValidationError as error:
            raise InputError(f"{self.flag}: {cause(error.errors()[0])}") from None
        except InputError as error:
            raise InputError(f"{self.flag}: {error}") from None
        # A resume may start in another folder.
        if isinstance(parsed, tuple):
            return tuple(item.resolve() if isinstance(item, Path) else item for item in parsed)
        return parsed.resolve() if isinstance(parsed, Path) else parsed

    def stored(self, value: Any) -> Any:
        """The value as JSON."""
        return self._adapter.dump_python(value, mode="json")

    @cached_property
    def _kinds(self) -> list[Any]:
        return list(_nested(self.annotation))

    @property
    def _marks(self) -> list[Any]:
        """From the innermost `Annotated` outwards."""
        annotated = [kind for kind in reversed(self._kinds) if get_origin(kind) is Annotated]
        return [mark for kind in annotated for mark in kind.__metadata__]

    @cached_property
    def _adapter(self) -> TypeAdapter:
        try:
            return TypeAdapter(self.annotation, config={"allow_inf_nan": False})
        except PydanticUserError:
            raise InputError("its type cannot be typed on a command line") from None

    def _items(self, text: str) -> list[Any]:
        are_numbers = self.holds(int, float) and not self.holds(str)
        items = [
            item.strip() for item in (_BETWEEN_QUANTITIES.split(text) if are_numbers else text.split(","))
        ]
        if not (items := list(filter(None, items))):
            raise InputError("the list is empty")
        return [
            value
            for item in items
            for value in (self._range(item) if are_numbers and ":" in item else [item])
        ]

    def _range(self, text: str) -> list[float]:
        """START:STOP:STEP, with both ends, even where the last step is then shorter."""
        if text.count(":") != 2:
            raise InputError(f"{text!r} is not START:STOP:STEP")
        kind = self.unit.kind if self.unit else "number"
        start, stop, step = (parse_quantity(part, kind) for part in text.split(":"))
        if step == 0:
            raise InputError(f"the step of {text!r} is zero")
        if not (steps := abs((stop - start) / step) - 1e-9) <= MAX_RANGE_VALUES - 1:
            raise InputError(f"{text!r} gives over {MAX_RANGE_VALUES} values: does the step lack its unit?")
        step = math.copysign(step, stop - start)
        return [*(round(start + index * step, 9) for index in range(math.ceil(steps))), stop]


def _nested(annotation: Any) -> Iterator[Any]:
    """The annotation, and every type within it."""
    while isinstance(annotation, TypeAliasType):
        annotation = annotation.__value__
    yield annotation
    if get_origin(annotation) is not Literal:
        for inner in get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]:
            yield from _nested(inner)
