"""micbench off"""

from pathlib import Path

import click


@click.command()
@click.option("--bench", default="bench.toml", show_default=True, metavar="FILE")
def off(bench: str) -> None:
    """Switch the generator's output off, and stop the run on this computer that holds it."""
    from micbench.rig.config.bench_reader import read_generator
    from micbench.rig.safety.output import switch_off_now

    if bench == "sim":
        click.echo("The embedded simulator lives only within a run, so nothing is on.")
    elif (generator := read_generator(Path(bench))).is_sound_card:
        click.echo(
            "This bench has no generator. Its sound card falls silent when the run that plays on it ends."
        )
    else:
        switch_off_now(generator)
        click.echo("The output is off.")
