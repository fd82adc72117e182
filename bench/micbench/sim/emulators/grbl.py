"""A GRBL 1.1 controller with one axis, homing and soft limits, on a socket."""

import re
import socket
import threading
from collections.abc import Callable

from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.server import LoopbackServer
from micbench.sim.ports import Clock

BANNER = ["", "Grbl 1.1h ['$' for help]"]
RESET = "\x18"
G_CODES = {0, 1, 4, 20, 21, 53, 90, 91, 94}
WORK_OFFSET_M = -0.012  # Left by an earlier job. Only G53 moves in machine coordinates.
_WORD = re.compile(r"([A-Z])([+-]?(?:\d+\.?\d*|\.\d+))")


class GrblEmulator:
    """The chance of the `alarm` fault is a move: a limit switch trips half-way."""

    def __init__(
        self, clock: Clock, on_move: Callable[[float], None], *, travel_m: float, speed_m_per_s: float
    ) -> None:
        self.faults = Faults("alarm")
        self._clock, self._on_move = clock, on_move
        self._travel_m, self._speed_m_per_s = travel_m, speed_m_per_s
        self._x_m = self._target_m = self._arrival_s = 0.0
        self._locked = True  # Until it is homed.
        self._halted = False  # After a limit alarm, until it is reset.
        self._reset()
        self._lock = threading.Lock()
        self._server = LoopbackServer(self._serve)
        self.port = self._server.port

    def close(self) -> None:
        self._server.close()

    def _serve(self, connection: socket.socket) -> None:
        line = ""
        while received := connection.recv(256):
            for character in received.decode("latin-1"):
                replies = []
                with self._lock:
                    if self._clock.monotonic() >= self._arrival_s:
                        self._arrive(self._target_m)
                    if character == RESET:
                        replies, line = self._reset(), ""
                    elif self._halted or character in "!~":
                        pass
                    elif character == "?":
                        replies = [self._status()]
                    elif character in "\r\n":
                        replies, line = self._execute("".join(line.upper().split())), ""
                    else:
                        line += character
                if replies:
                    connection.sendall("".join(f"{reply}\r\n" for reply in replies).encode())

    def _reset(self) -> list[str]:
        moving = self._target_m != self._x_m
        self._target_m, self._halted = self._x_m, False
        self._locked |= moving
        self._unit_m, self._relative, self._rapid, self._feed_m_per_s = 0.001, False, True, 0.0
        return ["ALARM:3"] * moving + BANNER + ["[MSG:'$H'|'$X' to unlock]"] * self._locked

    def _status(self) -> str:
        state = "Alarm" if self._locked else "Idle" if self._target_m == self._x_m else "Run"
        return f"<{state}|MPos:{1000 * self._x_m:.3f},0.000,0.000|FS:0,0>"

    def _execute(self, line: str) -> list[str]:
        if line.startswith("$"):
            return self._system_command(line)
        if line and self._locked:
            return ["error:9"]
        if rest := _WORD.sub("", line):
            return ["error:2" if rest[0].isalpha() else "error:1"]
        words = [(letter, float(value)) for letter, value in _WORD.findall(line)]
        codes = {value for letter, value in words if letter == "G"}
        values = {letter: value for letter, value in words if letter != "G"}
        if codes - G_CODES or set(values) - set("XFP"):
            return ["error:20"]
        return self._g_code(codes, values)

    def _g_code(self, codes: set[float], values: dict[str, float]) -> list[str]:
        self._unit_m = 0.0254 if 20 in codes else 0.001 if 21 in codes else self._unit_m
        self._relative = 91 in codes or (self._relative and 90 not in codes)
        self._rapid = 0 in codes or (self._rapid and 1 not in codes)
        if "F" in values:
            self._feed_m_per_s = values["F"] * self._unit_m / 60
        if 4 in codes:
            self._finish_motion(values.get("P", 0))
        if "X" not in values:
            return ["ok"]
        if not self._rapid and self._feed_m_per_s <= 0:
            return ["error:22"]
        origin_m = 0 if 53 in codes else self._target_m if self._relative else WORK_OFFSET_M
        target_m = origin_m + values["X"] * self._unit_m
        if not -self._travel_m - 1e-9 <= target_m <= 0:
            return self._alarm(2)
        if self.faults.strikes("alarm"):
            self._arrive((self._x_m + target_m) / 2)
            return ["ok", *self._alarm(1)]
        self._queue(
            target_m, self._speed_m_per_s if self._rapid else min(self._feed_m_per_s, self._speed_m_per_s)
        )
        return ["ok"]

    def _system_command(self, line: str) -> list[str]:
        if self._target_m != self._x_m:
            return ["error:8"]
        if line == "$I":
            return ["[VER:1.1h.20190830:simulated]", "[OPT:V,15,128]", "ok"]
        if line == "$$":
            rate = 60_000 * self._speed_m_per_s
            settings = {10: 1, 13: 0, 20: 1, 21: 1, 22: 1, 25: rate, 110: rate, 130: 1000 * self._travel_m}
            return [*(f"${key}={value:.10g}" for key, value in settings.items()), "ok"]
        if line not in ("$H", "$X"):
            return ["error:3"]
        if line == "$H":
            self._queue(0.0, self._speed_m_per_s)
            self._finish_motion(0)
        self._locked = False
        return ["ok"]

    def _queue(self, target_m: float, speed_m_per_s: float) -> None:
        start_s = max(self._arrival_s, self._clock.monotonic())
        self._arrival_s = start_s + abs(target_m - self._target_m) / speed_m_per_s
        self._target_m = target_m

    def _finish_motion(self, dwell_s: float) -> None:
        self._clock.sleep(max(self._arrival_s - self._clock.monotonic(), 0))
        self._arrive(self._target_m)
        self._clock.sleep(dwell_s)

    def _arrive(self, x_m: float) -> None:
        moved = x_m != self._x_m
        self._x_m = self._target_m = x_m
        self._arrival_s = self._clock.monotonic()
        if moved:
            self._on_move(x_m)

    def _alarm(self, number: int) -> list[str]:
        self._locked = self._halted = True
        return [f"ALARM:{number}", "[MSG:Reset to continue]"]
