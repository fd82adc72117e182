"""Finding an experiment, by name or by path, and reading its options from its signature."""

import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, get_args, get_origin

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from micbench.errors import InputError
from micbench.rig.config.bench_reader import cause, did_you_mean

ENTRY_POINTS = "micbench.experiments"


@dataclass(frozen=True)
class Option:
    name: str
    annotation: Any
    default: Any  # inspect.Parameter.empty when it must be given.

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @cached_property
    def _adapter(self) -> TypeAdapter:
        try:
            return TypeAdapter(self.annotation, config={"allow_inf_nan": False})
        except PydanticUserError:
            raise InputError(
                f"the option {self.name} has a type that cannot be typed on a command line"
            ) from None

    def parse(self, value: Any) -> Any:
        kinds = (self.annotation, *get_args(self.annotation))
        if isinstance(value, str) and any(get_origin(kind) in (list, tuple) for kind in kinds):
            value = [item.strip() for item in value.split(",")]
        try:
            parsed = self._adapter.validate_python(value)
        except ValidationError as error:
            raise InputError(f"{self.flag}: {cause(error.errors()[0])}") from None
        # A resume may start in another folder.
        if isinstance(parsed, tuple):
            return tuple(each.resolve() if isinstance(each, Path) else each for each in parsed)
        return parsed.resolve() if isinstance(parsed, Path) else parsed

    def stored(self, value: Any) -> Any:
        return self._adapter.dump_python(value, mode="json")


@dataclass(frozen=True)
class Experiment:
    """A module with `measure(rig, **options)` and, usually, `analyze(run, report)`.

    One that needs no bench has `compute(report, **options)` instead.
    """

    name: str  # What finds it again: its entry point, or its absolute path.
    module: ModuleType

    @property
    def description(self) -> str:
        return inspect.getdoc(self.module) or ""

    @property
    def needs_bench(self) -> bool:
        return hasattr(self.module, "measure")

    @property
    def measure(self) -> Callable[..., None]:
        return self.module.measure if self.needs_bench else self.module.compute

    @cached_property
    def options(self) -> dict[str, Option]:
        options = {}
        for each in list(inspect.signature(self.measure, eval_str=True).parameters.values())[1:]:
            inferred: Any = type(each.default) if isinstance(each.default, bool | float | str | Path) else Any
            if type(each.default) is int:
                inferred = int | float
            annotation = inferred if each.annotation is each.empty else each.annotation
            options[each.name] = Option(each.name, annotation, each.default)
        return options

    def parse(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every option's value: as given, typed or not, or else its default."""
        for name in given.keys() - self.options.keys():
            raise InputError(f"{self.name} has no option {name}{did_you_mean(name, self.options)}")
        values = {name: given.get(name, option.default) for name, option in self.options.items()}
        for name, value in values.items():
            if value is inspect.Parameter.empty:
                raise InputError(f"{self.name} needs {self.options[name].flag}")
        return {name: self.options[name].parse(value) for name, value in values.items()}

    def stored(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.options[name].stored(value) for name, value in values.items()}


def experiment_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINTS).names)


def find_experiment(name: str | Path | Experiment) -> Experiment:
    if isinstance(name, Experiment):
        return name
    name = str(name)
    for registered in entry_points(group=ENTRY_POINTS, name=name):
        return Experiment(name, registered.load())
    path = Path(name).resolve()
    specification = importlib.util.spec_from_file_location(f"_micbench_script_{path.stem}", path)
    if not path.is_file() or not specification or not specification.loader:
        hint = did_you_mean(name, experiment_names()) or "; see `micbench list`"
        raise InputError(f"{name} is neither an experiment nor a Python file{hint}")
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # A script may import its neighbours.
    specification.loader.exec_module(module)
    if not callable(getattr(module, "measure", getattr(module, "compute", None))):
        raise InputError(f"{path} has no function measure(rig, ...) or compute(report, ...)")
    return Experiment(str(path), module)
