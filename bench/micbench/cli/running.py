"""Commands that run experiments."""

import contextlib
import inspect
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from micbench.cli import by_job
from micbench.cli.experiment_options import ExperimentCommand, given
from micbench.cli.options import (
    PATH,
    SEED,
    bench_option,
    finish,
    out_option,
    phones_option,
    room_option,
    simulator_seed_option,
)

if TYPE_CHECKING:
    from micbench.runner.experiments import Experiment
    from micbench.runs.run import Run

EXPERIMENT_JOBS = {
    "Phones and the emitter": ("table3", "scan", "power", "regression", "emitter"),
    "NEC: hiding one talker": (
        *("table4", "distance", "hiding", "baselines", "cancel", "modulation", "offsets"),
        *("spectra", "timing"),
    ),
    "MyBabble: masking speech": (
        *("masking", "tracks", "attackers", "two-speakers"),
        *("real-world", "babble-carrier", "disturbance"),
    ),
}
VALUES_HELP = (
    "A quantity may carry its unit: 27.2kHz, 30cm, 500mVpp, 28ms. A bare number has the unit shown. "
    "A list of quantities is A,B,C or START:STOP:STEP, with both ends."
)
SCHEDULER_HELP = "Score speech on the Dask cluster at this address, in place of this computer's cores."

scheduler_option = click.option("--scheduler", metavar="ADDRESS", help=SCHEDULER_HELP)
script_option = click.option(
    "--script", type=PATH, metavar="FILE", help="Use this script, in place of the one that the run names."
)


@click.command()
@out_option
@phones_option
@simulator_seed_option
@room_option
def demo(out: Path | None, phones: int | None, seed: int, room: str) -> None:
    """Measure eight simulated phones, with no hardware.

    It gives each phone's carrier range, best carrier and maximum distance, as `micbench run table3` does on
    a real bench. The simulator's true values go into the run's truth.csv.
    """
    from micbench.runner.benches import Simulator
    from micbench.runner.running import run_experiment

    finish(run_experiment("table3", Simulator(phones, seed, room), out))


@click.command()
@click.pass_context
def list_experiments(ctx: click.Context) -> None:
    """List the experiments."""
    from micbench.runner.experiments import experiment_names

    names, formatter = experiment_names(), ctx.make_formatter()
    width = max(map(len, names))
    for job, members in by_job(EXPERIMENT_JOBS, names).items():
        with formatter.section(job):
            formatter.write_dl([(name.ljust(width), _summary(name)) for name in members])
    click.echo(f"{formatter.getvalue()}\n`micbench run NAME --help` gives an experiment's options.")


def _summary(name: str) -> str:
    from micbench.runner.experiments import find_experiment

    try:
        return " ".join(find_experiment(name).description.split("\n\n")[0].split())
    except Exception as error:  # One broken package must not hide the other experiments.
        return f"It cannot be loaded: {type(error).__name__}: {error}"


def _cluster(scheduler: str | None) -> contextlib.AbstractContextManager:
    if not scheduler:
        return contextlib.nullcontext()
    from micbench.speech.scoring.workers import cluster

    return cluster(scheduler)


def _scores_speech(experiment: Experiment) -> bool:
    homes = (inspect.getmodule(value) for value in vars(experiment.module).values())
    return any(
        home and home.__name__.startswith(("micbench.speech", "micbench.lab.speech")) for home in homes
    )


