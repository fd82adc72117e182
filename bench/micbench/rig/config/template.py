"""The commented bench file that `micbench init` writes."""

from importlib.resources import files
from pathlib import Path
from string import Template

import tomli_w

from micbench.errors import InputError
from micbench.rig.drivers.inventory import Inventory, Listing


def fill_template(inventory: Inventory) -> str:
    """Devices' names go in only as TOML strings, which cannot end a line or a comment."""
    phones = [
        "\n[[phones]]\n" + tomli_w.dumps({"name": serial, "adb": address, "offset_m": 0.0})
        for address, serial in inventory.phones.descriptions.items()
    ]
    template = Template((files(__package__) / "bench_template.toml").read_text(encoding="utf-8"))
    return template.substitute(
        cards=_choices("device", inventory.cards, "the card's name"),
        card_inputs=_choices("input_device", inventory.inputs, "the input's name"),
        inputs=_choices("device", inventory.inputs, "the input's name"),
        ports=_choices("port", inventory.ports, "/dev/ttyUSB0"),
        phones="".join(phones),
    )


def _choices(key: str, listing: Listing, example: str) -> str:
    return "\n".join(
        f"# {tomli_w.dumps({key: value}).strip()}" for value in listing.descriptions or [example]
    )


def write_template(path: Path, inventory: Inventory) -> None:
    text = fill_template(inventory)
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} exists, and is left as it is. Give another name for a new one") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
