"""One channel of a generator: its settings, how they constrain each other, and what its connector carries."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from micbench.sim.ports import Drive

SOURCE_OHM = 50
MAX_PEAK_V = 10.0  # Open circuit, as all voltages are kept here.
MIN_VPP = 0.002
SETTINGS_CONFLICT, OUT_OF_RANGE = -221, -222
# These exclude one another.
MODES = ("am", "fm", "pm", "fsk", "bpsk", "pwm", "sum", "burst", "sweep")


@dataclass(frozen=True)
class Setting:
    """A switch if its default is a bool, a keyword if it has choices, and otherwise a number."""

    header: str  # In SCPI, as manuals print it.
    default: Any
    choices: str = ""
    low: float = 0.0
    high: float = 0.0
    unit: str = ""


SOURCE = "[SOURce#:]"
SHAPES = "SINusoid SQUare TRIangle RAMP PULSe PRBS NOISe ARB"
# What generators of every make have.
SETTINGS = {
    "output": Setting("OUTPut#[:STATe]", False),
    "load": Setting("OUTPut#:LOAD", 50.0, low=1, high=10_000, unit="OHM"),
    "polarity": Setting("OUTPut#:POLarity", "NORM", "NORMal INVerted"),
    "function": Setting(SOURCE + "FUNCtion", "SIN", SHAPES + " DC"),
    "frequency": Setting(SOURCE + "FREQuency", 1000.0, low=1e-6, high=30e6, unit="HZ"),
    "phase": Setting(SOURCE + "PHASe", 0.0, low=-360, high=360, unit="DEG"),
    "amplitude": Setting(SOURCE + "VOLTage", 0.2, unit="V"),
    "offset": Setting(SOURCE + "VOLTage:OFFSet", 0.0, unit="V"),
    "voltage_unit": Setting(SOURCE + "VOLTage:UNIT", "VPP", "VPP VRMS"),
    "autorange": Setting(SOURCE + "VOLTage:RANGe:AUTO", True),
    "limit_high": Setting(SOURCE + "VOLTage:LIMit:HIGH", MAX_PEAK_V, "", -MAX_PEAK_V, MAX_PEAK_V, "V"),
    "limit_low": Setting(SOURCE + "VOLTage:LIMit:LOW", -MAX_PEAK_V, "", -MAX_PEAK_V, MAX_PEAK_V, "V"),
    "limited": Setting(SOURCE + "VOLTage:LIMit:STATe", False),
    "am": Setting(SOURCE + "AM:STATe", False),
    "depth": Setting(SOURCE + "AM[:DEPTh]", 100.0, high=120, unit="PCT"),
    "am_source": Setting(SOURCE + "AM:SOURce", "INT", "INTernal EXTernal CH1 CH2"),
    "suppressed_carrier": Setting(SOURCE + "AM:DSSC", False),
    "am_function": Setting(SOURCE + "AM:INTernal:FUNCtion", "SIN", SHAPES + " NRAMp"),
    "probe": Setting(SOURCE + "AM:INTernal:FREQuency", 100.0, low=1e-6, high=30e6, unit="HZ"),
    "fm": Setting(SOURCE + "FM:STATe", False),
    "sum": Setting(SOURCE + "SUM:STATe", False),
    "sweep": Setting(SOURCE + "SWEep:STATe", False),
    "burst": Setting(SOURCE + "BURSt:STATe", False),
    "output_mode": Setting("OUTPut#:MODE", "NORM", "NORMal GATed"),
    "tracking": Setting(SOURCE + "TRACk", "OFF", "ON OFF INVerted"),
    "frequency_coupled": Setting(SOURCE + "FREQuency:COUPle[:STATe]", False),
    "amplitude_coupled": Setting(SOURCE + "VOLTage:COUPle[:STATe]", False),
    "combined": Setting(SOURCE + "COMBine:FEED", "NONE", "CH1 CH2 NONE"),
}


class Channel:
    """`report` is given the number of the error when a command takes effect, but not as it was meant."""

    def __init__(
        self, settings: Mapping[str, Setting], max_frequency_hz: float, report: Callable[[int], None]
    ) -> None:
        self.settings, self._max_frequency_hz, self._report = settings, max_frequency_hz, report
        self.reset()

    def reset(self) -> None:
        self.values = {name: setting.default for name, setting in self.settings.items()}

    def get(self, name: str) -> Any:
        value = self.values[name]
        return value * self._shown_per_volt(name) if self.settings[name].unit == "V" else value

    def bounds(self, name: str) -> tuple[float, float]:
        """The least and greatest number that a setting takes now, as the user sees them."""
        values, setting = self.values, self.settings[name]
        low, high = setting.low, setting.high
        floor_v, ceiling_v = self._window_v()
        if name == "amplitude":
            low, high = MIN_VPP, self._room_vpp()
        elif name == "offset":
            low, high = floor_v + values["amplitude"] / 2, ceiling_v - values["amplitude"] / 2
        elif name == "frequency":
            high = 200e3 if values["function"] in ("RAMP", "TRI") else self._max_frequency_hz
        elif name == "limit_high" and values["limited"]:
            low = values["offset"] + self._swing_vpp() / 2
        elif name == "limit_low" and values["limited"]:
            high = values["offset"] - self._swing_vpp() / 2
        scale = self._shown_per_volt(name) if setting.unit == "V" else 1
        return low * scale, high * scale

    def set(self, name: str, value: Any) -> None:
        if isinstance(value, float) and not (value == math.inf and name in ("load", "cycles")):
            low, high = self.bounds(name)
            if not low - 1e-12 * abs(low) <= value <= high + 1e-12 * abs(high):
                self._report(OUT_OF_RANGE)
            value = min(max(value, low), high)
        self.values[name] = value / self._shown_per_volt(name) if self.settings[name].unit == "V" else value
        self._resolve_conflicts(name)

    def drive(self) -> Drive:
        return sine_drive(self.values)

    def _resolve_conflicts(self, changed: str) -> None:
        values = self.values
        if changed in MODES and values[changed]:
            for other in MODES:
                if other != changed and values.get(other):
                    self._force(other, False)
        if changed == "function" and values["frequency"] > (most_hz := self.bounds("frequency")[1]):
            self._force("frequency", most_hz)
        if changed == "limited" and self._is_too_large():
            self._force("limited", False)  # A limit that the signal already exceeds is switched off.
        if self._is_too_large():
            self._force("amplitude", values["amplitude"] * self._room_vpp() / self._swing_vpp())

    def _force(self, name: str, value: Any) -> None:
        self.values[name] = value
        self._report(SETTINGS_CONFLICT)

    def _swing_vpp(self) -> float:
        """AM deeper than 100 % swings beyond the amplitude."""
        values, depth = self.values, self.values["depth"] / 100
        share = depth if values["suppressed_carrier"] else (1 + depth) / 2
        return values["amplitude"] * (max(share, 1) if values["am"] else 1)

    def _room_vpp(self) -> float:
        floor_v, ceiling_v = self._window_v()
        return 2 * min(ceiling_v - self.values["offset"], self.values["offset"] - floor_v)

    def _is_too_large(self) -> bool:
        return self._swing_vpp() > self._room_vpp() + 1e-12

    def _window_v(self) -> tuple[float, float]:
        values = self.values
        return (values["limit_low"], values["limit_high"]) if values["limited"] else (-MAX_PEAK_V, MAX_PEAK_V)

    def _shown_per_volt(self, name: str) -> float:
        """The load setting changes the numbers shown, and never the signal."""
        in_rms = name == "amplitude" and self.values["voltage_unit"] == "VRMS"
        return 1 / (1 + SOURCE_OHM / self.values["load"]) / (math.sqrt(8) if in_rms else 1)


def is_plain(values: Mapping[str, Any]) -> bool:
    """Whether the output is on, and carries its own channel's signal at all times."""
    return values["output"] and values["output_mode"] == "NORM" and values["combined"] == "NONE"


def sine_drive(values: Mapping[str, Any]) -> Drive:
    """The room models a sine, bare or with sine or external AM. All else reaches it as silence."""
    has_other_mode = any(values.get(mode) for mode in MODES if mode != "am")
    if not is_plain(values) or has_other_mode or values["function"] != "SIN":
        return Drive()
    peak_v, carrier_hz = values["amplitude"] / 2, values["frequency"]
    if not values["am"]:
        return Drive(peak_v, carrier_hz)
    depth, suppressed = values["depth"] / 100, values["suppressed_carrier"]
    if values["am_source"] == "EXT":
        return Drive(peak_v, carrier_hz, "external", depth, suppressed_carrier=suppressed)
    if values["am_source"] == "INT" and values["am_function"] == "SIN":
        return Drive(peak_v, carrier_hz, "internal", depth, values["probe"], suppressed)
    return Drive()
