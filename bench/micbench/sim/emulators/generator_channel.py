"""One channel of a 33500B: its settings, how they constrain each other, and what its connector carries."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from micbench.sim.emulators.scpi import ScpiError
from micbench.sim.ports import Drive

SOURCE_OHM = 50
MAX_PEAK_V = 10.0  # Open circuit, as all voltages are kept here.
MIN_VPP = 0.002
MEMORY_POINTS = 2**20
MEMORY_UNIT_POINTS = 128
BUILT_IN_ARB = r"INT:\BUILTIN\EXP_RISE.ARB"
CUTOFF_PER_RATE = {"NORM": 0.27, "STEP": 0.13, "OFF": 0.44}
MODES = ("am", "burst", "sweep")


@dataclass(frozen=True)
class Setting:
    """A switch if its default is a bool, a keyword if it has choices, and otherwise a number."""

    header: str
    default: Any
    choices: str = ""
    low: float = 0.0
    high: float = 0.0
    unit: str = ""


_S = "[SOURce#:]"
_SHAPES = "SINusoid SQUare TRIangle RAMP PULSe PRBS NOISe ARB"
SETTINGS = {
    "output": Setting("OUTPut#[:STATe]", False),
    "load": Setting("OUTPut#:LOAD", 50.0, low=1, high=10_000, unit="OHM"),
    "polarity": Setting("OUTPut#:POLarity", "NORM", "NORMal INVerted"),
    "function": Setting(_S + "FUNCtion", "SIN", _SHAPES + " DC"),
    "frequency": Setting(_S + "FREQuency", 1000.0, low=1e-6, high=30e6, unit="HZ"),
    "frequency_mode": Setting(_S + "FREQuency:MODE", "CW", "CW SWEep LIST"),
    "phase": Setting(_S + "PHASe", 0.0, low=-360, high=360, unit="DEG"),
    "amplitude": Setting(_S + "VOLTage", 0.2, unit="V"),
    "offset": Setting(_S + "VOLTage:OFFSet", 0.0, unit="V"),
    "voltage_unit": Setting(_S + "VOLTage:UNIT", "VPP", "VPP VRMS"),
    "autorange": Setting(_S + "VOLTage:RANGe:AUTO", True),
    "limit_high": Setting(_S + "VOLTage:LIMit:HIGH", MAX_PEAK_V, low=-MAX_PEAK_V, high=MAX_PEAK_V, unit="V"),
    "limit_low": Setting(_S + "VOLTage:LIMit:LOW", -MAX_PEAK_V, low=-MAX_PEAK_V, high=MAX_PEAK_V, unit="V"),
    "limited": Setting(_S + "VOLTage:LIMit:STATe", False),
    "am": Setting(_S + "AM:STATe", False),
    "depth": Setting(_S + "AM[:DEPTh]", 100.0, high=120, unit="PCT"),
    "am_source": Setting(_S + "AM:SOURce", "INT", "INTernal EXTernal CH1 CH2"),
    "suppressed_carrier": Setting(_S + "AM:DSSC", False),
    "am_function": Setting(_S + "AM:INTernal:FUNCtion", "SIN", _SHAPES + " NRAMp"),
    "probe": Setting(_S + "AM:INTernal:FREQuency", 100.0, low=1e-6, high=30e6, unit="HZ"),
    "sweep": Setting(_S + "SWEep:STATe", False),
    "burst": Setting(_S + "BURSt:STATe", False),
    "burst_mode": Setting(_S + "BURSt:MODE", "TRIG", "TRIGgered GATed"),
    "cycles": Setting(_S + "BURSt:NCYCles", 1.0, low=1, high=1e8),
    "burst_phase": Setting(_S + "BURSt:PHASe", 0.0, low=-360, high=360, unit="DEG"),
    "burst_period": Setting(_S + "BURSt:INTernal:PERiod", 0.01, low=1e-6, high=8000, unit="S"),
    "trigger_source": Setting("TRIGger#:SOURce", "IMM", "IMMediate EXTernal TIMer BUS"),
    "arb_rate": Setting(_S + "FUNCtion:ARBitrary:SRATe", 40e3, low=1e-6, high=250e6),
    "arb_filter": Setting(_S + "FUNCtion:ARBitrary:FILTer", "STEP", "NORMal STEP OFF"),
}


class Channel:
    def __init__(self, max_frequency_hz: float, report: Callable[[int], None]) -> None:
        self._max_frequency_hz = max_frequency_hz
        self._report = report  # Queues an error for a command that still takes effect.
        self.reset()
        self.clear_memory()

    def reset(self) -> None:
        self.values = {name: setting.default for name, setting in SETTINGS.items()}
        self.triggered_s: float | None = None

    def clear_memory(self) -> None:
        self.arbs = {BUILT_IN_ARB: 2 * np.exp(np.linspace(-5, 0, 250, dtype=np.float32)) - 1}
        self.arb_name = BUILT_IN_ARB

    def get(self, name: str) -> Any:
        value = self.values[name]
        return value * self._shown_per_volt(name) if SETTINGS[name].unit == "V" else value

    def bounds(self, name: str) -> tuple[float, float]:
        """The least and greatest number that a setting takes now, as the user sees them."""
        values, low, high = self.values, SETTINGS[name].low, SETTINGS[name].high
        floor_v, ceiling_v = self._window_v()
        if name == "amplitude":
            low, high = MIN_VPP, 2 * min(ceiling_v - values["offset"], values["offset"] - floor_v)
        elif name == "offset":
            low, high = floor_v + values["amplitude"] / 2, ceiling_v - values["amplitude"] / 2
        elif name == "frequency":
            high = 200e3 if values["function"] in ("RAMP", "TRI") else self._max_frequency_hz
        scale = self._shown_per_volt(name) if SETTINGS[name].unit == "V" else 1
        return low * scale, high * scale

    def set(self, name: str, value: Any) -> None:
        values = self.values
        if name == "load" and values["limited"] and value != values["load"]:
            raise ScpiError(-221)
        if isinstance(value, float) and not (value == math.inf and name in ("load", "cycles")):
            low, high = self.bounds(name)
            if not low - 1e-9 * abs(low) <= value <= high + 1e-9 * abs(high):
                self._report(-222)
            value = min(max(value, low), high)
        values[name] = value / self._shown_per_volt(name) if SETTINGS[name].unit == "V" else value
        if name in ("output", "burst"):
            self.triggered_s = None
        self._resolve_conflicts(name)

    def store(self, name: str, samples: np.ndarray) -> None:
        if name in self.arbs:
            raise ScpiError(786)
        if len(samples) > self.free_points():
            raise ScpiError(-225)
        self.arbs[name] = samples

    def free_points(self) -> int:
        units = sum(math.ceil(len(arb) / MEMORY_UNIT_POINTS) for arb in self.arbs.values())
        return MEMORY_POINTS - units * MEMORY_UNIT_POINTS

    def trigger(self, now_s: float) -> bool:
        """Whether the channel was armed, and not still playing."""
        values = self.values
        playing_s = values["cycles"] * len(self.arbs[self.arb_name]) / values["arb_rate"]
        busy = self.triggered_s is not None and now_s < self.triggered_s + playing_s
        if busy or not values["burst"] or values["trigger_source"] != "BUS":
            return False
        self.triggered_s = now_s
        return True

    def drive(self) -> Drive:
        """The room models sines, sine or external AM, and arbitrary waveforms. All else is silence."""
        values = self.values
        peak_v = values["amplitude"] / 2
        if not values["output"] or values["sweep"]:
            return Drive()
        if values["function"] == "ARB" and not values["am"]:
            return self._arb_drive(peak_v)
        if values["function"] != "SIN" or values["burst"]:
            return Drive()
        if not values["am"]:
            return Drive(peak_v, values["frequency"])
        depth, suppressed = values["depth"] / 100, values["suppressed_carrier"]
        if values["am_source"] == "EXT":
            return Drive(peak_v, values["frequency"], "external", depth, suppressed_carrier=suppressed)
        if values["am_source"] == "INT" and values["am_function"] == "SIN":
            return Drive(peak_v, values["frequency"], "internal", depth, values["probe"], suppressed)
        return Drive()

    def _arb_drive(self, peak_v: float) -> Drive:
        values = self.values
        loops = not values["burst"] or values["trigger_source"] == "IMM"
        if not loops and self.triggered_s is None:
            return Drive()
        return Drive(
            peak_v if values["polarity"] == "NORM" else -peak_v,
            waveform=self.arbs[self.arb_name],
            waveform_rate_hz=values["arb_rate"],
            waveform_cutoff_hz=CUTOFF_PER_RATE[values["arb_filter"]] * values["arb_rate"],
            waveform_passes=math.inf if loops else values["cycles"],
        )

    def _resolve_conflicts(self, changed: str) -> None:
        values = self.values
        if changed == "frequency_mode":
            values["sweep"], changed = values["frequency_mode"] != "CW", "sweep"
        if changed in MODES and values[changed]:
            for other in MODES:
                if other != changed and values[other]:
                    values[other] = False
                    self._report(-221)
        if values["sweep"] == (values["frequency_mode"] == "CW"):
            values["frequency_mode"] = "SWE" if values["sweep"] else "CW"
        if changed == "function" and values["frequency"] > (most_hz := self.bounds("frequency")[1]):
            values["frequency"] = most_hz
            self._report(-221)
        # A limit is never inside the present signal: it gives way.
        top_v, bottom_v = (values["offset"] + sign * values["amplitude"] / 2 for sign in (1, -1))
        if values["limited"] and (
            top_v > values["limit_high"] + 1e-9 or bottom_v < values["limit_low"] - 1e-9
        ):
            values["limit_high"] = max(values["limit_high"], top_v)
            values["limit_low"] = min(values["limit_low"], bottom_v)
            self._report(-221)

    def _window_v(self) -> tuple[float, float]:
        values = self.values
        return (values["limit_low"], values["limit_high"]) if values["limited"] else (-MAX_PEAK_V, MAX_PEAK_V)

    def _shown_per_volt(self, name: str) -> float:
        """The load setting changes the numbers shown, and never the signal."""
        in_rms = name == "amplitude" and self.values["voltage_unit"] == "VRMS"
        return 1 / (1 + SOURCE_OHM / self.values["load"]) / (math.sqrt(8) if in_rms else 1)
