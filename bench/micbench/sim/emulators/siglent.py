"""The command set of Siglent's SDG1000X and SDG2000X. They clamp or ignore a bad value in silence."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from micbench.sim.emulators import generator_channel, scpi
from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.generator_channel import MAX_PEAK_V, Channel, Setting
from micbench.sim.emulators.generator_commands import Firmware
from micbench.sim.ports import Drive

EXTERNAL_DEPTH = 5 / 6  # Full depth takes 6 V, and a Drive's is that which 5 V gives.
_COMMON = generator_channel.SETTINGS
SETTINGS = _COMMON | {
    "load": replace(_COMMON["load"], default=math.inf, low=50, high=100_000),
    "amplitude": replace(_COMMON["amplitude"], default=4.0),
    "probe": replace(_COMMON["probe"], low=0.001, high=20_000),
    "ceiling": Setting("", 2 * MAX_PEAK_V, low=1, high=2 * MAX_PEAK_V),
    "modulation": Setting("", "AM"),
    "harmonics": Setting("", False),
}
LONG_HEADERS = {"OUTPUT": "OUTP", "BASIC_WAVE": "BSWV", "MODULATEWAVE": "MDWV"}
MODULATIONS = ("AM", "DSBAM", "FM", "PM", "PWM", "ASK", "FSK", "PSK")
SWITCH = {"ON": True, "OFF": False}
SHAPES = {"SINE": "SIN", "SQUARE": "SQU", "RAMP": "RAMP", "PULSE": "PULS", "NOISE": "NOIS", "DC": "DC"}
# Each parameter's setting, and its keywords or its unit. One with no name stands alone after the header.
Parameters = Mapping[str, tuple[str, Mapping[str, Any] | str]]
CARRIER: Parameters = {
    "WVTP": ("function", SHAPES),
    "FRQ": ("frequency", "HZ"),
    "AMP": ("amplitude", "V"),
    "OFST": ("offset", "V"),
    "PHSE": ("phase", ""),
}
SOURCE: Parameters = {"SRC": ("am_source", {"INT": "INT", "EXT": "EXT"})}
INTERNAL: Parameters = {
    "MDSP": ("am_function", SHAPES),
    **SOURCE,
    "FRQ": ("probe", "HZ"),
    "DEPTH": ("depth", ""),
}
HEADERS: dict[str, Parameters] = {
    "OUTP": {
        "": ("output", SWITCH),
        "LOAD": ("load", ""),
        "PLRT": ("polarity", {"NOR": "NORM", "INVT": "INV"}),
    },
    "BSWV": {**CARRIER, "MAX_OUTPUT_AMP": ("ceiling", "V")},
    "SWWV": {"STATE": ("sweep", SWITCH)},
    "BTWV": {"STATE": ("burst", SWITCH)},
    "HARM": {"HARMSTATE": ("harmonics", SWITCH)},
    "CMBN": {"": ("combined", {"ON": "CH2", "OFF": "NONE"})},
    "COUP": {
        "TRACE": ("tracking", {"ON": "ON", "OFF": "OFF"}),
        "FCOUP": ("frequency_coupled", SWITCH),
        "ACOUP": ("amplitude_coupled", SWITCH),
    },
}
_MESSAGE = re.compile(r"(?:C([12]):)?([A-Z_*]+)(\?)?(?:\s+(.*))?")


class Siglent(Firmware):
    """The SDG1032X answers as the programming guide shows, and the SDG2042X as real ones were seen to."""

    models = ("SDG1032X", "SDG2042X")

    def __init__(self, model: str, faults: Faults, now_s: Callable[[], float]) -> None:
        super().__init__(model, faults, now_s)
        self.channels = [Channel(SETTINGS, 30e6, self._report) for _ in range(2)]

    def execute(self, message: scpi.Message, after_command: Callable[[], None]) -> str | None:
        answer = None
        if match := _MESSAGE.fullmatch(message.text.upper()):
            number, header, is_query, arguments = match.groups()
            header = LONG_HEADERS.get(header, header)
            if bool(number) != (header == "COUP" or header.startswith("*")):
                channel = self.channels[int(number or 1) - 1]
                if not is_query:
                    self._command(channel, header, map(str.strip, (arguments or "").split(",")))
                elif (answer := self._answer(channel, header)) and not header.startswith("*"):
                    answer = f"C{number}:{header} {answer}" if number else f"{header} {answer}"
        after_command()
        return answer

    def drive(self) -> Drive:
        values, drive = self.channels[0].values, super().drive()
        if values["harmonics"] or (values["am"] and values["modulation"] not in ("AM", "DSBAM")):
            return Drive()
        return replace(drive, depth=EXTERNAL_DEPTH) if drive.modulation == "external" else drive

    def _command(self, channel: Channel, header: str, words: Iterator[str]) -> None:
        if header == "*RST":
            for other in self.channels:
                other.reset()
        parameters = HEADERS.get(header, {})
        for word in words:
            if header == "MDWV":
                parameters = self._modulation_parameters(channel, word, parameters)
            if word in parameters:
                self._set(channel, *parameters[word], next(words, ""))
            elif "" in parameters:
                self._set(channel, *parameters[""], word)

    def _modulation_parameters(self, channel: Channel, word: str, so_far: Parameters) -> Parameters:
        """What may follow this word of an MDWV command. Only STATE is taken while modulation is off."""
        if word == "STATE":
            return {"STATE": ("am", SWITCH)}
        if not channel.values["am"]:
            return {}
        if word in MODULATIONS:
            channel.values |= {"modulation": word, "suppressed_carrier": word == "DSBAM"}
        elif word == "CARR" or so_far is CARRIER:
            return CARRIER
        elif not so_far:
            return {}
        return INTERNAL if channel.values["am_source"] == "INT" else SOURCE

    def _set(self, channel: Channel, name: str, spelling: Mapping[str, Any] | str, word: str) -> None:
        with contextlib.suppress(KeyError, ValueError):
            if not isinstance(spelling, str):
                value = spelling[word]
            elif (name, word) == ("load", "HZ"):
                value = math.inf
            elif not math.isfinite(value := float(word.removesuffix(spelling))):
                return
            self._change(channel, name, value)
            if name == "ceiling":  # There is one for both channels.
                for other in self.channels:
                    other.set(name, value)
            for other in self.channels:
                if other.get("amplitude") > other.values["ceiling"]:
                    other.set("amplitude", other.values["ceiling"])

    def _answer(self, channel: Channel, header: str) -> str | None:
        is_2000x, values = self._model.startswith("SDG2"), channel.values
        match header:
            case "*IDN":
                return f"Siglent Technologies, {self._model}, SIMULATED, 1.01.01.33"
            case "*OPC":
                return "1"
            case "MDWV" if values["am"]:
                source = _listed(channel, INTERNAL if values["am_source"] == "INT" else SOURCE)
                state = f"STATE,ON,{values['modulation']}" if is_2000x else f"{values['modulation']},STATE,ON"
                return f"{state},{source},CARR,{_listed(channel, CARRIER)}"
            case "MDWV":
                return "STATE,OFF"
            case "BSWV" if not is_2000x:
                return _listed(channel, CARRIER)
            case "OUTP" if is_2000x:
                return _listed(channel, HEADERS[header]).replace("PLRT", "POWERON_STATE,OFF,PLRT")
        return _listed(channel, HEADERS[header]) if header in HEADERS else None


def _listed(channel: Channel, parameters: Parameters) -> str:
    words = []
    for parameter, (name, spelling) in parameters.items():
        value = channel.get(name)
        if isinstance(spelling, str):
            word = "HZ" if value == math.inf else f"{value:.{6 if spelling == 'V' else 10}g}{spelling}"
        else:
            word = next(keyword for keyword, meaning in spelling.items() if meaning == value)
        words += [parameter, word]
        if name == "amplitude":
            words += ["AMPVRMS", f"{value / math.sqrt(8):.4g}Vrms"]
    return ",".join(filter(None, words))
