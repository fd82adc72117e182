"""Opening a bench, real or simulated, as a Rig that adds to a run."""

import contextlib
import os
import secrets
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from micbench.errors import InputError
from micbench.rig.config.bench_file import MAX_PHONES, Bench
from micbench.rig.config.bench_reader import parse_bench, read_bench
from micbench.rig.config.emitter_curve import EmitterCurve, read_emitter_curve
from micbench.rig.drivers.hardware import Hardware, open_hardware
from micbench.rig.events import Finished, Started, Subscriber, event_stream, notify
from micbench.rig.identity import check_same_settings, conditions_of, file_digests, identify, phones_of
from micbench.rig.progress import Progress
from micbench.rig.replay import Replay
from micbench.rig.rig import Rig
from micbench.rig.safety.exposure import Exposure
from micbench.rig.safety.guard import guarded, signals_as_exceptions
from micbench.runner.experiments import is_built_in
from micbench.runs.files import file_stem
from micbench.runs.records import Header
from micbench.runs.run import Run, check_unused

if TYPE_CHECKING:
    from micbench.sim.bench import SimBench
    from micbench.sim.clock import RealClock

MAX_SEED = 2**32 - 1
BY_HAND = "script"  # What a run that was made in a notebook records as its experiment.


@dataclass(frozen=True)
class Simulator:
    """The simulated bench.

    Args:
        phones: How many random phones it has. By default it has the eight built-in ones.
        seed: For the phones and the room.
        room: "lab", "office" (echoes, noise and slow instruments) or "free" (no echoes).
        generator: "keysight", "siglent" or "rigol".
    """

    phones: int | None = None
    seed: int = 0
    room: str = "lab"
    generator: str = "keysight"

    def build(self, clock: RealClock | None = None) -> SimBench:
        """A new `SimBench` of this kind, which the caller must close."""
        from micbench.sim.bench import SimBench
        from micbench.sim.phones import built_in_phones, random_phones

        if self.phones is not None and not 1 <= self.phones <= MAX_PHONES:
            raise InputError(f"a bench takes 1 to {MAX_PHONES} phones, not {self.phones}")
        phones = built_in_phones() if self.phones is None else random_phones(self.phones, self.seed)
        return SimBench(phones, room=self.room, seed=self.seed, clock=clock, generator=self.generator)


@dataclass(frozen=True)
class Embedded:
    """A simulated bench that the caller has built in this process, with any changes to its bench file."""

    sim: SimBench
    settings: dict[str, Any] | None = None


type BenchSource = Path | str | Simulator | Embedded | SimBench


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
    sim: SimBench | None
    recipe: Simulator | None


@contextlib.contextmanager
def set_up(source: BenchSource, seed: int = 0) -> Iterator[Setup]:
    """Read and check the bench's files. Within this block, signals are exceptions."""
    source = Simulator(seed=seed) if source == "sim" else source
    recipe = source if isinstance(source, Simulator) else None
    with signals_as_exceptions(), contextlib.ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            sim, path, bench = None, Path(source).resolve(), read_bench(Path(source))
        else:
            source = stack.enter_context(source.build()) if isinstance(source, Simulator) else source
            sim, settings = (source.sim, source.settings) if isinstance(source, Embedded) else (source, None)
            path, bench = None, parse_bench(settings or sim.bench_file())
        curve = read_emitter_curve(bench.emitter.response)
        yield Setup(bench, curve, Exposure(bench, curve), path, sim, recipe)


@contextlib.contextmanager
def open_parts(setup: Setup, purpose: str, phones: Collection[str] = ()) -> Iterator[Hardware]:
    """Take the bench for `purpose`, start its watchdog, and open its instruments and those phones."""
    bench, sim = setup.bench, setup.sim
    bench = bench.model_copy(update={"phones": [phone for phone in bench.phones if phone.name in phones]})
    # A simulator in this process dies with it, and is shared with nobody.
    with (
        contextlib.nullcontext() if sim else guarded(bench, purpose) as watchdog,
        open_hardware(bench, watchdog, sim.clock if sim else None) as hardware,
    ):
        yield hardware


