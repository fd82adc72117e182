"""Turning a stored run into its tables and report."""

import traceback
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from micbench.analysis.levels import levels
from micbench.errors import DamagedFileError, InputError
from micbench.report.report import Report
from micbench.runner.benches import BY_HAND
from micbench.runner.experiments import Experiment, experiment_names, find_experiment
from micbench.runner.scripts import SCRIPT_COPY, remember, stored_script
from micbench.runs.run import JOURNAL, Run

# What an analysis raises when it counts on takes that an interrupted run never made.
_MISSING_DATA_ERRORS = (LookupError, ValueError, StopIteration, ArithmeticError, AttributeError, TypeError)

ExperimentSource = Experiment | Path | str


def open_run(run: Run | Path | str, script: ExperimentSource | None = None) -> tuple[Run, Experiment]:
    """A run and its experiment, with defaults filled in for the options that an older run lacks."""
    run = run if isinstance(run, Run) else Run(run)
    name = run.header.experiment
    if script:
        experiment = find_experiment(script)
        if experiment.source and Path(experiment.name) == (run.folder / SCRIPT_COPY).resolve():
            remember(run, experiment.source)
    elif name in experiment_names():
        experiment = find_experiment(name)
    elif name.endswith((".py", ".pyw")) or (run.folder / SCRIPT_COPY).exists():
        experiment = stored_script(run)
    elif name == BY_HAND:
        experiment = Experiment(name, ModuleType(name, "Takes made by hand, with open_bench."))
        vars(experiment.module).update(measure=lambda rig: None, analyze=_analyze_by_hand)
    else:
        raise InputError(f"the run's experiment, {name}, is not installed. Install it, or give --script FILE")
    run.header = replace(run.header, options=experiment.with_defaults(run.header.options))
    return run, experiment


def analyze_run(
    run: Run | Path | str,
    experiment: ExperimentSource | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    out: Path | str | None = None,
) -> Report:
    """Rebuild a run's tables and report from its stored takes, and return the report.

    Args:
        run: The run, or its folder.
        experiment: A script to analyse it with, in place of the run's own.
        options: Other values for options that only the analysis reads. They need `out`.
        out: A folder to write into, so that the run's own tables stay as they are.
    """
    run, experiment = open_run(run, experiment)
    if out and (Path(out) / JOURNAL).exists():
        raise InputError(f"{out} holds a run, whose tables would be replaced. Choose another --out")
    changes = _changed_options(experiment, options or {})
    if changes:
        if not out:
            raise InputError("other options need --out DIR, so that the run's own tables stay as they are")
        stored_options, run = run.header.options, Run(run.folder)
        run.header = replace(run.header, options=stored_options | changes)
    run.check_audio(read=False)
    try:
        return _write_report(run, experiment, out, changes)
    except DamagedFileError:
        run.check_audio()
        return _write_report(run, experiment, out, changes)


def _changed_options(experiment: Experiment, options: Mapping[str, Any]) -> dict[str, Any]:
    allowed = {name: option for name, option in experiment.options.items() if option.is_analysis_only}
    for name in options.keys() - allowed.keys():
        flags = ", ".join(option.flag for option in allowed.values()) or "none"
        raise InputError(f"{name} cannot be changed after the run. The options that can: {flags}")
    return experiment.stored({name: allowed[name].parse(value) for name, value in options.items()})


def _write_report(
    run: Run, experiment: Experiment, out: Path | str | None, changes: Mapping[str, Any]
) -> Report:
    report = Report(run, experiment.description, out)
    for damage in run.damage:
        report.fail(f"A recording is left out: {damage}.")
    if changes:
        typed = " ".join(f"{experiment.options[name].flag} {value}" for name, value in changes.items())
        report.note(f"Analysed from {run.folder} with {typed}.")
    try:
        if experiment.needs_bench:
            getattr(experiment.module, "analyze", lambda run, report: None)(run, report)
        else:
            experiment.measure(report, **experiment.parse_stored(run.header.options))
    except Exception as error:
        if not run.is_partial or isinstance(error, DamagedFileError):
            raise
        lacks_takes = isinstance(error, _MISSING_DATA_ERRORS)
        report.fail(
            f"The analysis stopped{_where(error, experiment)} with {type(error).__name__}: {error}."
            + (" It may need takes that this partial run lacks." if lacks_takes else "")
        )
        if not lacks_takes:
            report.write()
            raise
    report.write()
    return report


def _where(error: Exception, experiment: Experiment) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_globals is vars(experiment.module)]
    return f" at line {lines[-1]} of {Path(experiment.name).name}" if lines else ""


def _analyze_by_hand(run: Run, report: Report) -> None:
    """A run from a notebook has no script to ask, so it gets its levels."""
    rows = levels(*run.takes)
    report.data("levels", rows)
    if rows.level_db.notna().any():
        report.per_phone("highest_level", rows.groupby("phone").level_db.max())
        report.plot("level", rows, x="carrier_hz", y="level_db", by="phone")
