"""micbench doctor"""

import contextlib
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from micbench.cli.options import bench_option
from micbench.errors import InputError

if TYPE_CHECKING:
    from micbench.doctor.aim import Readout
    from micbench.doctor.checks import Check

COLOURS = {"ok": "green", "skipped": "yellow", "note": "yellow", "FAILED": "red", "BROKEN": "red"}
BAR_DB = 30  # The bar is full at the best reading so far, and empty this far below.


@click.command()
@bench_option
@click.option(
    "--distance", metavar="LENGTH", help="From the emitter to the phones, in cm or m.  [default: 30cm]"
)
@click.option("--aim", is_flag=True, help="In place of the checks, show a level for aiming the emitter.")
@click.option(
    "--loopback",
    is_flag=True,
    help="In place of the checks, test the sound card's true rate with a cable from its output to its input.",
)
@click.option(
    "--stack",
    is_flag=False,
    flag_value="",
    metavar="[PHONE]",
    help="In place of the checks, measure one phone in the stack and then alone, to see whether its "
    "neighbours matter.  [default: the phone nearest the beam's axis]",
)
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write a zip archive to send with a bug report: the findings, every instrument's traffic and "
    "the software's versions. It holds no key, token or recording.",
)
def doctor(
    bench: str, distance: str | None, aim: bool, loopback: bool, stack: str | None, report: Path | None
) -> None:
    """Check every part of a bench, and say how to cure each fault.

    It moves the rail and plays ultrasound. The drive rises from the generator's minimum, and never passes the
    bench file's drive_vpp.
    """
    from micbench.doctor.examine import examine
    from micbench.doctor.loopback import check_card_loopback
    from micbench.doctor.report import reporting
    from micbench.doctor.stack import check_stack
    from micbench.report.text import one_line
    from micbench.signals.units import parse_quantity

    if bench != "sim" and not Path(bench).exists():
        raise InputError(f"there is no {bench}. Write one with `micbench init`, or try --bench sim")
    if aim + loopback + (stack is not None) > 1:
        raise InputError("give only one of --aim, --loopback and --stack")
    if aim and report:
        raise InputError("--aim makes no checks, so there is nothing for --report")
    distance_m = None if distance is None else parse_quantity(distance, "length")
    if aim:
        return _aim(bench, distance_m)
    with contextlib.ExitStack() as on_exit:
        reported = on_exit.enter_context(reporting(report)) if report else []

        def show(check: Check) -> None:
            reported.append(check)
            click.echo(click.style(f"{check.verdict:8}", fg=COLOURS[check.verdict]) + one_line(check.text))

        if loopback:
            results = check_card_loopback(bench, show)
        elif stack is not None:
            results = check_stack(bench, distance_m, stack, show)
        else:
            results = examine(bench, distance_m, show)
    click.echo(f"\n{results.summary}" + (f"\nThe report is in {report}" if report else ""))
    sys.exit(results.exit_status)


def _aim(bench: str, distance_m: float | None) -> None:
    from micbench.doctor.aim import aim
    from micbench.report.text import one_line

    best_db = -math.inf

    def show(readout: Readout) -> None:
        nonlocal best_db
        if isinstance(readout, str):
            return click.echo(one_line(readout))
        best_db = max(best_db, readout)
        bar = "#" * round(BAR_DB + readout - best_db)
        click.echo(f"{readout:+6.1f} dB |{bar:{BAR_DB}}| best {best_db:+.1f}")

    aim(bench, distance_m, click.echo, show)