@contextlib.contextmanager
def open_bench(
    source: BenchSource,
    out: Path | str | Run | None = None,
    *,
    experiment: str = BY_HAND,
    options: dict[str, Any] | None = None,
    seed: int | None = None,
    only: Iterable[str] = (),
    label: str = "",
    note: str = "",
    show_progress: bool = True,
    on_event: Subscriber | None = None,
) -> Iterator[Rig]:
    """Open a bench as a `Rig` that adds to a run. The run is finished when the block ends without an error.

    Args:
        source: A bench file, "sim", a `Simulator`, or a `SimBench` of your own.
        out: A new folder for the run, or a `Run` to go on with. By default, a new folder under results/.
        experiment: The name to record as the run's experiment.
        options: JSON values to record as its options.
        seed: For everything random in the run. By default a real bench draws one.
        only: The names of the phones to measure. By default, all.
        label: A short name for the run, which reports and comparisons show.
        note: Any text to keep with the run.
        show_progress: Show the takes on the terminal. Notices and prompts are always shown.
        on_event: A function to call with each of the bench's events.
    """
    if seed is not None and not 0 <= seed <= MAX_SEED:
        raise InputError(f"the seed must be between 0 and {MAX_SEED}")
    if out and not isinstance(out, Run):
        check_unused(Path(out))
    with event_stream() as events, set_up(source, seed or 0) as setup, contextlib.ExitStack() as stack:
        sim, only = setup.sim, (only,) if isinstance(only, str) else tuple(only)
        clock = sim.clock if sim else time
        events.subscribe(Progress(show_progress))
        if on_event:
            events.subscribe(on_event)
        header = replace(_header(setup, experiment, options or {}, seed, only), label=label, note=note)
        if isinstance(out, Run):
            check_same_settings(out.header, header)
            stack.enter_context(out.exclusively())
            out.check_audio()
            header = out.header
        if not sim and show_progress and setup.bench.safety.room == "empty":
            notify("The bench file says that the room is empty, so answer every prompt from outside it.")

        opened_s = clock.monotonic()
        phones = [phone.name for phone in header.phones]
        hardware = stack.enter_context(open_parts(setup, Path(experiment).name, phones))
        header = identify(header, hardware)
        if isinstance(out, Run):
            run = out
            run.amend(header)
        else:
            run = Run.create(Path(out or new_run_folder(Path(experiment).stem)), header)
            stack.enter_context(run.exclusively())
            if setup.path:
                shutil.copyfile(setup.path, run.folder / "bench.toml")
        if sim:
            sim.write_truth(run.folder / "truth.csv")

        # A newer method, or a recording that was lost, can rightly lead to other takes than the stored ones.
        may_differ = bool(run.damage) or (run.is_from_another_release and is_built_in(header.experiment))
        rig = Rig(
            setup.bench,
            hardware,
            setup.exposure,
            run,
            events,
            replay=Replay(run, may_differ),
            opened_s=opened_s,
            before_sound=sim.reseed if sim else lambda number: None,
        )
        events.publish(Started(run))
        stack.callback(events.publish, Finished(run))
        yield rig
        rig._finish()


def _header(
    setup: Setup, experiment: str, options: dict[str, Any], seed: int | None, only: tuple[str, ...]
) -> Header:
    settings = setup.bench.model_dump(mode="json")
    return Header(
        experiment=experiment,
        options=options,
        seed=seed if seed is not None else setup.sim.seed if setup.sim else secrets.randbelow(MAX_SEED),
        origin="measured",
        conditions=conditions_of(setup.bench, setup.curve, setup.exposure),
        phones=phones_of(setup.bench, only),
        only=only,
        bench=settings,
        bench_path=str(setup.path or ""),
        file_digests=file_digests(settings),
        simulator=vars(setup.recipe) if setup.recipe else None,
    )
