"""micbench doctor"""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from micbench.errors import InputError

if TYPE_CHECKING:
    from micbench.doctor.aim import Readout
    from micbench.doctor.parts import Check

COLOURS = {"ok": "green", "skipped": "yellow", "FAILED": "red", "BROKEN": "red"}
BAR_DB = 30  # The bar is full at the best reading so far, and empty this far below.


@click.command()
@click.option(
    "--bench", default="bench.toml", show_default=True, metavar="FILE", help='A bench file, or "sim".'
)
@click.option("--distance", metavar="LENGTH", help="From the emitter to the phones.  [default: 30cm]")
@click.option(
    "--aim", is_flag=True, help="Give a level readout for aiming the emitter, in place of the checks."
)
def doctor(bench: str, distance: str | None, aim: bool) -> None:
    """Check every part of a bench, and name the cure for each fault.

    It plays ultrasound, rising from the generator's minimum to at most the usual drive, and moves the rail.
    """
    from micbench.signals.units import parse_quantity

    if bench != "sim" and not Path(bench).exists():
        raise InputError(f"there is no {bench}. Write one with `micbench init`, or try --bench sim")
    distance_m = None if distance is None else parse_quantity(distance, "length")
    (_aim if aim else _examine)(bench, distance_m)


def _examine(bench: str, distance_m: float | None) -> None:
    from micbench.doctor.examine import examine

    diagnosis = examine(bench, distance_m, _show_check)
    count = len(diagnosis.faults)
    summary = f"{count} {'check' if count == 1 else 'checks'} failed." if count else "No fault found."
    mark = " This bench is simulated: that says nothing of any hardware." if diagnosis.is_simulated else ""
    click.echo(f"\n{summary}{mark}")
    sys.exit(diagnosis.exit_status)


def _show_check(check: "Check") -> None:
    from micbench.report.text import one_line

    detail = f"{check.detail} ({check.identity})" if check.identity else check.detail
    line = f"{check.part:14} {check.phone + ': ' if check.phone else ''}{detail}"
    click.echo(click.style(f"{check.verdict:8}", fg=COLOURS[check.verdict]) + one_line(line))


def _aim(bench: str, distance_m: float | None) -> None:
    from micbench.doctor.aim import aim
    from micbench.report.text import one_line

    best_db = -math.inf

    def show(readout: "Readout") -> None:
        nonlocal best_db
        if isinstance(readout, str):
            return click.echo(one_line(readout))
        best_db = max(best_db, readout)
        bar = "#" * round(BAR_DB + readout - best_db)
        click.echo(f"{readout:+6.1f} dB |{bar:{BAR_DB}}| best {best_db:+.1f}")

    aim(bench, distance_m, click.echo, show)
