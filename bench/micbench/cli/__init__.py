"""The micbench command. Each command imports what it needs when it runs, so that help is instant."""

import contextlib
import importlib
import io
import signal
import sys
from collections.abc import Mapping, Sequence

import click

from micbench.errors import MicbenchError

# Each command's module and function.
COMMANDS = {
    "demo": "running:demo",
    "init": "init:init",
    "doctor": "doctor:doctor",
    "list": "running:list_experiments",
    "run": "running:run",
    "resume": "running:resume",
    "analyze": "running:analyze",
    "compare": "study:compare",
    "merge": "study:merge",
    "hear": "hear:hear",
    "trends": "study:trends",
    "off": "off:off",
    "stimulus": "recordings:stimulus",
    "import": "recordings:import_",
    "attach": "recordings:attach",
    "score": "score:score",
    "shadow": "shadow:shadow",
    "live": "live:live",
    "babble": "babble:babble",
    "listen": "listen:listen",
    "train": "train:train",
    "sim": "sim:sim",
}
JOBS = {
    "Set up a bench": ("demo", "init", "doctor", "off", "sim"),
    "Measure": ("list", "run", "resume", "analyze", "hear"),
    "Put runs together": ("merge", "compare", "trends"),
    "Use recordings made with no cable": ("stimulus", "import", "attach"),
    "Protect and score speech": ("shadow", "babble", "live", "score", "listen", "train"),
}


def by_job(jobs: Mapping[str, Sequence[str]], names: Sequence[str]) -> dict[str, list[str]]:
    """The names under their jobs' headings. Those with no job come last."""
    groups = {job: [name for name in members if name in names] for job, members in jobs.items()}
    groups["Other"] = [name for name in names if not any(name in members for members in jobs.values())]
    return {job: members for job, members in groups.items() if members}


class Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, names in by_job(JOBS, list(COMMANDS)).items():
            commands = {name.ljust(width): self.get_command(ctx, name) for name in names}
            with formatter.section(job):
                formatter.write_dl(
                    [(name, command.get_short_help_str(200)) for name, command in commands.items() if command]
                )

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, function = COMMANDS[cmd_name].split(":")
        return getattr(importlib.import_module(f"micbench.cli.{module}"), function)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (MicbenchError, KeyboardInterrupt) as error:
            with contextlib.suppress(OSError):  # The terminal may be gone.
                click.echo(
                    f"Error: {error}" if isinstance(error, MicbenchError) else "Interrupted.", err=True
                )
            sys.exit(getattr(error, "exit_status", 128 + signal.SIGINT))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="micbench")
def micbench() -> None:
    """A hardware-in-the-loop test bench for microphone privacy.

    It measures how phones turn an ultrasonic carrier into audible sound, and tests defences that hide speech
    from them. Start with `micbench demo`, which needs no hardware.

    The exit status is 0 when all is well, 1 if a limit failed or a phone has no valid result, 2 for bad usage
    or input, 3 for a hardware fault, and 128 + n after signal n.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A Windows pipe has no "≥".
    micbench(arguments, prog_name="micbench")
