"""Finding an experiment, by name or by path."""

import inspect
import sys
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from micbench.errors import InputError
from micbench.rig.config.spelling import did_you_mean
from micbench.runner.options import REQUIRED, Option

if TYPE_CHECKING:
    from micbench.rig.rig import Rig

ENTRY_POINTS = "micbench.experiments"
BUILT_IN_PACKAGE = "micbench_experiments"


@dataclass(frozen=True)
class Experiment:
    """A module with `measure(rig, **options)` and, usually, `analyze(run, report)`.

    One that needs no bench has `compute(report, **options)` instead.
    """

    name: str  # What finds it again: its entry point, or a script's absolute path.
    module: ModuleType
    source: bytes | None = None  # A script's code, as it was loaded.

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
        # The first parameter is no option, so its type may be one that is imported only for type checkers.
        signature = inspect.signature(self.measure, annotation_format=Format.FORWARDREF)
        parameters = list(signature.parameters.values())[1:]
        names = getattr(inspect.unwrap(self.measure), "__globals__", vars(self.module))
        return {parameter.name: Option.of(parameter, names) for parameter in parameters}

    def parse(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every option's value: as given, typed or not, or else its default."""
        for name in given.keys() - self.options.keys():
            raise InputError(f"{self.name} has no option {name}{did_you_mean(name, self.options)}")
        values = {name: given.get(name, option.default) for name, option in self.options.items()}
        for name, value in values.items():
            if value is REQUIRED:
                raise InputError(f"{self.name} needs {self.options[name].flag}")
        return {name: self.options[name].parse(value) for name, value in values.items()}

    def stored(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The options' values as JSON."""
        return {name: self.options[name].stored(value) for name, value in values.items()}

    def with_defaults(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """A run's stored options, and the default of each that the experiment has gained since."""
        return dict(stored) | {
            name: option.stored(option.parse(option.default))
            for name, option in self.options.items()
            if name not in stored and option.default is not REQUIRED
        }

    def parse_stored(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """As `parse`, leaving out the options that the experiment has lost since."""
        return self.parse({name: value for name, value in stored.items() if name in self.options})

    def measure_batches(self, rig: Rig, values: Mapping[str, Any]) -> None:
        """Call `measure` for each batch of phones. Most benches have only one.

        An option `phone` that names a phone confines the run to that phone's batch.
        """
        named = [phone.name for phone in rig.run.phones if phone.name == values.get("phone")]
        for phones in rig.batches():
            if set(named) <= set(phones):
                self.measure(rig, **values)
                if not rig.run.takes:  # It uses no phones.
                    break


def experiment_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINTS).names)


def is_built_in(name: str) -> bool:
    registered = entry_points(group=ENTRY_POINTS, name=name)
    return any(point.module.partition(".")[0] == BUILT_IN_PACKAGE for point in registered)


def find_experiment(name: str | Path | Experiment) -> Experiment:
    """The installed experiment of that name, or else the script at that path."""
    if isinstance(name, Experiment):
        return name
    for registered in entry_points(group=ENTRY_POINTS, name=str(name)):
        return Experiment(str(name), registered.load())
    path = Path(name).resolve()
    if not path.is_file() or path.suffix.lower() not in (".py", ".pyw"):
        hint = did_you_mean(str(name), experiment_names()) or "; see `micbench list`"
        raise InputError(f"{name} is neither an experiment nor a Python file{hint}")
    return load_script(path, home=path)


def load_script(path: Path, home: Path) -> Experiment:
    """Run the code in `path` as if it lay at `home`, beside the modules and files that it uses."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    module = ModuleType(f"_micbench_script_{home.stem}")
    module.__file__, sys.modules[module.__name__] = str(home), module
    if str(home.parent) not in sys.path:
        sys.path.append(str(home.parent))
    exec(compile(source, path, "exec"), vars(module))
    if not callable(getattr(module, "measure", getattr(module, "compute", None))):
        raise InputError(f"{path} has no function measure(rig, ...) or compute(report, ...)")
    return Experiment(str(home), module, source)
