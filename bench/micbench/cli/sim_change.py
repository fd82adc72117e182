"""micbench sim change"""

import json
import socket
from pathlib import Path
from urllib.parse import urlsplit

import click

from micbench.cli.options import PATH
from micbench.errors import InputError

MAX_LEVEL_DB, MAX_SHIFT_HZ = 120, 10_000
TIMEOUT_S = 30


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("phone")
@click.option("--level", default="0dB", metavar="DB", help="Change its demodulated level, such as -3dB.")
@click.option("--shift", default="0Hz", metavar="HZ", help="Move its resonance, such as 500Hz or -1kHz.")
@click.option("--os-build", default="", metavar="TEXT", help="Give it a new OS build.")
def change(folder: Path, phone: str, level: str, shift: str, os_build: str) -> None:
    """Change a served phone, to rehearse a failure of the regression suite.

    DIR is the folder that `micbench sim serve` was given. Changes add up, and last until the server stops.
    """
    import pandas as pd

    from micbench.cli.sim import HEADING
    from micbench.report.text import one_line
    from micbench.rig.config.bench_reader import read_settings, read_text
    from micbench.rig.config.spelling import did_you_mean
    from micbench.signals.units import parse_quantity

    level_db, shift_hz = parse_quantity(level, "level"), parse_quantity(shift, "frequency")
    if abs(level_db) > MAX_LEVEL_DB or abs(shift_hz) > MAX_SHIFT_HZ:
        raise InputError(f"a change is at most {MAX_LEVEL_DB} dB and {MAX_SHIFT_HZ / 1e3:g} kHz either way")
    if not (level_db or shift_hz or os_build):
        raise InputError("say what to change, with --level, --shift or --os-build")
    path = folder / "bench.toml"
    if not read_text(path).startswith(HEADING.strip()):
        raise InputError(f"{path} was not written by `micbench sim serve`")
    settings = read_settings(path)
    if phone not in (names := [entry["name"] for entry in settings["phones"]]):
        raise InputError(f"{path} has no phone named {phone!r}{did_you_mean(phone, names)}")

    request = {"name": phone, "level_db": level_db, "shift_hz": shift_hz, "os_build": one_line(os_build)}
    try:
        truth = _ask_operator(settings["operator"]["address"], {"action": "change_phone", "change": request})
    except (OSError, ValueError) as error:
        raise InputError(
            f"no simulator answers for {folder}. Start it: micbench sim serve {folder}"
        ) from error
    pd.DataFrame(json.loads(truth)).to_csv(folder / "truth.csv", index=False)
    click.echo(f"Changed the simulated phone {phone}. {folder / 'truth.csv'} has its new figures.")


def _ask_operator(address: str, request: dict) -> str:
    url = urlsplit(address)
    with socket.create_connection((url.hostname, url.port or 0), TIMEOUT_S) as connection:
        connection.sendall(json.dumps(request).encode() + b"\n")
        return json.loads(connection.makefile("rb").readline())["answer"]
