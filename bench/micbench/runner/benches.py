"""Opening a bench, real or simulated, as a Rig that adds to a run."""

import contextlib
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from micbench.errors import InputError
from micbench.rig.config.bench_file import MAX_PHONES, Bench
from micbench.rig.config.bench_reader import parse_bench, read_bench
from micbench.rig.config.emitter_curve import EmitterCurve, read_emitter_curve
from micbench.rig.drivers.hardware import open_hardware
from micbench.rig.identity import check_same_settings, conditions_of, identify, merge_identities
from micbench.rig.rig import Rig
from micbench.rig.safety.exposure import Exposure
from micbench.rig.safety.guard import guarded, signals_as_exceptions
from micbench.runs.files import file_stem
from micbench.runs.records import Header
from micbench.runs.run import Run, check_unused, now

if TYPE_CHECKING:
    from micbench.sim.bench import SimBench
    from micbench.sim.clock import RealClock

MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Simulator:
    """The simulated bench: the eight built-in phones, or that many random ones."""

    phones: int | None = None
    seed: int = 0
    room: str = "lab"
    generator: str = "keysight"

    def build(self, clock: "RealClock | None" = None) -> "SimBench":
        from micbench.sim.bench import SimBench
        from micbench.sim.phones import built_in_phones, random_phones

        if self.phones is not None and not 1 <= self.phones <= MAX_PHONES:
            raise InputError(f"a bench takes 1 to {MAX_PHONES} phones, not {self.phones}")
        phones = built_in_phones() if self.phones is None else random_phones(self.phones, self.seed)
        return SimBench(phones, room=self.room, seed=self.seed, clock=clock, generator=self.generator)


@dataclass(frozen=True)
class Embedded:
    """A simulated bench that the caller has built in this process, with any changes to its bench file."""

    sim: "SimBench"
    settings: dict[str, Any] | None = None


BenchSource = Path | str | Simulator | Embedded


def new_run_folder(name: str) -> Path:
    stem = f"{datetime.now():%Y-%m-%d-%H%M%S}-{file_stem(name)}"
    candidates = (Path("results") / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(folder for folder in candidates if not folder.exists())


@dataclass(frozen=True)
class Setup:
    """A bench whose files have all been read and checked. No hardware has been touched yet."""

    bench: Bench
    curve: EmitterCurve
    exposure: Exposure
    path: Path | None
    sim: "SimBench | None"
    recipe: Simulator | None


@contextlib.contextmanager
def set_up(source: BenchSource, seed: int = 0) -> Iterator[Setup]:
    """Within this block, signals are exceptions."""
    source = Simulator(seed=seed) if source == "sim" else source
    recipe = source if isinstance(source, Simulator) else None
    with signals_as_exceptions(), contextlib.ExitStack() as stack:
        if isinstance(source, Simulator):
            source = Embedded(stack.enter_context(source.build()))
        if isinstance(source, Embedded):
            sim, path, bench = source.sim, None, parse_bench(source.settings or source.sim.bench_file())
        else:
            sim, path, bench = None, Path(source).resolve(), read_bench(Path(source))
        curve = read_emitter_curve(bench.emitter.response)
        yield Setup(bench, curve, Exposure(bench, curve), path, sim, recipe)


@contextlib.contextmanager
def open_bench(
    source: BenchSource,
    out: Path | Run | None = None,
    *,
    experiment: str = "script",
    options: dict[str, Any] | None = None,
    seed: int | None = None,
    show_progress: bool = True,
) -> Iterator[Rig]:
    """`source` is a bench file or "sim". `out` is a new run's folder, or a Run to go on with.

    The run counts as finished when the block ends without an exception.
    """
    if seed is not None and not 0 <= seed <= MAX_SEED:
        raise InputError(f"the seed must be between 0 and {MAX_SEED}")
    if isinstance(out, Path):
        check_unused(out)
    with contextlib.ExitStack() as stack:
        setup = stack.enter_context(set_up(source, seed or 0))
        bench, sim, path, exposure = setup.bench, setup.sim, setup.path, setup.exposure
        header = Header(
            experiment=experiment,
            options=options or {},
            seed=seed if seed is not None else sim.seed if sim else secrets.randbelow(MAX_SEED),
            origin="measured",
            conditions=conditions_of(bench, setup.curve, exposure),
            phones=(),
            bench=bench.model_dump(mode="json"),
            bench_path=str(path or ""),
            simulator=vars(setup.recipe) if setup.recipe else None,
        )
        if isinstance(out, Run):
            check_same_settings(out.header, header)
            stack.enter_context(out.exclusively())

        # An embedded simulator dies with this process, and is shared with nobody.
        watchdog = None if sim else stack.enter_context(guarded(bench, Path(experiment).name))
        if not sim and show_progress and bench.safety.room == "empty":
            print(
                "The bench file says that the room is empty, so answer every prompt from outside it.",
                file=sys.stderr,
            )
        opened_s = (sim.clock if sim else time).monotonic()
        hardware = stack.enter_context(open_hardware(bench, watchdog, sim.clock if sim else None))
        header = identify(header, bench, hardware)
        if isinstance(out, Run):
            run = out
            run.amend(merge_identities(run.header, header))
        else:
            run = Run.create(out or new_run_folder(Path(experiment).stem), header)
            stack.enter_context(run.exclusively())
            if path:
                shutil.copyfile(path, run.folder / "bench.toml")
        if sim:
            sim.write_truth(run.folder / "truth.csv")
        before_sound = sim.reseed if sim else lambda number: None
        rig = Rig(
            bench,
            hardware,
            exposure,
            run,
            opened_s=opened_s,
            before_sound=before_sound,
            show_progress=show_progress,
        )
        yield rig
        run.amend(replace(run.header, finished=now()))
        rig.put_back()
