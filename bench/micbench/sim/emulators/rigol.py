"""The command set of Rigol's DG1000Z, DG800 and DG900, with the quirks reported of a DG1062Z."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from micbench.sim.emulators import generator_channel, generator_commands, scpi
from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.generator_channel import SOURCE, Channel, Setting, sine_drive
from micbench.sim.emulators.generator_commands import Commands, ScpiFirmware
from micbench.sim.emulators.scpi import Argument, ScpiError, Unit
from micbench.sim.ports import Drive

SETTLE_S = 0.045  # A gap of 30 ms was too short, and one of 50 ms enough.
LIMITS = ("limit_high", "limit_low", "limited")
WITHOUT_LIMITS = ("DG1022Z",)  # Whether the DG1000Z has them is not known, so both cases are offered.
ONE_CHANNEL = ("DG811",)
_COMMON = generator_channel.SETTINGS
_HEADERS = {
    "load": "OUTPut#:(?:LOAD|IMPedance)",
    "limit_high": "OUTPut#:VOLLimit:HIGH",
    "limit_low": "OUTPut#:VOLLimit:LOW",
    "limited": "OUTPut#:VOLLimit[:STATe]",
    "frequency_coupled": "COUPling#:FREQuency[:STATe]",
    "amplitude_coupled": "COUPling#:AMPL[:STATe]",
    "combined": "(?!)",  # It has no such command.
    "sum": SOURCE + "SUM[:STATe]",
    "burst": SOURCE + "BURSt[:STATe]",
} | {
    name: _COMMON[name].header.replace(SOURCE, SOURCE + "[MOD:]")
    for name in ("am", "depth", "am_source", "suppressed_carrier", "am_function", "probe", "fm")
}
SETTINGS = {
    name: replace(setting, header=_HEADERS.get(name, setting.header)) for name, setting in _COMMON.items()
}
SETTINGS |= {
    "load": replace(SETTINGS["load"], default=math.inf),
    "amplitude": replace(SETTINGS["amplitude"], default=5.0),
    "probe": replace(SETTINGS["probe"], low=0.002, high=1e6),
    "sync": Setting("OUTPut#:SYNC[:STATe]", False),
    "harmonics": Setting(SOURCE + "HARMonic[:STATe]", False),
}
COMMANDS: Commands = {
    **generator_commands.COMMANDS,
    "[SOURce#:]APPLy:SINusoid": ("apply_sine", 0, 4),
    "[SOURce#:]MOD[:STATe]": ("switch_modulation", 1, 1),
    "[SOURce#:]MOD[:STATe]?": ("is_modulated", 0, 0),
}


class Rigol(ScpiFirmware):
    """A setting reads back at once, but reaches the connector later, and never if a command comes between."""

    models = ("DG1062Z", "DG1022Z", "DG811", "DG812", "DG952")
    settings, commands = SETTINGS, COMMANDS
    relay_s = 0.1
    error_format = '{:d},"{}"'

    def __init__(self, model: str, faults: Faults, now_s: Callable[[], float]) -> None:
        super().__init__(model, faults, now_s)
        count = 1 if model in ONE_CHANNEL else 2
        self.channels = [Channel(SETTINGS, 25e6, self._report) for _ in range(count)]
        self._is_hung = False
        self._at_connector = dict(self.channels[0].values)
        self._pending: dict[str, Any] = {}
        self._due_s = 0.0

    def execute(self, message: scpi.Message, after_command: Callable[[], None]) -> str | None:
        self._is_hung |= ";" in message.text
        if self._is_hung:
            return None
        if "?" in message.text:
            return super().execute(message, after_command)
        self._settle()
        before = dict(self.channels[0].values)
        self._pending = {}
        super().execute(message, after_command)
        self._pending = {
            name: value for name, value in self.channels[0].values.items() if value != before[name]
        }
        self._due_s = self._now_s() + SETTLE_S
        return None

    def drive(self) -> Drive:
        self._settle()
        values = self._at_connector | {"output": self.channels[0].values["output"]}
        return Drive() if values["harmonics"] else sine_drive(values)

    def _settle(self) -> None:
        if self._now_s() >= self._due_s:
            self._at_connector |= self._pending

    def _require_hardware(self, key: str, unit: Unit) -> None:
        if key in LIMITS and self._model in WITHOUT_LIMITS:
            raise ScpiError(-113)

    def _spell(self, value: bool | float) -> str:
        return ("ON" if value else "OFF") if isinstance(value, bool) else f"{min(value, scpi.INFINITY):.6E}"

    def identify(self, _: Channel) -> str:
        return f"Rigol Technologies,{self._model},SIMULATED,03.01.12  "

    def confirm_done(self, channel: Channel) -> str | None:
        return None if channel.values["burst"] else "1"

    def apply_sine(self, channel: Channel, *arguments: Argument) -> None:
        """Unlike Keysight's, it leaves the output as it is."""
        channel.set("function", "SIN")
        for name, argument in zip(("frequency", "amplitude", "offset", "phase"), arguments, strict=False):
            self._set(channel, name, argument)

    def switch_modulation(self, channel: Channel, argument: Argument) -> None:
        channel.set("fm", False)
        self._set(channel, "am", argument)

    def is_modulated(self, channel: Channel) -> str:
        return self._spell(channel.values["am"] or channel.values["fm"])
