"""micbench live"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from micbench.cli.options import PATH, bench_option

if TYPE_CHECKING:
    from micbench.speech.nec.live import LiveResult


@click.command()
@bench_option
@click.argument("more_references", nargs=-1, type=PATH, metavar="")
@click.option(
    "--reference",
    "references",
    required=True,
    multiple=True,
    type=PATH,
    metavar="FILE...",
    help="The speaker to hide, talking alone. Three clips of 3 s are enough.",
)
@click.option("--seconds", default="60", show_default=True, metavar="N", help="Up to an hour.")
@click.option("--carrier", default="27.2kHz", show_default=True, metavar="F")
@click.option("--drive", metavar="V", help="[default: the bench file's]")
@click.option("--scheme", type=click.Choice(["am", "square_root"]), default="am", show_default=True)
@click.option(
    "--block", default="10ms", show_default=True, metavar="T", help="Longer drops out less, but is later."
)
@click.option("--play", type=PATH, metavar="FILE", help="For the loudspeaker, in place of people talking.")
def live(
    bench: str,
    more_references: tuple[Path, ...],
    references: tuple[Path, ...],
    seconds: str,
    carrier: str,
    drive: str | None,
    scheme: Any,
    block: str,
    play: Path | None,
) -> None:
    """Cast the overshadow of what the sound card's microphone hears.

    It prints the latency and the dropouts at the end. After a dropout the exit status is 1.
    """
    from micbench.signals.audio import read_audio
    from micbench.signals.units import parse_quantity
    from micbench.speech.nec.live_bench import live_session

    result = live_session(
        bench,
        [read_audio(path) for path in (*references, *more_references)],
        parse_quantity(seconds, "time"),
        parse_quantity(carrier, "frequency"),
        parse_quantity(drive, "drive") if drive else None,
        scheme,
        play=read_audio(play) if play else None,
        block_s=parse_quantity(block, "time"),
    )
    click.echo(_describe(result))
    sys.exit(int(result.dropouts > 0))


def _describe(result: "LiveResult") -> str:
    card = "timed by a chirp, with the air from loudspeaker to microphone"
    if not result.card_is_timed:
        card = "as it reports, since the microphone did not hear the loudspeaker's chirp"
    return (
        f"Latency{' (simulated)' if result.is_simulated else ''}: {result.latency_s * 1e3:.1f} ms\n"
        f"  selector and filters  {result.processing_s * 1e3:.1f} ms\n"
        f"  sound card            {result.card_s * 1e3:.1f} ms, {card}\n"
        f"Dropouts: {result.dropouts}. The slowest block took {result.slowest_block_s * 1e3:.1f} ms."
    )
