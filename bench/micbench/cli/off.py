"""micbench off"""

from pathlib import Path

import click

USUAL_BENCH_FILE = Path("bench.toml")


@click.command()
@click.option(
    "--bench",
    metavar="FILE",
    help="Stop only this bench. Without it, every run on this computer is stopped, and the generator of "
    "bench.toml is switched off too.",
)
def off(bench: str | None) -> None:
    """Switch the ultrasound off, and stop the run that makes it.

    It works from any account, and with a broken bench file or none. `micbench resume` goes on with the run.
    """
    from micbench.rig.safety.emergency import switch_off_now

    if bench == "sim":
        return click.echo("The embedded simulator lives only within a run, so nothing is on.")
    outcome = switch_off_now(Path(bench) if bench else USUAL_BENCH_FILE, every_run=not bench)
    click.echo("The output is off.")
    for holder in outcome.stopped:
        click.echo(f"Stopped the run of {holder}.")
    for holder in outcome.left_running:
        click.echo(f"Another bench is still in use by {holder}. `micbench off` with no --bench stops it too.")
    if outcome.file_problem and (bench or USUAL_BENCH_FILE.exists()):
        click.echo(f"The bench file needs mending:\n{outcome.file_problem}", err=True)
