"""Options and endings that several commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

if TYPE_CHECKING:
    from micbench.report.report import Report

PATH = click.Path(path_type=Path)
SEED = click.IntRange(0, 2**32 - 1)

bench_option = click.option(
    "--bench",
    default="bench.toml",
    show_default=True,
    metavar="FILE",
    help='The bench file, or "sim" for the simulated bench.',
)
out_option = click.option(
    "--out", type=PATH, metavar="RUN", help="A new folder for the run.  [default: under results/]"
)
phones_option = click.option(
    "--phones",
    type=int,
    metavar="N",
    help="Simulate this many random phones, in place of the eight usual ones.",
)
simulator_seed_option = click.option(
    "--seed",
    type=SEED,
    default=0,
    metavar="S",
    show_default=True,
    help="The seed for the simulated phones and room.",
)
room_option = click.option(
    "--room",
    type=click.Choice(["lab", "office", "free"]),
    default="lab",
    show_default=True,
    help="The simulated room: a treated lab, an ordinary office, or free field with no echoes.",
)


def finish(report: Report) -> NoReturn:
    click.echo(report.terminal())
    sys.exit(int(report.failed))
