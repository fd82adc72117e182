"""micbench hear"""

from pathlib import Path

import click

from micbench.cli.options import PATH


@click.command()
@click.argument("run", type=PATH)
@click.option("--phone", metavar="NAME", help="The cell's phone.")
@click.option("--carrier", metavar="HZ", help="Its carrier, such as 27kHz.")
@click.option("--distance", metavar="M", help="Its distance, such as 0.6 or 60cm.")
@click.option("--drive", metavar="VPP", help="Its drive, such as 0.5 or 500mVpp.")
@click.option("--angle", metavar="DEG", help="Its angle, in degrees.")
@click.option("--condition", metavar="TEXT", help="Its condition.")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="The WAV file to write.")
def hear(run: Path, phone: str | None, condition: str | None, out: Path, **typed: str | None) -> None:
    """Write what a phone recorded in one cell of a scan as a sound file.

    A cell is one combination of the scan's settings. Leave out any option of which the scan had only one
    value. You hear the demodulated tone over the loudspeaker's pilot tones and the room.
    """
    from micbench.errors import InputError
    from micbench.report.text import one_line
    from micbench.signals.units import check_carrier, parse_quantity
    from micbench.study.scan.hearing import write_cell

    def quantity(name: str, kind: str) -> float | None:
        return None if typed[name] is None else parse_quantity(typed[name], kind)

    if out.suffix.lower() != ".wav":
        raise InputError(f"--out must name a .wav file, not {out}")
    carrier_hz = quantity("carrier", "frequency")
    wanted = {
        "phone": phone,
        "carrier_khz": carrier_hz and check_carrier(carrier_hz) / 1e3,
        "distance_m": quantity("distance", "length"),
        "drive_vpp": quantity("drive", "drive"),
        "angle_deg": quantity("angle", "angle"),
        "condition": condition,
    }
    click.echo(one_line(write_cell(run, wanted, out)))
