"""The 33500B's command set: what each header does to its channels, and what it answers."""

import functools
import math
import re
from collections.abc import Callable

import numpy as np

from micbench.sim.emulators import scpi
from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.generator_channel import SETTINGS, Channel
from micbench.sim.emulators.scpi import Argument, ScpiError, Unit

TWO_CHANNELS = ("33510B", "33512B", "33520B", "33522B")
WITH_ARB = ("33511B", "33512B", "33521B", "33522B")
MODELS = (*TWO_CHANNELS, "33509B", "33511B", "33519B", "33521B")
QUEUE_LENGTH = 20
DAC_FULL_SCALE = 32767
MIN_POINTS, MAX_LISTED_POINTS = 8, 65_536
# Each header, with its method of Generator and the least and most arguments that it takes.
COMMANDS = {
    "*IDN?": ("identify", 0, 0),
    "*OPT?": ("list_options", 0, 0),
    "*OPC?": ("confirm_done", 0, 0),
    "*WAI": ("wait", 0, 0),
    "*STB?": ("status_byte", 0, 0),
    "*CLS": ("clear_errors", 0, 0),
    "*RST": ("reset", 0, 0),
    "*TRG": ("trigger", 0, 0),
    "SYSTem:ERRor[:NEXT]?": ("next_error", 0, 0),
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


@functools.lru_cache(maxsize=1024)
def _look_up(header: str, is_query: bool) -> tuple[str, int]:
    """A key of SETTINGS or of COMMANDS, and the channel's number."""
    specs = {name: setting.header for name, setting in SETTINGS.items()}
    specs |= {spec: spec.removesuffix("?") for spec in COMMANDS if spec.endswith("?") == is_query}
    for key, spec in specs.items():
        if match := re.fullmatch(scpi.pattern(spec), header):
            return key, int(next(filter(None, match.groups()), 1))
    raise ScpiError(-113)


class Generator:
    def __init__(self, model: str, faults: Faults, now_s: Callable[[], float]) -> None:
        if model not in MODELS:
            raise ValueError(f"unknown model {model!r}; choose from {', '.join(MODELS)}")
        self._model, self._faults, self._now_s = model, faults, now_s
        self._errors: list[int] = []
        self._byte_order = "NORM"
        max_frequency_hz = 20e6 if model < "33519B" else 30e6
        self.channels = [Channel(max_frequency_hz, self._report) for _ in range(1 + (model in TWO_CHANNELS))]

    def execute(self, message: scpi.Message, after_command: Callable[[], None]) -> str | None:
        """A query that fails has no answer, and a command that cannot be parsed ends its message."""
        answers = []
        try:
            for unit in scpi.units(message):
                try:
                    answers.append(self._execute_unit(unit))
                except ScpiError as error:
                    if -200 < error.number <= -100:
                        raise
                    self._report(error.number)
                after_command()
        except ScpiError as error:
            self._report(error.number)
        return ";".join(filter(None, answers)) or None

    def _execute_unit(self, unit: Unit) -> str | None:
        key, number = _look_up(unit.header, unit.is_query)
        if not 1 <= number <= len(self.channels):
            raise ScpiError(-241 if number == 2 else -114)
        if self._model not in WITH_ARB and ("ARB" in unit.header or "DATA" in unit.header):
            raise ScpiError(-241)
        method, least, most = COMMANDS.get(key, (None, int(not unit.is_query), 1))
        if not least <= len(unit.arguments) <= most:
            raise ScpiError(-109 if len(unit.arguments) < least else -108)
        channel = self.channels[number - 1]
        if method:
            return getattr(self, method)(channel, *unit.arguments)
        return (self._get if unit.is_query else self._set)(channel, key, *unit.arguments)

    def _get(self, channel: Channel, name: str, bound: Argument | None = None) -> str:
        value = channel.get(name)
        if bound is not None:
            end = scpi.choice(bound, ("MINimum", "MAXimum"))
            if not (end and isinstance(value, float)):
                raise ScpiError(-108)
            value = channel.bounds(name)[end == "MAX"]
        if isinstance(value, bool):
            return str(int(value))
        return value if isinstance(value, str) else scpi.real(value)

    def _set(self, channel: Channel, name: str, argument: Argument) -> None:
        value = self._parse(channel, name, argument)
        if value == "ARB" and self._model not in WITH_ARB:
            raise ScpiError(-241)
        if name == "frequency" and self._faults.strikes("clamped_value"):
            value = 0.9 * float(value)
            self._report(-222)
        if name == "output" and value and self._faults.strikes("overload"):
            value = False
            self._report(100)
        channel.set(name, value)

    def _parse(self, channel: Channel, name: str, argument: Argument) -> bool | str | float:
        setting = SETTINGS[name]
        if isinstance(setting.default, bool):
            if argument not in ("ON", "OFF", "1", "0") and (name, argument) != ("autorange", "ONCE"):
                raise ScpiError(-224)
            return argument in ("ON", "1")
        if setting.choices:
            if not (keyword := scpi.choice(argument, setting.choices.split())):
                raise ScpiError(-224)
            return keyword
        match scpi.choice(argument, ("MINimum", "MAXimum", "DEFault", "INFinity")):
            case "MIN" | "MAX" as end:
                return float(channel.bounds(name)[end == "MAX"])
            case "DEF":
                return setting.default / (2 if setting.unit == "V" else 1)
            case "INF":
                return math.inf
        value = scpi.number(argument, setting.unit)
        return math.inf if value >= 9.9e37 else value

    def _report(self, number: int) -> None:
        if len(self._errors) < QUEUE_LENGTH:
            self._errors.append(number)
        else:
            self._errors[-1] = -350

    def identify(self, _: Channel) -> str:
        return f"Agilent Technologies,{self._model},SIMULATED,4.00-1.19-2.00-58-00"

    def list_options(self, _: Channel) -> str:
        return '"0"'

    def confirm_done(self, _: Channel) -> str:
        return "1"

    def wait(self, _: Channel) -> None:
        """Commands already run one after another."""

    def status_byte(self, _: Channel) -> str:
        return "+4" if self._errors else "+0"

    def clear_errors(self, _: Channel) -> None:
        self._errors.clear()

    def next_error(self, _: Channel) -> str:
        number = self._errors.pop(0) if self._errors else 0
        return f'{number:+d},"{scpi.ERROR_TEXTS.get(number, "No error")}"'

    def reset(self, _: Channel) -> None:
        self._byte_order = "NORM"
        for channel in self.channels:
            channel.reset()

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

    def apply_sine(self, channel: Channel, *arguments: Argument) -> None:
        channel.values |= {"function": "SIN", "am": False, "burst": False, "trigger_source": "IMM"}
        for name, argument in zip(("frequency", "amplitude", "offset"), arguments, strict=False):
            self._set(channel, name, argument)
        for name, argument in (("frequency_mode", "CW"), ("autorange", "ON"), ("output", "ON")):
            self._set(channel, name, argument)

    def store_floats(self, channel: Channel, name: Argument, *data: Argument) -> None:
        self._store(channel, name, data, "f4", 1)

    def store_codes(self, channel: Channel, name: Argument, *data: Argument) -> None:
        self._store(channel, name, data, "i2", DAC_FULL_SCALE)

    def _store(
        self, channel: Channel, name: Argument, data: tuple[Argument, ...], kind: str, full_scale: int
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

    def clear_memory(self, channel: Channel) -> None:
        channel.clear_memory()

    def free_points(self, channel: Channel) -> str:
        return f"{channel.free_points():+d}"

    def list_arbs(self, channel: Channel) -> str:
        return ",".join(f'"{name}"' for name in channel.arbs)

    def count_points(self, channel: Channel, name: Argument | None = None) -> str:
        return f"{len(channel.arbs[_stored(channel, name or channel.arb_name)]):+d}"

    def select_arb(self, channel: Channel, name: Argument) -> None:
        channel.arb_name = _stored(channel, name)

    def selected_arb(self, channel: Channel) -> str:
        return f'"{channel.arb_name}"'


def _stored(channel: Channel, name: Argument) -> str:
    if not isinstance(name, str) or (bare := name.strip("\"'")) not in channel.arbs:
        raise ScpiError(785)
    return bare
