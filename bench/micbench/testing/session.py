"""One pytest session's use of the bench: one run, one shared sweep, and its verdicts."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from micbench.errors import InputError
from micbench.lab import Rig, Simulator, analyze_run, open_bench
from micbench.regression.baseline import Profile, with_immunity
from micbench.regression.baseline_files import Baselines
from micbench.regression.comparison import FAIL, Comparison, compare
from micbench.regression.comparison_report import overlays
from micbench.regression.profiles import profiles
from micbench.regression.suite_report import BASELINES_COPY
from micbench.rig.config.bench_reader import read_bench
from micbench.runner.benches import MAX_SEED, new_run_folder
from micbench.runner.experiments import find_experiment
from micbench.runs.run import check_unused


class Plan:
    """What was asked for. Making one finds bad input before any instrument is touched."""

    def __init__(
        self,
        bench: Path | None,
        *,
        baselines: Path | None,
        updates: bool,
        accepts: bool,
        out: Path | None,
        seed: int | None,
        options: Mapping[str, object],
    ) -> None:
        """A `bench` of None is the simulator."""
        if updates and not baselines:
            raise InputError("--update-baselines needs --baselines DIR")
        if accepts and not updates:
            raise InputError("--accept-changes needs --update-baselines")
        if seed is not None and not 0 <= seed <= MAX_SEED:
            raise InputError(f"--micbench-seed must be between 0 and {MAX_SEED}")
        if out:
            check_unused(out)
        self.bench, self.out, self.seed = bench, out, seed
        self.updates, self.accepts = updates, accepts
        self.experiment = find_experiment("regression")
        self.options = self.experiment.parse({"ask_position": updates, **options})
        self.baselines = Baselines(baselines) if baselines else None
        if bench:
            self.phones = [phone.name for phone in read_bench(bench).phones]
        else:
            from micbench.sim.phones import built_in_phones

            self.phones = [phone.name for phone in built_in_phones()]


@dataclass(frozen=True)
class Sweep:
    """The open bench, each phone's profile, and how that compares with its baseline."""

    rig: Rig
    profiles: dict[str, Profile]
    comparison: Comparison

    @property
    def folder(self) -> Path:
        return self.rig.run.folder

    def holds_back(self, phone: str) -> bool:
        """Whether writing this phone's baseline could lose a regression, of the phone or of the bench."""
        compared = self.comparison.phones[phone]
        return bool(self.comparison.bench_faults or (compared.then and compared.verdict == FAIL))

    def overlay(self, phone: str) -> Path | None:
        """Where the plot will be once the session ends."""
        name = overlays(self.comparison).get(phone)
        return self.folder / "plots" / f"{name}.png" if name else None


@contextlib.contextmanager
def swept_bench(plan: Plan) -> Iterator[Sweep]:
    """The sweep comes first, before a lab's own tests can move anything. The report is written last."""
    experiment, source = plan.experiment, plan.bench or Simulator(seed=plan.seed or 0)
    known = plan.baselines.profiles if plan.baselines else {}
    baselines = {
        name: known[name].as_accepted() if plan.updates else known[name]
        for name in plan.phones
        if name in known
    }
    out = plan.out or new_run_folder(experiment.name).resolve()
    stored = experiment.stored(plan.options)
    with open_bench(source, out, experiment=experiment.name, options=stored, seed=plan.seed) as rig:
        if plan.baselines and not plan.updates:
            _copy_baselines(baselines, out)
        experiment.measure_batches(rig, plan.options)
        measured = with_immunity(profiles(rig.run), rig.run.phones)
        sweep = Sweep(rig, measured, compare(baselines, measured))
        if plan.updates and not plan.accepts and any(map(sweep.holds_back, baselines)):
            _copy_baselines(baselines, out)
        yield sweep
    analyze_run(rig.run, experiment)


def _copy_baselines(baselines: Mapping[str, Profile], run_folder: Path) -> None:
    """A run that holds its baselines gets verdicts and overlay plots in its report."""
    copies = Baselines(run_folder / BASELINES_COPY)
    copies.folder.mkdir()
    for baseline in baselines.values():
        copies.write(baseline)
