"""Commands for recorders that have no cable to the bench."""

from pathlib import Path

import click

from micbench.cli.options import PATH, finish, out_option


@click.command()
@click.option("--out", required=True, type=PATH, metavar="DIR", help="The folder to write the file into.")
@click.option(
    "--start", default="20kHz", show_default=True, metavar="F", help="The first carrier, in Hz or kHz."
)
@click.option(
    "--stop", default="35kHz", show_default=True, metavar="F", help="The last carrier, in Hz or kHz."
)
@click.option(
    "--step",
    default="100Hz",
    show_default=True,
    metavar="F",
    help="From one carrier to the next, in Hz or kHz.",
)
def stimulus(out: Path, start: str, stop: str, step: str) -> None:
    """Write a carrier sweep as a sound file, for any 192 kHz player.

    Record it on each phone, and give the recordings to `micbench import`.
    """
    from micbench.lab import write_stimulus
    from micbench.signals.units import parse_quantity

    path = write_stimulus(out, *(parse_quantity(value, "frequency") for value in (start, stop, step)))
    click.echo(
        f"Wrote {path}. Play it at 192 kHz: channel 1 to the loudspeaker, "
        "channel 2 to the emitter's amplifier.\n"
        "Channel 2 is loud and inaudible, and nothing limits it: start low, and empty the room.\n"
        f"Record all of it on each phone, then run: micbench import {out} RECORDING..."
    )


@click.command("import")
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("recordings", metavar="RECORDING...", nargs=-1, required=True, type=PATH)
@out_option
def import_(folder: Path, recordings: tuple[Path, ...], out: Path | None) -> None:
    """Find each phone's carrier range and best carrier from its recording of the stimulus file.

    DIR is the folder that `micbench stimulus` wrote. A phone is named after its file. Channels that heard
    the sweep differently each get a row of their own.
    """
    from micbench.lab import import_recordings

    finish(import_recordings(folder, recordings, out))


@click.command()
@click.argument("run", type=PATH)
@click.argument("phone")
@click.argument("recording", type=PATH)
def attach(run: Path, phone: str, recording: Path) -> None:
    """Add what a phone's own recorder app recorded during a run.

    RUN is the run's folder, and PHONE the name of a phone of kind "app" in its bench file.
    """
    from micbench.lab import attach_recording

    finish(attach_recording(run, phone, recording))
