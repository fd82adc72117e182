"""Emulators of the two instruments that docs/extending.md adds, which micbench itself does not know."""

import struct
from dataclasses import replace

from micbench.sim.emulators import generator_channel, generator_commands
from micbench.sim.emulators.generator_channel import OUT_OF_RANGE, Channel
from micbench.sim.emulators.generator_commands import ScpiFirmware
from micbench.sim.emulators.scpi import INFINITY, ScpiError
from micbench.sim.emulators.server import LoopbackServer
from micbench.sim.physics.sound_level import SoundLevelMeter

SETTINGS = {
    name: replace(setting, header=setting.header.replace("#", ""))
    for name, setting in generator_channel.SETTINGS.items()
}
SETTINGS["probe"] = replace(SETTINGS["probe"], low=0.002, high=20_000)
ABSENT = ("limit_high", "limit_low", "limited", "suppressed_carrier", "sum", "output_mode", "tracking")
MIN_UNLOADED_VPP = 0.02


class Agilent33220A(ScpiFirmware):
    """Its commands carry no channel number, so it ignores the "OUTP1 OFF" that stops a 33500B."""

    models = ("33220A",)
    settings, commands = SETTINGS, generator_commands.COMMANDS

    def __init__(self, model, faults, now_s):
        super().__init__(model, faults, now_s)
        self.channels = [Channel(SETTINGS, 20e6, self._queue)]

    def _require_hardware(self, key, unit):
        if key in ABSENT:
            raise ScpiError(-113)

    def _change(self, channel, name, value):
        super()._change(channel, name, value)
        if channel.values["amplitude"] < MIN_UNLOADED_VPP:
            channel.values["amplitude"] = MIN_UNLOADED_VPP
            self._queue(OUT_OF_RANGE)

    def _report(self, number):
        self._queue(number)

    def _spell(self, value):
        return str(int(value)) if isinstance(value, bool) else f"{min(value, INFINITY):+.13E}"

    def identify(self, _):
        return "Agilent Technologies,33220A,SIMULATED,2.02-2.02-22-2"


class NsrtEmulator(LoopbackServer):
    """It starts on C weighting, and hangs up on a request that it does not know."""

    def __init__(self, sim):
        self._clock, self._meter = sim.clock, SoundLevelMeter(sim.room)
        self._weighting, self._since_s = "C", sim.clock.monotonic()
        super().__init__(self._converse)

    def _converse(self, connection):
        with connection.makefile("rb") as requests:
            while len(request := requests.read(12)) == 12:
                match struct.unpack("<III", request):
                    case 0x80000031, 0, 32:
                        connection.sendall(b"NSRT_mk3_Dev (simulated)".ljust(32, b"\0"))
                    case 0x20, 0, 1:
                        self._weighting = "CA"[requests.read(1)[0]]
                        connection.sendall(b"\x06")
                    case 0x80000011, 0, 4:
                        now_s = self._clock.monotonic()
                        since_s, self._since_s = max(self._since_s, now_s - 10), now_s
                        level_db = self._meter.level_db(since_s, now_s, self._weighting)
                        connection.sendall(struct.pack("<f", level_db))
                    case _:
                        return
