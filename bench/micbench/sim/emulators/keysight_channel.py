"""One channel of a Keysight 33500B: its further modes, and its arbitrary waveforms."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from micbench.sim.emulators import generator_channel
from micbench.sim.emulators.generator_channel import SETTINGS_CONFLICT, SOURCE, Channel, Setting, is_plain
from micbench.sim.emulators.scpi import ScpiError
from micbench.sim.ports import Drive

MEMORY_POINTS = 2**20
MEMORY_UNIT_POINTS = 128
MAX_PHASED_POINTS = 1_000_000
BUILT_IN_ARB = r"INT:\BUILTIN\EXP_RISE.ARB"
CUTOFF_PER_RATE = {"NORM": 0.27, "STEP": 0.13, "OFF": 0.44}
SETTINGS = generator_channel.SETTINGS | {
    "frequency_mode": Setting(SOURCE + "FREQuency:MODE", "CW", "CW SWEep LIST"),
    "pm": Setting(SOURCE + "PM:STATe", False),
    "fsk": Setting(SOURCE + "FSKey:STATe", False),
    "bpsk": Setting(SOURCE + "BPSK:STATe", False),
    "pwm": Setting(SOURCE + "PWM:STATe", False),
    "burst_mode": Setting(SOURCE + "BURSt:MODE", "TRIG", "TRIGgered GATed"),
    "cycles": Setting(SOURCE + "BURSt:NCYCles", 1.0, low=1, high=1e8),
    "burst_phase": Setting(SOURCE + "BURSt:PHASe", 0.0, low=-360, high=360, unit="DEG"),
    "burst_period": Setting(SOURCE + "BURSt:INTernal:PERiod", 0.01, low=1e-6, high=8000, unit="S"),
    "trigger_source": Setting("TRIGger#:SOURce", "IMM", "IMMediate EXTernal TIMer BUS"),
    "trigger_delay": Setting("TRIGger#:DELay", 0.0, high=1000, unit="S"),
    "continuous": Setting("INITiate#:CONTinuous", True),
    "arb_rate": Setting(SOURCE + "FUNCtion:ARBitrary:SRATe", 40e3, low=1e-6, high=250e6),
    "arb_filter": Setting(SOURCE + "FUNCtion:ARBitrary:FILTer", "STEP", "NORMal STEP OFF"),
    "arb_advance": Setting(SOURCE + "FUNCtion:ARBitrary:ADVance", "SRAT", "TRIGger SRATe"),
}


class KeysightChannel(Channel):
    def __init__(self, max_frequency_hz: float, report: Callable[[int], None]) -> None:
        super().__init__(SETTINGS, max_frequency_hz, report)
        self.clear_memory()

    def reset(self) -> None:
        super().reset()
        self.triggered_s: float | None = None
        self._shelved_vpp = self.values["amplitude"]  # Waveforms and standard shapes each keep their own.

    def clear_memory(self) -> None:
        self.arbs = {BUILT_IN_ARB: 2 * np.exp(np.linspace(-5, 0, 250, dtype=np.float32)) - 1}
        self.arb_name = BUILT_IN_ARB

    def set(self, name: str, value: Any) -> None:
        values = self.values
        if name == "load" and values["limited"] and value != values["load"]:
            raise ScpiError(SETTINGS_CONFLICT)
        if name == "burst_phase" and len(self.arbs[self.arb_name]) > MAX_PHASED_POINTS:
            return self._force(name, 0.0)
        if name == "function" and values["function"] == "DC" != value and values["offset"]:
            self._force("offset", 0.0)
        if name == "function" and (value == "ARB") != (values["function"] == "ARB"):
            values["amplitude"], self._shelved_vpp = self._shelved_vpp, values["amplitude"]
        if name in ("output", "burst"):
            self.triggered_s = None
        super().set(name, value)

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
        if busy or not values["burst"] or not values["continuous"] or values["trigger_source"] != "BUS":
            return False
        self.triggered_s = now_s
        return True

    def drive(self) -> Drive:
        """A waveform that is delayed, or that advances by triggers, reaches the room as silence."""
        values = self.values
        if values["function"] != "ARB" or values["am"] or values["sweep"] or not is_plain(values):
            return super().drive()
        loops = not values["burst"] or values["trigger_source"] == "IMM"
        waits = not loops and (self.triggered_s is None or values["trigger_delay"])
        if waits or values["arb_advance"] != "SRAT":
            return Drive()
        return Drive(
            values["amplitude"] / (2 if values["polarity"] == "NORM" else -2),
            waveform=self.arbs[self.arb_name],
            waveform_rate_hz=values["arb_rate"],
            waveform_cutoff_hz=CUTOFF_PER_RATE[values["arb_filter"]] * values["arb_rate"],
            waveform_passes=math.inf if loops else values["cycles"],
        )

    def _resolve_conflicts(self, changed: str) -> None:
        values = self.values
        if changed == "frequency_mode":
            values["sweep"], changed = values["frequency_mode"] != "CW", "sweep"
        if values["pwm"] and values["function"] != "PULS":
            self._force("pwm", False)
        if changed == "burst" and values["burst"] and values["phase"]:
            self._force("phase", 0.0)
        super()._resolve_conflicts(changed)
        if values["sweep"] == (values["frequency_mode"] == "CW"):
            values["frequency_mode"] = "SWE" if values["sweep"] else "CW"
