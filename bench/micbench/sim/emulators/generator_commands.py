"""What generators' command sets share: channels that a fault can strike, and SCPI with an error queue."""

import functools
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from micbench.sim.emulators import scpi
from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.generator_channel import OUT_OF_RANGE, Channel, Setting
from micbench.sim.emulators.scpi import Argument, ScpiError, Unit
from micbench.sim.ports import Drive

QUEUE_LENGTH = 20
OVERLOAD = 100
# Each header, with the method that runs it and the least and most arguments that it takes.
Commands = Mapping[str, tuple[str, int, float]]
COMMANDS: Commands = {
    "*IDN?": ("identify", 0, 0),
    "*OPC?": ("confirm_done", 0, 0),
    "*WAI": ("wait", 0, 0),
    "*STB?": ("status_byte", 0, 0),
    "*CLS": ("clear_errors", 0, 0),
    "*RST": ("reset", 0, 0),
    "SYSTem:ERRor[:NEXT]?": ("next_error", 0, 0),
}


class Firmware(ABC):
    """One make's command set, and the channels behind it. Channel 1 feeds the amplifier."""

    models: ClassVar[Sequence[str]]
    relay_s: ClassVar[float] = 0.0
    channels: Sequence[Channel]

    def __init__(self, model: str, faults: Faults, now_s: Callable[[], float]) -> None:
        self._model, self._faults, self._now_s = model, faults, now_s

    @abstractmethod
    def execute(self, message: scpi.Message, after_command: Callable[[], None]) -> str | None:
        """Run a message and return its answer, if it has one."""

    def drive(self) -> Drive:
        """What channel 1's connector carries now."""
        return self.channels[0].drive()

    def started_s(self) -> float | None:
        """When the waveform that is playing was triggered."""
        return None

    def _change(self, channel: Channel, name: str, value: Any) -> None:
        if name == "frequency" and self._faults.strikes("clamped_value"):
            value = 0.9 * value
            self._report(OUT_OF_RANGE)
        if name == "output" and value and self._faults.strikes("overload"):
            value = False
            self._report(OVERLOAD)
        channel.set(name, value)
        if name in ("frequency", "amplitude") and any(
            other.values[f"{name}_coupled"] or other.values["tracking"] != "OFF" for other in self.channels
        ):
            for other in self.channels:
                other.set(name, value)

    def _report(self, number: int) -> None:
        """Note an error. Without a queue it is lost."""
        return None


class ScpiFirmware(Firmware):
    settings: ClassVar[Mapping[str, Setting]]
    commands: ClassVar[Commands]
    error_format: ClassVar[str] = '{:+d},"{}"'

    def __init__(self, model: str, faults: Faults, now_s: Callable[[], float]) -> None:
        super().__init__(model, faults, now_s)
        self._errors: list[int] = []
        self.power_on_errors: list[int] = []  # They follow the others, and *CLS leaves them.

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
                    self._queue(error.number)
                after_command()
        except ScpiError as error:
            self._queue(error.number)
        return ";".join(filter(None, answers)) or None

    @classmethod
    @functools.lru_cache(maxsize=1024)
    def _look_up(cls, header: str, is_query: bool) -> tuple[str, int]:
        """A key of `settings` or of `commands`, and the channel's number."""
        specs = {name: setting.header for name, setting in cls.settings.items()}
        specs |= {spec: spec.removesuffix("?") for spec in cls.commands if spec.endswith("?") == is_query}
        for key, spec in specs.items():
            if match := re.fullmatch(scpi.pattern(spec), header):
                return key, int(next(filter(None, match.groups()), 1))
        raise ScpiError(-113)

    def _execute_unit(self, unit: Unit) -> str | None:
        key, number = self._look_up(unit.header, unit.is_query)
        if not 1 <= number <= len(self.channels):
            raise ScpiError(-241 if number == 2 else -114)
        self._require_hardware(key, unit)
        method, least, most = self.commands.get(key, (None, int(not unit.is_query), 1))
        if not least <= len(unit.arguments) <= most:
            raise ScpiError(-109 if len(unit.arguments) < least else -108)
        channel = self.channels[number - 1]
        if method:
            return getattr(self, method)(channel, *unit.arguments)
        return (self._get if unit.is_query else self._set)(channel, key, *unit.arguments)

    @abstractmethod
    def _require_hardware(self, key: str, unit: Unit) -> None:
        """Raise if this model lacks what the command needs."""

    @abstractmethod
    def _spell(self, value: bool | float) -> str: ...

    def _get(self, channel: Channel, name: str, bound: Argument | None = None) -> str:
        value = channel.get(name)
        if bound is not None:
            end = scpi.choice(bound, ("MINimum", "MAXimum"))
            if not (end and isinstance(value, float)):
                raise ScpiError(-108)
            value = channel.bounds(name)[end == "MAX"]
        return value if isinstance(value, str) else self._spell(value)

    def _set(self, channel: Channel, name: str, argument: Argument) -> None:
        self._change(channel, name, self._parse(channel, name, argument))

    def _parse(self, channel: Channel, name: str, argument: Argument) -> bool | str | float:
        setting = self.settings[name]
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
        return math.inf if value >= scpi.INFINITY else value

    def _queue(self, number: int) -> None:
        if len(self._errors) < QUEUE_LENGTH:
            self._errors.append(number)
        else:
            self._errors[-1] = -350

    def confirm_done(self, _: Channel) -> str | None:
        return "1"

    def wait(self, _: Channel) -> None:
        """Commands already run one after another."""

    def status_byte(self, _: Channel) -> str:
        return "+4" if self._errors else "+0"

    def clear_errors(self, _: Channel) -> None:
        self._errors.clear()

    def next_error(self, _: Channel) -> str:
        queue = self._errors or self.power_on_errors
        number = queue.pop(0) if queue else 0
        return self.error_format.format(number, scpi.ERROR_TEXTS.get(number, "No error"))

    def reset(self, _: Channel) -> None:
        for channel in self.channels:
            channel.reset()
