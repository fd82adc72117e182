"""Running and resuming an experiment."""

import contextlib
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from micbench.errors import InputError, quoted
from micbench.report.report import Report
from micbench.rig.events import Subscriber, notify
from micbench.runner.analysing import ExperimentSource, analyze_run, open_run
from micbench.runner.benches import BY_HAND, BenchSource, Simulator, new_run_folder, open_bench
from micbench.runner.experiments import Experiment, find_experiment
from micbench.runner.live_report import LiveReport
from micbench.runner.scripts import SCRIPT_COPY, keep_script, original_script
from micbench.runs.records import Conditions, Header
from micbench.runs.run import JOURNAL, SCORES, Run, now


def run_experiment(
    name: ExperimentSource,
    bench: BenchSource = "sim",
    out: Path | str | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    only: Iterable[str] = (),
    label: str = "",
    note: str = "",
    show_progress: bool = True,
    on_event: Subscriber | None = None,
) -> Report:
    """Measure, write the tables and the report, and return the report.

    If the run stops early, this writes partial tables and raises.

    Args:
        name: An experiment's name, or a script's path.
        options: The experiment's options by name, as values or as text such as "27.2kHz".

    The other arguments are those of `open_bench`.
    """
    experiment = find_experiment(name)
    values = experiment.parse(options or {})
    if not experiment.needs_bench:
        return _compute(experiment, values, Path(out) if out else None, seed or 0, label, note)
    details = {"only": only, "label": label, "note": note, "on_event": on_event}
    return analyze_run(measure(experiment, values, bench, out, seed, show_progress, **details), experiment)


def resume_run(
    folder: Path | str,
    bench: BenchSource | None = None,
    *,
    script: Path | str | None = None,
    show_progress: bool = True,
    on_event: Subscriber | None = None,
) -> Report:
    """Finish an interrupted run, and return its report. Only the missing takes are taken.

    Args:
        folder: The run's folder.
        bench: The bench, if its file has moved or it is a `SimBench` of your own.
        script: The run's script, if it has moved.
        show_progress: Show the takes on the terminal.
        on_event: A function to call with each of the bench's events.
    """
    run = Run(folder)
    if not run.is_partial:
        return analyze_run(run, script)
    # The script may have been mended since it stopped the run. It must still ask for the stored takes.
    run, experiment = open_run(run, script or original_script(run))
    if experiment.name == BY_HAND:
        raise InputError(
            f"{folder} was made by hand, with no script to run again. `micbench analyze` opens it"
        )
    header = run.header
    bench = bench or (Simulator(**header.simulator) if header.simulator else header.bench_path)
    if not bench:
        raise InputError(f"{folder} was not made from a bench file, so it cannot be resumed")
    values = experiment.parse_stored(header.options)
    measure(experiment, values, bench, run, header.seed, show_progress, on_event=on_event)
    keep_script(run, experiment)
    return analyze_run(run, experiment)


def measure(
    experiment: Experiment,
    values: Mapping[str, Any],
    bench: BenchSource,
    out: Path | str | Run | None,
    seed: int | None,
    show_progress: bool,
    **details: Any,
) -> Run:
    """Make an experiment's takes. `details` go to `open_bench`."""
    run = None
    try:
        with open_bench(
            bench,
            out,
            experiment=experiment.name,
            options=experiment.stored(values),
            seed=seed,
            show_progress=show_progress,
            **details,
        ) as rig:
            run = rig.run
            if show_progress:
                rig.events.subscribe(LiveReport(experiment.name))
            if not (run.folder / SCRIPT_COPY).exists():
                keep_script(run, experiment)
            experiment.measure_batches(rig, values)
    except BaseException as error:
        if run and run is not out and isinstance(error, InputError):
            _discard_if_empty(run)
        if run and (run.folder / JOURNAL).exists():
            _report_partial(run, experiment)
        raise
    return run


def _compute(
    experiment: Experiment, values: Mapping[str, Any], out: Path | None, seed: int, label: str, note: str
) -> Report:
    """A run with no takes, which holds only the options and the seed."""
    stored = experiment.stored(values)
    header = Header(
        experiment.name, stored, seed, "computed", Conditions(), (), finished=now(), label=label, note=note
    )
    run = Run.create(out or new_run_folder(Path(experiment.name).stem), header)
    keep_script(run, experiment)
    try:
        return analyze_run(run, experiment)
    except InputError:
        _discard_if_empty(run)
        raise


def _discard_if_empty(run: Run) -> None:
    """A run that was refused before it began leaves nothing, so the same --out can be used again."""
    with contextlib.suppress(Exception):
        if not run.entries and not (run.folder / SCORES).exists():
            shutil.rmtree(run.folder)


def _report_partial(run: Run, experiment: Experiment) -> None:
    with contextlib.suppress(Exception):  # The disk may be full, and that must not hide the first failure.
        analyze_run(run, experiment)
    if run.is_partial:
        notify(f"The run is partial. To finish it: micbench resume {quoted(run.folder)}")
