"""A GRBL 1.1 controller with one axis, homing, and soft and hard limits, on a socket."""

import re
import socket
import threading
from collections.abc import Callable
from typing import Literal

from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.server import LoopbackServer
from micbench.sim.ports import Clock

BANNER = ["", "Grbl 1.1h ['$' for help]"]
RESET = "\x18"
G_CODES = {0, 1, 4, 20, 21, 53, 90, 91, 94}
PULL_OFF_MM = 1.0
WORK_OFFSET_MM = -12.0  # Left by an earlier job. Only G53 moves in machine coordinates.
_WORD = re.compile(r"([A-Z])([+-]?(?:\d+\.?\d*|\.\d+))")


class GrblEmulator:
    """`on_move` is told how far the carriage is from where homing leaves it, away from the switch.

    `switch` is the end of machine X that has the home switch. With `forced_origin` it is a build in which
    X is 0 after homing. The chance of the `alarm` fault is a move: a limit switch trips half-way.
    """

    def __init__(
        self,
        clock: Clock,
        on_move: Callable[[float], None],
        *,
        travel_mm: float,
        speed_mm_per_s: float,
        switch: Literal["positive", "negative"] | None = "positive",
        forced_origin: bool = False,
    ) -> None:
        self.faults = Faults("alarm")
        self._clock, self._on_move = clock, on_move
        self._travel_mm, self._speed_mm_per_s = travel_mm, speed_mm_per_s
        self._switch, self._forced_origin = switch, forced_origin
        self._away = 1 if switch == "negative" else -1
        self._home_mm = -travel_mm + PULL_OFF_MM if switch == "negative" else -PULL_OFF_MM
        if forced_origin or not switch:
            self._home_mm = 0.0
        self._x_mm = self._target_mm = self._home_mm
        self._arrival_s = 0.0
        self._locked = bool(switch)  # Until it is homed.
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
                        self._arrive(self._target_mm)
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
        moving = self._target_mm != self._x_mm
        self._target_mm, self._halted = self._x_mm, False
        self._locked |= moving
        self._unit_mm, self._relative, self._rapid, self._feed_mm_per_s = 1.0, False, True, 0.0
        return ["ALARM:3"] * moving + BANNER + ["[MSG:'$H'|'$X' to unlock]"] * self._locked

    def _status(self) -> str:
        state = "Alarm" if self._locked else "Idle" if self._target_mm == self._x_mm else "Run"
        return f"<{state}|MPos:{self._x_mm:.3f},0.000,0.000|FS:0,0>"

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
        self._unit_mm = 25.4 if 20 in codes else 1.0 if 21 in codes else self._unit_mm
        self._relative = 91 in codes or (self._relative and 90 not in codes)
        self._rapid = 0 in codes or (self._rapid and 1 not in codes)
        if "F" in values:
            self._feed_mm_per_s = values["F"] * self._unit_mm / 60
        if 4 in codes:
            self._finish_motion(values.get("P", 0))
        if "X" not in values:
            return ["ok"]
        if not self._rapid and self._feed_mm_per_s <= 0:
            return ["error:22"]
        origin_mm = 0 if 53 in codes else self._target_mm if self._relative else WORK_OFFSET_MM
        target_mm = origin_mm + values["X"] * self._unit_mm
        if self._switch:
            is_positive = self._forced_origin and self._switch == "negative"
            if not 0 <= (target_mm if is_positive else -target_mm) <= self._travel_mm:
                return self._alarm(2)
            if not 0 < self._away * (target_mm - self._home_mm) + PULL_OFF_MM < self._travel_mm:
                return ["ok", *self._alarm(1)]  # Each end has a switch.
        if self.faults.strikes("alarm"):
            self._arrive((self._x_mm + target_mm) / 2)
            return ["ok", *self._alarm(1)]
        self._queue(
            target_mm, self._speed_mm_per_s if self._rapid else min(self._feed_mm_per_s, self._speed_mm_per_s)
        )
        return ["ok"]

    def _system_command(self, line: str) -> list[str]:
        if self._target_mm != self._x_mm:
            return ["error:8"]
        if line == "$I":
            return ["[VER:1.1h.20190830:simulated]", f"[OPT:V{'Z' * self._forced_origin},15,128]", "ok"]
        if line == "$$":
            rate = 60 * self._speed_mm_per_s
            settings = {10: 1, 13: 0, **dict.fromkeys((20, 21, 22), bool(self._switch)), 23: self._away > 0}
            rates = {25: rate, 27: PULL_OFF_MM, 110: rate, 130: self._travel_mm}
            return [*(f"${key}={value:.10g}" for key, value in (settings | rates).items()), "ok"]
        if line not in ("$H", "$X"):
            return ["error:3"]
        if line == "$H":
            if not self._switch:
                return ["error:5"]
            self._queue(self._home_mm, self._speed_mm_per_s)
            self._finish_motion(0)
        self._locked = False
        return ["ok"]

    def _queue(self, target_mm: float, speed_mm_per_s: float) -> None:
        start_s = max(self._arrival_s, self._clock.monotonic())
        self._arrival_s = start_s + abs(target_mm - self._target_mm) / speed_mm_per_s
        self._target_mm = target_mm

    def _finish_motion(self, dwell_s: float) -> None:
        self._clock.sleep(max(self._arrival_s - self._clock.monotonic(), 0))
        self._arrive(self._target_mm)
        self._clock.sleep(dwell_s)

    def _arrive(self, x_mm: float) -> None:
        moved = x_mm != self._x_mm
        self._x_mm = self._target_mm = x_mm
        self._arrival_s = self._clock.monotonic()
        if moved:
            self._on_move(round(self._away * (x_mm - self._home_mm), 6))

    def _alarm(self, number: int) -> list[str]:
        self._locked = self._halted = True
        return [f"ALARM:{number}", "[MSG:Reset to continue]"]
