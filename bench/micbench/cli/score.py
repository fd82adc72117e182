"""micbench score"""

import csv
import sys
from pathlib import Path

import click

from micbench.errors import InputError


@click.command()
@click.option("--reference", required=True, type=Path, metavar="CLEAN", help="The speech as it was played.")
@click.argument("recordings", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False))
def score(reference: Path, recordings: tuple[str, ...]) -> None:
    """Align recordings to a clean reference and print their SDR and STOI as CSV.

    A recording that cannot be scored gets a status and no score, and the exit status is 1.
    """
    from micbench.report.text import spreadsheet_safe
    from micbench.signals.audio import read_audio
    from micbench.speech.scoring.alignment import Score, check_audible, score_recording
    from micbench.speech.scoring.scores import stoi
    from micbench.speech.scoring.unscorable import Unscorable

    clean = read_audio(reference)
    try:
        check_audible(clean)
        stoi(clean, clean)
    except Unscorable as problem:
        raise InputError(f"{reference} cannot be the reference: {problem}") from problem

    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["file", "status", "sdr_db", "stoi"])
    exit_status = 0
    for name in recordings:
        try:
            result = score_recording(clean, read_audio(Path(name)))
        except InputError as error:
            result, exit_status = Score("unreadable", reason=str(error)), error.exit_status
        if result.status == "ok":
            table.writerow([spreadsheet_safe(name), "ok", f"{result.sdr_db:.2f}", f"{result.stoi:.3f}"])
        else:
            table.writerow([spreadsheet_safe(name), result.status, "", ""])
            click.echo(f"{name} has no score: {result.reason}", err=True)
            exit_status = exit_status or 1
    sys.exit(exit_status)
