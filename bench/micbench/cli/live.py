"""micbench live"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from micbench.cli.options import PATH, bench_option
from micbench.cli.references import WithFileLists, reference_option

if TYPE_CHECKING:
    from micbench.speech.nec.live import LiveResult


@click.command(cls=WithFileLists)
@bench_option
@reference_option()
@click.option(
    "--seconds", default="60", show_default=True, metavar="T", help="How long to run, up to an hour."
)
@click.option("--carrier", default="27.2kHz", show_default=True, metavar="F", help="The carrier's frequency.")
@click.option("--drive", metavar="V", help="The generator's amplitude in Vpp.  [default: the bench file's]")
@click.option(
    "--boost",
    default="0dB",
    show_default=True,
    metavar="DB",
    help="Up to 12 dB more shadow on the same drive, for distant phones. It distorts the other talkers.",
)
@click.option(
    "--scheme",
    type=click.Choice(["am", "square_root"]),
    default="am",
    show_default=True,
    help="Plain AM, or AM pre-distorted so that a microphone's square law undoes the distortion.",
)
@click.option(
    "--block",
    default="10ms",
    show_default=True,
    metavar="T",
    help="How much sound is processed at once. A longer block drops out less, but adds latency.",
)
@click.option(
    "--play", type=PATH, metavar="FILE", help="A recording for the loudspeaker, in place of people talking."
)
def live(
    bench: str,
    references: tuple[Path, ...],
    seconds: str,
    carrier: str,
    drive: str | None,
    boost: str,
    scheme: Any,
    block: str,
    play: Path | None,
) -> None:
    """Hide a speaker in real time: send overshadow, made from what the sound card's microphone hears.

    It prints the latency and the dropouts at the end. After a dropout the exit status is 1.
    """
    from micbench.signals.audio import read_audio
    from micbench.signals.units import parse_quantity
    from micbench.speech.nec.live import run_live

    result = run_live(
        bench,
        [read_audio(path) for path in references],
        parse_quantity(seconds, "time"),
        parse_quantity(carrier, "frequency"),
        parse_quantity(drive, "drive") if drive else None,
        scheme,
        play=read_audio(play) if play else None,
        boost_db=parse_quantity(boost, "level"),
        block_s=parse_quantity(block, "time"),
    )
    click.echo(_describe(result))
    sys.exit(int(result.dropouts > 0))


def _describe(result: LiveResult) -> str:
    card = "timed by a chirp, with the air from loudspeaker to microphone"
    if not result.card_is_timed:
        card = "as it reports, since the microphone did not hear the loudspeaker's chirp"
    return (
        f"Latency{' (simulated)' if result.is_simulated else ''}: {result.latency_s * 1e3:.1f} ms\n"
        f"  selector and filters  {result.processing_s * 1e3:.1f} ms\n"
        f"  sound card            {result.card_s * 1e3:.1f} ms, {card}\n"
        f"Dropouts: {result.dropouts}. The slowest block took {result.slowest_block_s * 1e3:.1f} ms."
    )
