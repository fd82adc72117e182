"""micbench init"""

from pathlib import Path

import click

from micbench.cli.options import PATH


@click.command()
@click.argument("file", type=PATH, default="bench.toml")
def init(file: Path) -> None:
    """Write a commented bench file, and list the USB phones, sound cards, inputs and serial ports.

    FILE is bench.toml unless given, and is never overwritten. Nothing is looked for on a network.
    """
    from micbench.report.text import one_line
    from micbench.rig.config.template import write_template
    from micbench.rig.drivers.inventory import take_inventory

    inventory = take_inventory()
    for title, listing in inventory.by_title().items():
        click.echo(f"{title}:")
        for line in [*listing.descriptions.values()] or [listing.problem or "none found"]:
            click.echo(f"  {one_line(line)}")
    write_template(file, inventory)
    click.echo(f"\nWrote {file}. Fill in its lines marked REQUIRED, then check it with micbench doctor.")
