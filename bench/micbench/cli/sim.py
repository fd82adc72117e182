"""micbench sim serve"""

import time
from pathlib import Path

import click

from micbench.cli.options import PATH, phones_option, room_option, simulator_seed_option
from micbench.cli.sim_change import change
from micbench.errors import InputError

HEADING = "# Simulated: written by `micbench sim serve`, and good while that runs.\n"


@click.group()
def sim() -> None:
    """Serve a simulated bench in real time, or change one of its phones."""


sim.add_command(change)


@sim.command()
@click.argument("folder", metavar="DIR", type=PATH)
@phones_option
@simulator_seed_option
@room_option
@click.option(
    "--generator",
    type=click.Choice(["keysight", "siglent", "rigol"]),
    default="keysight",
    show_default=True,
    help="The make of waveform generator to emulate.",
)
def serve(folder: Path, phones: int | None, seed: int, room: str, generator: str) -> None:
    """Run a simulated bench in real time, until Ctrl-C.

    It writes DIR/bench.toml, which other commands use as they would a real bench's file, and DIR/truth.csv,
    which holds the simulated phones' true figures. Only this computer can reach it.
    """
    import tomli_w

    from micbench.lab import Simulator
    from micbench.rig.safety.guard import signals_as_exceptions
    from micbench.sim.clock import RealClock

    path, unfinished = folder / "bench.toml", folder / "bench.new"
    if path.exists() and not path.read_bytes().startswith(HEADING.strip().encode()):
        raise InputError(f"{path} is not a simulator's bench file, and would be lost. Choose another folder")
    with signals_as_exceptions(), Simulator(phones, seed, room, generator).build(RealClock()) as bench:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            bench.write_truth(folder / "truth.csv")
            unfinished.write_text(HEADING + tomli_w.dumps(bench.bench_file()), encoding="utf-8")
            unfinished.replace(path)  # Whoever waits for it never sees half.
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}") from error
        click.echo(f"Serving a simulated bench. Try: micbench run table3 --bench {path}")
        while True:
            time.sleep(3600)
