"""Drivers for the generator, sound card, meters and rails."""

from .base import REAL_CLOCK, Clock, Instrument, Meter, Operator, Player, Rail, Reading, StreamReport
from .calibration import Calibration, read_calibration
from .dt8852 import Dt8852
from .errors import DropoutError, InstrumentError, LinkError, OutputOffError, OverloadError, SettingError
from .generator import Generator
from .grbl import Grbl
from .keysight import Keysight33500B
from .levels import Weighting, energy_mean_db, weighting_gain
from .loopback import check_loopback
from .microphone import MeasurementMicrophone
from .operators import OperatorMeter, OperatorRail, RemoteOperator, TerminalOperator
from .rigol import RigolDg
from .siglent import SiglentSdg
from .socket_player import SocketPlayer
from .sound_card import CardInfo, SoundCard, list_sound_cards

__all__ = [
    "REAL_CLOCK",
    "Calibration",
    "CardInfo",
    "Clock",
    "DropoutError",
    "Dt8852",
    "Generator",
    "Grbl",
    "Instrument",
    "InstrumentError",
    "Keysight33500B",
    "LinkError",
    "MeasurementMicrophone",
    "Meter",
    "Operator",
    "OperatorMeter",
    "OperatorRail",
    "OutputOffError",
    "OverloadError",
    "Player",
    "Rail",
    "Reading",
    "RemoteOperator",
    "RigolDg",
    "SettingError",
    "SiglentSdg",
    "SocketPlayer",
    "SoundCard",
    "StreamReport",
    "TerminalOperator",
    "Weighting",
    "check_loopback",
    "energy_mean_db",
    "list_sound_cards",
    "open_player",
    "read_calibration",
    "weighting_gain",
]


def open_player(device: str | int | None, rate_hz: int, clock: Clock = REAL_CLOCK) -> Player:
    """The card at "socket://HOST:PORT", or else the local card with these words in its name."""
    if isinstance(device, str) and device.startswith("socket://"):
        return SocketPlayer(device, rate_hz, clock)
    return SoundCard(device, rate_hz)
