"""micbench score"""

import csv
import sys
from pathlib import Path

import click

from micbench.errors import InputError


@click.command()
@click.option(
    "--reference", required=True, type=Path, metavar="CLEAN", help="The audio file of the speech as played."
)
@click.argument("recordings", nargs=-1, required=True, type=click.Path())
def score(reference: Path, recordings: tuple[str, ...]) -> None:
    """Score how much of a clean reference is left in each recording.

    It prints CSV: the signal-to-distortion ratio (sdr_db), the short-time objective intelligibility (stoi,
    0 to 1), the recording's best channel, and the share of the reference that the recording covered.

    A recording that cannot be scored gets a status and no score. The exit status is then 1, or 2 if a
    file cannot be read.
    """
    from micbench.report.text import spreadsheet_safe
    from micbench.speech.scoring.file_scores import read_reference, score_file

    clean = read_reference(reference)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["file", "status", "sdr_db", "stoi", "channel", "covered"])
    exit_status = 0
    for name in recordings:
        result = score_file(clean, Path(name))
        if result.status == "ok":
            cells = [f"{result.sdr_db:.2f}", f"{result.stoi:.3f}", result.channel, f"{result.covered:.3f}"]
        else:
            cells = [None, None, result.channel, None]
            click.echo(f"{name} has no score: {result.reason}", err=True)
            exit_status = max(exit_status, InputError.exit_status if result.status == "unreadable" else 1)
        table.writerow([spreadsheet_safe(name), result.status, *cells])
    sys.exit(exit_status)