def _command_for(experiment: Experiment) -> click.Command:
    """Options that do not apply to the experiment are accepted, but not shown."""
    has_no_bench = not experiment.needs_bench

    @click.command(cls=ExperimentCommand, help=experiment.description, epilog=VALUES_HELP)
    @(click.option("--bench", hidden=True) if has_no_bench else bench_option)
    @out_option
    @click.option(
        "--only",
        "run_only",
        multiple=True,
        metavar="PHONE",
        hidden=has_no_bench,
        help="Measure only this phone of the bench file. Repeat it for more.",
    )
    @click.option("--label", "run_label", default="", help="A short name for the run, shown in reports.")
    @click.option("--note", "run_note", default="", help="Any text to keep with the run.")
    @click.option("--seed", type=SEED, metavar="S", help="The seed for everything random in the run.")
    @click.option(
        "--scheduler", metavar="ADDRESS", help=SCHEDULER_HELP, hidden=not _scores_speech(experiment)
    )
    @click.option(
        "--dry-run",
        is_flag=True,
        hidden=has_no_bench,
        help="Touch no instrument, but print the number of takes, their time and the highest drive.",
    )
    def command(
        bench: str,
        out: Path | None,
        seed: int | None,
        scheduler: str | None,
        dry_run: bool,
        run_only: tuple[str, ...] = (),
        run_label: str = "",
        run_note: str = "",
        **options: Any,
    ) -> None:
        from micbench.runner import dry_run as dry
        from micbench.runner.running import run_experiment

        options = given(options)
        if dry_run:
            click.echo(
                "It needs no bench."
                if has_no_bench
                else dry.dry_run(experiment, bench, options, seed, run_only)
            )
            return
        with _cluster(scheduler):
            finish(
                run_experiment(
                    experiment, bench, out, options, seed=seed, only=run_only, label=run_label, note=run_note
                )
            )

    # A script that has its own --only, --label or --note keeps it.
    own = {f"run_{name}" for name in experiment.options}
    command.params = [parameter for parameter in command.params if parameter.name not in own]
    command.add_options(experiment.options.values())
    return command


class Experiments(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        from micbench.runner.experiments import find_experiment

        return _command_for(find_experiment(cmd_name))


@click.group(cls=Experiments, subcommand_metavar="NAME [OPTIONS]", options_metavar="")
def run() -> None:
    """Run an experiment, by its name or its script's path.

    `micbench list` names the experiments, and `micbench run NAME --help` gives the options of one.
    """


@click.command()
@click.argument("run", type=PATH)
@click.option("--bench", type=PATH, metavar="FILE", help="Where the bench file is now, if it has moved.")
@script_option
@scheduler_option
def resume(run: Path, bench: Path | None, script: Path | None, scheduler: str | None) -> None:
    """Finish an interrupted run.

    RUN is its folder. The stored takes are kept, and only the missing ones are played.
    """
    from micbench.runner.running import resume_run

    with _cluster(scheduler):
        finish(resume_run(run, None if bench == Path("sim") else bench, script=script))


@click.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@script_option
@click.pass_context
def analyze(ctx: click.Context, arguments: tuple[str, ...], script: Path | None) -> None:
    """Rebuild a run's tables and report, or try other thresholds.

    `micbench analyze RUN --help` also lists the options that the run can be analysed again with.
    """
    from micbench.runner.analysing import open_run

    folder = _run_among(arguments)  # Which options there are depends on the run.
    command = analysis_command(*open_run(folder, script)) if folder else analysis_command()
    with command.make_context(ctx.info_name, list(arguments), ctx.parent) as own_context:
        command.invoke(own_context)


def analysis_command(stored: Run | None = None, experiment: Experiment | None = None) -> click.Command:
    """`micbench analyze` with its real options, which include those of the stored run's experiment."""
    from micbench.runner.analysing import analyze_run

    @click.command(cls=ExperimentCommand, help=analyze.help)
    @click.argument("run_folder", metavar="RUN", type=PATH)
    @click.option("--out", type=PATH, metavar="DIR", help="Write here, and leave the run's own tables alone.")
    @script_option
    @scheduler_option
    def command(
        run_folder: Path, out: Path | None, script: None, scheduler: str | None, **options: Any
    ) -> None:
        with _cluster(scheduler):
            finish(analyze_run(stored or run_folder, experiment, options=given(options), out=out))

    if stored and experiment:
        as_run = [
            replace(option, default=stored.header.options.get(name))
            for name, option in experiment.options.items()
            if option.flag != "--script"
        ]
        command.add_options(as_run, shown=lambda option: option.is_analysis_only)
    return command


def _run_among(arguments: tuple[str, ...]) -> str | None:
    """A folder that is not that of --out, or else the first word, so that the error can name it."""
    words = [word for before, word in pairwise(("", *arguments)) if before != "--out" and word[:1] != "-"]
    return next((word for word in words if Path(word).is_dir()), words[0] if words else None)
