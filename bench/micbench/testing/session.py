"""One pytest session's use of the bench: one run, one shared sweep, and its verdicts."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from micbench.errors import InputError
from micbench.lab import Rig, Simulator, analyze_run, open_bench
from micbench.regression.baseline import Profile
from micbench.regression.baseline_files import Baselines
from micbench.regression.comparison import Comparison, compare
from micbench.regression.comparison_report import overlays
from micbench.regression.profiles import profiles
from micbench.rig.config.bench_reader import read_bench
from micbench.runner.benches import MAX_SEED, new_run_folder
from micbench.runner.experiments import find_experiment
from micbench.runs.run import check_unused
from micbench_experiments.regression import BASELINES_COPY


class Plan:
    """What was asked for. Making one finds bad input before any instrument is touched."""

    def __init__(
        self,
        bench: Path | None,
        *,
        baselines: Path | None,
        updates: bool,
        out: Path | None,
        seed: int | None,
        options: Mapping[str, object],
    ) -> None:
        """A `bench` of None is the simulator."""
        if updates and not baselines:
            raise InputError("--update-baselines needs --baselines DIR")
        if seed is not None and not 0 <= seed <= MAX_SEED:
            raise InputError(f"--micbench-seed must be between 0 and {MAX_SEED}")
        if out:
            check_unused(out)
        self.bench, self.updates, self.out, self.seed = bench, updates, out, seed
        self.experiment = find_experiment("regression")
        self.options = self.experiment.parse(options)
        self.baselines = Baselines(baselines) if baselines else None
        if bench:
            self.phones = [phone.name for phone in read_bench(bench).phones]
        else:
            from micbench.sim.phones import built_in_phones

            self.phones = [phone.name for phone in built_in_phones()]


@dataclass(frozen=True)
class Sweep:
    rig: Rig
    profiles: dict[str, Profile]
    comparison: Comparison

    @property
    def folder(self) -> Path:
        return self.rig.run.folder

    def overlay(self, phone: str) -> Path | None:
        """Where the plot will be once the session ends."""
        name = overlays(self.comparison).get(phone)
        return self.folder / "plots" / f"{name}.png" if name else None


@contextlib.contextmanager
def swept_bench(plan: Plan) -> Iterator[Sweep]:
    """The sweep comes first, before a lab's own tests can move anything. The report is written last."""
    experiment, source = plan.experiment, plan.bench or Simulator(seed=plan.seed or 0)
    known = plan.baselines.profiles if plan.baselines and not plan.updates else {}
    baselines = {name: known[name] for name in plan.phones if name in known}
    out = plan.out or new_run_folder(experiment.name).resolve()
    stored = experiment.stored(plan.options)
    with open_bench(source, out, experiment=experiment.name, options=stored, seed=plan.seed) as rig:
        if plan.baselines and not plan.updates:
            copies = Baselines(out / BASELINES_COPY)
            copies.folder.mkdir()
            for baseline in baselines.values():
                copies.write(baseline)
        experiment.measure(rig, **plan.options)
        found = profiles(rig.run)
        yield Sweep(rig, found, compare(baselines, found))
    analyze_run(rig.run, experiment)
