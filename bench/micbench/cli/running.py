"""Commands that run experiments."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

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
    from micbench.runner.experiments import Experiment, Option

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Score speech on this Dask cluster, not on the local cores."
)
_UNIT_SUFFIXES = ("-hz", "-m", "-s", "-vpp", "-db", "-db-spl")


@click.command()
@out_option
@phones_option
@simulator_seed_option
@room_option
def demo(out: Path | None, phones: int | None, seed: int, room: str) -> None:
    """Table III on the simulated bench."""
    from micbench.lab import Simulator, run_experiment

    finish(run_experiment("table3", Simulator(phones, seed, room), out))


@click.command()
def list_experiments() -> None:
    """List the experiments."""
    from micbench.runner.experiments import experiment_names, find_experiment

    for name in experiment_names():
        click.echo(f"{name:14} {find_experiment(name).description.splitlines()[0]}")


def _own_option(option: "Option", taken: set[str]) -> click.Option:
    """Values carry their units, so --carrier also does for --carrier-hz."""
    short = next(
        (option.flag.removesuffix(unit) for unit in _UNIT_SUFFIXES if option.flag.endswith(unit)), option.flag
    )
    flags = [option.flag] if short in taken or short == option.flag else [short, option.flag]
    taken.update(flags)
    if option.annotation is bool:
        return click.Option([f"{option.flag}/--no-{option.flag[2:]}", option.name], default=None)
    default = (
        ",".join(map(str, option.default)) if isinstance(option.default, tuple | list) else option.default
    )
    shown = (
        "[required]"
        if default is inspect.Parameter.empty
        else ""
        if default is None
        else f"[default: {default}]"
    )
    return click.Option([*flags, option.name], metavar="VALUE", help=shown)


def _command_for(experiment: "Experiment") -> click.Command:
    @click.command(help=experiment.description)
    @(bench_option if experiment.needs_bench else click.option("--bench", hidden=True))
    @out_option
    @scheduler_option
    @click.option("--seed", type=SEED, metavar="S", help="For everything random in the run.")
    @click.option("--dry-run", is_flag=True, help="Print the plan, the time and the highest drive.")
    def command(
        bench: str, out: Path | None, scheduler: str | None, seed: int | None, dry_run: bool, **options: Any
    ) -> None:
        from micbench.runner.dry_run import rehearse
        from micbench.runner.running import run_experiment
        from micbench.speech.scoring.workers import cluster

        given = {name: value for name, value in options.items() if value is not None}
        if dry_run:
            click.echo(
                rehearse(experiment, bench, given, seed) if experiment.needs_bench else "It needs no bench."
            )
            return
        with cluster(scheduler):
            finish(run_experiment(experiment, bench, out, given, seed=seed))

    taken = {"--bench", "--out", "--scheduler", "--seed", "--dry-run", "--help"}
    for option in experiment.options.values():
        if option.flag in taken:
            raise click.UsageError(
                f"{option.flag} is micbench's own option: rename {option.name} in {experiment.name}"
            )
    taken |= {option.flag for option in experiment.options.values()}
    command.params += [_own_option(option, taken) for option in experiment.options.values()]
    return command


class Experiments(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        from micbench.runner.experiments import find_experiment

        return _command_for(find_experiment(cmd_name))


@click.group(cls=Experiments, subcommand_metavar="NAME --bench FILE [OPTIONS]", options_metavar="")
def run() -> None:
    """Run an experiment, by name or script path.

    `micbench list` names them, and `micbench run NAME --help` gives one's options.
    """


@click.command()
@click.argument("run", type=PATH)
@click.option("--bench", type=PATH, metavar="FILE", help="Where the bench file is now, if it has moved.")
@scheduler_option
def resume(run: Path, bench: Path | None, scheduler: str | None) -> None:
    """Finish an interrupted run."""
    from micbench.lab import resume_run
    from micbench.speech.scoring.workers import cluster

    with cluster(scheduler):
        finish(resume_run(run, None if bench == Path("sim") else bench))


@click.command()
@click.argument("run", type=PATH)
@scheduler_option
def analyze(run: Path, scheduler: str | None) -> None:
    """Rebuild a run's tables and report."""
    from micbench.lab import analyze_run
    from micbench.speech.scoring.workers import cluster

    with cluster(scheduler):
        finish(analyze_run(run))
