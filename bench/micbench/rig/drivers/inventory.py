"""What is plugged into this computer. Nothing is opened for use, and nothing is looked for on a network."""

from collections.abc import Callable
from dataclasses import dataclass, field

from serial.tools.list_ports import comports

from micbench_devices import PhoneError, list_usb_phones
from micbench_instruments import CardInfo, InstrumentError, list_sound_cards


@dataclass(frozen=True)
class Listing:
    descriptions: dict[str, str] = field(default_factory=dict)  # By the value that a bench file takes.
    problem: str = ""  # Why they could not be listed, with the cure.


@dataclass(frozen=True)
class Inventory:
    phones: Listing
    cards: Listing
    inputs: Listing
    ports: Listing

    def by_title(self) -> dict[str, Listing]:
        return {
            "USB phones": self.phones,
            "Sound cards": self.cards,
            "Sound inputs": self.inputs,
            "Serial ports": self.ports,
        }


def take_inventory() -> Inventory:
    return Inventory(
        phones=_listing(lambda: {f"usb:{serial}": serial for serial in list_usb_phones()}),
        cards=_listing(lambda: {card.name: str(card) for card in _cards() if card.outputs >= 2}),
        inputs=_listing(lambda: {card.name: str(card) for card in _cards() if card.inputs}),
        ports=_listing(lambda: {port.device: f"{port.device} ({port.description})" for port in comports()}),
    )


def _cards() -> list[CardInfo]:
    """Windows lists each card several times, and WASAPI is the way to it that does not resample unasked."""
    return sorted(list_sound_cards(), key=lambda card: "WASAPI" not in card.name)


def _listing(find: Callable[[], dict[str, str]]) -> Listing:
    try:
        return Listing(find())
    except (PhoneError, InstrumentError) as error:
        return Listing(problem=f"not listed: {error}")
