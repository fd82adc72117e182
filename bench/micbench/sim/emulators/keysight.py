"""The Keysight 33500B's command set, from its Operating and Service Guide."""

import math
import re
from collections.abc import Callable

import numpy as np

from micbench.sim.emulators import generator_commands, scpi
from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.generator_channel import Channel
from micbench.sim.emulators.generator_commands import Commands, ScpiFirmware
from micbench.sim.emulators.keysight_channel import SETTINGS, KeysightChannel
from micbench.sim.emulators.scpi import Argument, ScpiError, Unit

TWO_CHANNELS = ("33510B", "33512B", "33520B", "33522B")
WITH_ARB = ("33511B", "33512B", "33521B", "33522B")
TWO_CHANNEL_SETTINGS = ("tracking", "frequency_coupled", "amplitude_coupled", "combined")
DAC_FULL_SCALE = 32767
MIN_POINTS, MAX_LISTED_POINTS = 8, 65_536
COMMANDS: Commands = {
    **generator_commands.COMMANDS,
    "*OPT?": ("list_options", 0, 0),
    "*TRG": ("trigger", 0, 0),
    "FORMat:BORDer": ("set_byte_order", 1, 1),
    "FORMat:BORDer?": ("get_byte_order", 0, 0),
    "[SOURce#:]APPLy:SINusoid": ("apply_sine", 0, 3),
    "[SOURce#:]DATA:ARBitrary": ("store_floats", 2, math.inf),
    "[SOURce#:]DATA:ARBitrary:DAC": ("store_codes", 2, math.inf),
    "[SOURce#:]DATA:VOLatile:CLEar": ("clear_memory", 0, 0),
    "[SOURce#:]DATA:VOLatile:FREE?": ("free_points", 0, 0),
    "[SOURce#:]DATA:VOLatile:CATalog?": ("list_arbs", 0, 0),
    "[SOURce#:]DATA:ATTRibute:POINts?": ("count_points", 0, 1),
    "[SOURce#:]FUNCtion:ARBitrary:POINts?": ("count_points", 0, 0),
    "[SOURce#:]FUNCtion:ARBitrary": ("select_arb", 1, 1),
    "[SOURce#:]FUNCtion:ARBitrary?": ("selected_arb", 0, 0),
}


class Keysight(ScpiFirmware):
    models = (*TWO_CHANNELS, "33509B", "33511B", "33519B", "33521B")
    settings, commands = SETTINGS, COMMANDS
    channels: list[KeysightChannel]

    def __init__(self, model: str, faults: Faults, now_s: Callable[[], float]) -> None:
        super().__init__(model, faults, now_s)
        self._byte_order = "NORM"
        max_frequency_hz = 20e6 if model < "33519B" else 30e6
        count = 2 if model in TWO_CHANNELS else 1
        self.channels = [KeysightChannel(max_frequency_hz, self._report) for _ in range(count)]

    def started_s(self) -> float | None:
        return self.channels[0].triggered_s

    def _report(self, number: int) -> None:
        self._queue(number)

    def _require_hardware(self, key: str, unit: Unit) -> None:
        needs_arb = "ARB" in unit.header or "DATA" in unit.header or "ARB" in unit.arguments
        if needs_arb and self._model not in WITH_ARB:
            raise ScpiError(-241)
        if key in TWO_CHANNEL_SETTINGS and self._model not in TWO_CHANNELS:
            raise ScpiError(-241)

    def _spell(self, value: bool | float) -> str:
        return str(int(value)) if isinstance(value, bool) else f"{min(value, scpi.INFINITY):+.15E}"

    def identify(self, _: Channel) -> str:
        return f"Agilent Technologies,{self._model},SIMULATED,4.00-1.19-2.00-58-00"

    def list_options(self, _: Channel) -> str:
        return '"0"'

    def reset(self, channel: Channel) -> None:
        self._byte_order = "NORM"
        super().reset(channel)

    def trigger(self, _: Channel) -> None:
        started = [channel.trigger(self._now_s()) for channel in self.channels]
        if not any(started):
            raise ScpiError(-211)

    def set_byte_order(self, _: Channel, argument: Argument) -> None:
        if not (order := scpi.choice(argument, ("NORMal", "SWAPped"))):
            raise ScpiError(-224)
        self._byte_order = order

    def get_byte_order(self, _: Channel) -> str:
        return self._byte_order

    def apply_sine(self, channel: KeysightChannel, *arguments: Argument) -> None:
        channel.values |= {"function": "SIN", "am": False, "burst": False, "trigger_source": "IMM"}
        for name, argument in zip(("frequency", "amplitude", "offset"), arguments, strict=False):
            self._set(channel, name, argument)
        for name, argument in (("frequency_mode", "CW"), ("autorange", "ON"), ("output", "ON")):
            self._set(channel, name, argument)

    def store_floats(self, channel: KeysightChannel, name: Argument, *data: Argument) -> None:
        self._store(channel, name, data, "f4", 1)

    def store_codes(self, channel: KeysightChannel, name: Argument, *data: Argument) -> None:
        self._store(channel, name, data, "i2", DAC_FULL_SCALE)

    def _store(
        self, channel: KeysightChannel, name: Argument, data: tuple[Argument, ...], kind: str, full_scale: int
    ) -> None:
        if not (isinstance(name, str) and re.fullmatch(r"[A-Z]\w{0,11}", name)):
            raise ScpiError(-224)
        if isinstance(block := data[0], bytes):
            dtype = np.dtype((">" if self._byte_order == "NORM" else "<") + kind)
            if len(data) > 1 or len(block) % dtype.itemsize:
                raise ScpiError(-161)
            samples = np.frombuffer(block, dtype)
        elif len(data) > MAX_LISTED_POINTS:
            raise ScpiError(-223)
        else:
            samples = np.array([scpi.number(text) for text in data])
        if len(samples) < MIN_POINTS or not -full_scale <= samples.min() <= samples.max() <= full_scale:
            raise ScpiError(-222)
        channel.store(name, samples.astype(np.float32) / full_scale)

    def clear_memory(self, channel: KeysightChannel) -> None:
        channel.clear_memory()

    def free_points(self, channel: KeysightChannel) -> str:
        return f"{channel.free_points():+d}"

    def list_arbs(self, channel: KeysightChannel) -> str:
        return ",".join(f'"{name}"' for name in channel.arbs)

    def count_points(self, channel: KeysightChannel, name: Argument | None = None) -> str:
        return f"{len(channel.arbs[_stored(channel, name or channel.arb_name)]):+d}"

    def select_arb(self, channel: KeysightChannel, name: Argument) -> None:
        channel.arb_name = _stored(channel, name)

    def selected_arb(self, channel: KeysightChannel) -> str:
        return f'"{channel.arb_name}"'


def _stored(channel: KeysightChannel, name: Argument) -> str:
    if not isinstance(name, str) or (bare := name.strip("\"'")) not in channel.arbs:
        raise ScpiError(785)
    return bare
