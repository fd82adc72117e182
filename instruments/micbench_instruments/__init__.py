"""Drivers for the generator, sound card, meters, rails and turntables."""

from .base import REAL_CLOCK, Clock, Input, Instrument, Meter, Operator, Player, Rail, Reading, StreamReport
from .calibration import Calibration, read_calibration
from .dt8852 import Dt8852
from .errors import DropoutError, InstrumentError, LinkError, OutputOffError, OverloadError, SettingError
from .generator import Generator
from .grbl import Grbl, GrblTurntable
from .keysight import Keysight33500B
from .levels import Weighting, energy_mean_db, weighting_gain
from .loopback import check_loopback
from .microphone import MeasurementMicrophone
from .operators import OperatorMeter, OperatorRail, RemoteOperator, TerminalOperator
from .portaudio import Device
from .rigol import RigolDg
from .siglent import SiglentSdg
from .socket_player import SocketPlayer
from .sound_card import CardInfo, SoundCard, SoundInput, list_sound_cards
from .xl2 import Xl2

__all__ = [
    "REAL_CLOCK",
    "Calibration",
    "CardInfo",
    "Clock",
    "DropoutError",
    "Dt8852",
    "Generator",
    "Grbl",
    "GrblTurntable",
    "Input",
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
    "SoundInput",
    "StreamReport",
    "TerminalOperator",
    "Weighting",
    "Xl2",
    "check_loopback",
    "energy_mean_db",
    "list_sound_cards",
    "open_input",
    "open_player",
    "read_calibration",
    "weighting_gain",
]


def open_player(
    device: Device, rate_hz: int, clock: Clock = REAL_CLOCK, input_device: Device = None
) -> Player:
    """The card at "socket://HOST:PORT", or else the local card with these words in its name."""
    if str(device).startswith("socket://"):
        return SocketPlayer(str(device), rate_hz, clock)
    return SoundCard(device, rate_hz, input_device)


def open_input(device: Device, rate_hz: int, clock: Clock = REAL_CLOCK) -> Input:
    """Like `open_player`, for a device that only records, such as a USB microphone."""
    if str(device).startswith("socket://"):
        return SocketPlayer(str(device), rate_hz, clock)
    return SoundInput(device, rate_hz)
