"""Running, resuming and analysing an experiment."""

import contextlib
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from micbench.errors import InputError
from micbench.report.report import Report
from micbench.runner.benches import BenchSource, Simulator, new_run_folder, open_bench
from micbench.runner.experiments import Experiment, find_experiment
from micbench.runs.records import Conditions, Header
from micbench.runs.run import SCORES, Run, now

SCRIPT_COPY = "experiment.py"


def run_experiment(
    name: str | Path | Experiment,
    bench: BenchSource = "sim",
    out: Path | str | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    show_progress: bool = True,
) -> Report:
    """Measure, then write the tables and the report. If it stops early, it writes partial ones and raises."""
    experiment = find_experiment(name)
    values = experiment.parse(options or {})
    if not experiment.needs_bench:
        return _compute(experiment, values, Path(out) if out else None, seed or 0)
    return analyze_run(
        measure(experiment, values, bench, Path(out) if out else None, seed, show_progress), experiment
    )


def resume_run(folder: Path | str, bench: BenchSource | None = None, *, show_progress: bool = True) -> Report:
    """Run the experiment again with its stored takes handed back, so that only the missing ones are taken."""
    run = Run(folder)
    experiment = _experiment_of(run)
    if run.is_partial:
        header = run.header
        bench = bench or (Simulator(**header.simulator) if header.simulator else header.bench_path)
        if not bench:
            raise InputError(f"{folder} was not made from a bench file, so it cannot be resumed")
        run = measure(experiment, experiment.parse(header.options), bench, run, header.seed, show_progress)
    return analyze_run(run, experiment)


def analyze_run(run: Run | Path | str, experiment: Experiment | None = None) -> Report:
    """Rebuild a run's tables and report from its stored takes."""
    run = run if isinstance(run, Run) else Run(run)
    experiment = experiment or _experiment_of(run)
    report = Report(run, experiment.description)
    try:
        if experiment.needs_bench:
            getattr(experiment.module, "analyze", lambda run, report: None)(run, report)
        else:
            experiment.measure(report, **experiment.parse(run.header.options))
    except Exception as error:
        # A script's analysis may count on takes that an interrupted run never made.
        if not run.is_partial:
            raise
        report.note(
            f"The analysis needs more takes than this partial run has ({type(error).__name__}: {error})."
        )
    report.write()
    return report


def measure(
    experiment: Experiment,
    values: Mapping[str, Any],
    bench: BenchSource,
    out: Path | Run | None,
    seed: int | None,
    show_progress: bool,
) -> Run:
    run, stored = None, experiment.stored(values)
    try:
        with open_bench(
            bench, out, experiment=experiment.name, options=stored, seed=seed, show_progress=show_progress
        ) as rig:
            run = rig.run
            if Path(experiment.name).is_absolute() and not (run.folder / SCRIPT_COPY).exists():
                shutil.copyfile(experiment.name, run.folder / SCRIPT_COPY)
            experiment.measure(rig, **values)
    except BaseException:
        if run:
            _wrap_up(run, experiment, is_new=run is not out)
        raise
    return run


def _compute(experiment: Experiment, values: Mapping[str, Any], out: Path | None, seed: int) -> Report:
    """A run with no takes, which holds only the options and the seed."""
    header = Header(
        experiment.name, experiment.stored(values), seed, "computed", Conditions(), (), finished=now()
    )
    run = Run.create(out or new_run_folder(Path(experiment.name).stem), header)
    try:
        return analyze_run(run, experiment)
    except InputError:
        if not (run.folder / SCORES).exists():
            shutil.rmtree(run.folder)  # It holds nothing yet, and the same --out can be used again.
        raise


def _wrap_up(run: Run, experiment: Experiment, is_new: bool) -> None:
    """After a failure, which nothing here may hide: the disk may be full, and the terminal gone."""
    with contextlib.suppress(Exception):
        if is_new and not run.entries and isinstance(sys.exception(), InputError):
            for path in run.folder.iterdir():  # Refused before it began, so the same --out can be used again.
                if path.is_file():
                    path.unlink()
            run.folder.rmdir()
            return
        analyze_run(run, experiment)
    with contextlib.suppress(OSError):
        print(f"The run is partial. To finish it: micbench resume {run.folder}", file=sys.stderr)


def _experiment_of(run: Run) -> Experiment:
    """A run that has moved to another computer has only its own copy of the script."""
    script = Path(run.header.experiment)
    copy = run.folder / SCRIPT_COPY
    return find_experiment(copy if copy.exists() and not script.exists() else run.header.experiment)
