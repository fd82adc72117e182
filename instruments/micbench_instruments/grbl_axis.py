"""The X axis of a GRBL 1.1 controller. Its unit is called a millimetre, whatever it stands for."""

import contextlib
import math
import re
from collections import defaultdict
from collections.abc import Iterator

from .base import Clock
from .errors import InstrumentError, LinkError
from .serial_link import SerialLink

RESET, FEED_HOLD = b"\x18", b"!"
REPLY_S = 3.0
BOOT_ATTEMPTS = 4  # A second each: opening the port reboots an Arduino.
POLL_S = 0.2
MAX_POLLS = 31  # The work offset comes with at least every 30th report.
TOLERANCE_MM = 0.5
HOMING_ENABLED, HOMING_DIRECTIONS, HOMING_RATE, PULL_OFF, TOP_RATE, TRAVEL, INCHES = (
    22,
    23,
    25,
    27,
    110,
    130,
    13,
)
FAILURES = {
    "error:5": "homing is disabled. Fit a limit switch and set $22=1",
    "error:9": "it is locked by an alarm",
    "ALARM:1": "it hit a limit switch. Clear its path",
    "ALARM:2": "the move is beyond its travel. Check $130",
    "ALARM:3": "it was reset while moving",
    "ALARM:8": "it could not pull off the home switch. Check the wiring, or raise $27",
    "ALARM:9": "it did not find the home switch. Stock firmware homes Z first: build it to home X alone",
}
_NUMBER = r"(-?\d{1,9}(?:\.\d+)?)"


def parse_status(report: str) -> tuple[str, float | None]:
    """The state, and machine X in the controller's unit if this report gives it."""
    state = report.strip("<>").split("|")[0].split(":")[0]
    x = {name: float(value) for name, value in re.findall(rf"\|(MPos|WPos|WCO):{_NUMBER}[,|>]", report)}
    if "WPos" in x and "WCO" in x:
        return state, x["WPos"] + x["WCO"]
    return state, x.get("MPos")


class GrblAxis:
    """Positions are counted from home, where homing leaves the carriage, and grow away from the switch.

    Machine X at home depends on the firmware's build and on $23 and $27, so it is read and never assumed.
    """

    # Learnt on connecting.
    identity: str
    can_home: bool
    span_mm: float  # How far from home it can go, and stay clear of a switch at the far end too.
    travel_mm: float

    def __init__(self, name: str, port: str, feed_mm_per_s: float, clock: Clock) -> None:
        self._name, self._port, self._feed_mm_per_s, self._clock = name, port, feed_mm_per_s, clock
        self._link: SerialLink | None = None
        self._home_mm: float | None = None
        with self._closing_on_failure():
            self._connect()

    @property
    def knows_home(self) -> bool:
        """False at first, and after an alarm or Ctrl-C."""
        return self._link is not None and self._home_mm is not None

    def find_home(self, by_switch: bool = True) -> None:
        """Run to the home switch, or else take the present position as home."""
        with self._closing_on_failure():
            if self._link is None:
                self._connect()
            self._command("$H" if by_switch else "$X", self._homing_s)  # It says nothing at all meanwhile.
            self._home_mm = self._machine_x_mm()

    def move(self, from_home_mm: float) -> float:
        """Returns the position at which it stopped."""
        assert self._home_mm is not None
        x_mm = self._home_mm + self._away * from_home_mm
        with self._closing_on_failure():
            self._command(f"G21 G90 G94 G53 G1 X{x_mm:.3f} F{60 * self._feed_mm_per_s:.1f}")
            # "ok" only means queued. A dwell is answered once the carriage has stopped.
            self._command("G4 P0.01", self._crossing_s)
            reached_mm = self._machine_x_mm()
            if abs(reached_mm - x_mm) > TOLERANCE_MM:
                raise InstrumentError(f"{self._name} stopped at X = {reached_mm:g} instead of {x_mm:g}")
        return self._away * (reached_mm - self._home_mm)

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def _connect(self) -> None:
        self._link = SerialLink(self._name, self._port, 115_200)
        self._home_mm = None  # An idle controller may have been unlocked anywhere.
        for _ in range(BOOT_ATTEMPTS):
            self._write(RESET)  # The only thing that it accepts after a limit alarm.
            banner = next((line for line in self._lines(1.0) if line.startswith("Grbl")), None)
            if banner:
                break
        else:
            raise LinkError(f"{self._link.name} does not answer as GRBL. Check its power and its port")
        self.identity = " ".join([banner.split(" [")[0], *self._command("$I", booting=True)])
        listed = re.findall(rf"\$(\d+)={_NUMBER}", " ".join(self._command("$$")))
        settings = defaultdict(float, {int(key): float(value) for key, value in listed})
        if not all(settings[key] > 0 for key in (HOMING_RATE, TOP_RATE, TRAVEL)):
            raise InstrumentError(
                f"{self._name} must state its homing rate ($25), top rate ($110) and travel ($130)"
            )
        self.can_home = bool(settings[HOMING_ENABLED])
        self._away = 1 if int(settings[HOMING_DIRECTIONS]) & 1 else -1
        self.travel_mm = settings[TRAVEL]
        self.span_mm = self.travel_mm - 2 * settings[PULL_OFF]
        self._report_unit_mm = 25.4 if settings[INCHES] else 1.0
        longest_mm = max(self.travel_mm, 360)  # A turntable with no switch ignores $130.
        self._crossing_s = 10 + 1.5 * longest_mm / min(self._feed_mm_per_s, settings[TOP_RATE] / 60)
        self._homing_s = 60 + 1.5 * self.travel_mm / (settings[HOMING_RATE] / 60)

    def _machine_x_mm(self) -> float:
        for _ in range(MAX_POLLS):
            self._write(b"?")
            state, x = parse_status(self._until("<", "a status query", REPLY_S)[-1])
            if state == "Idle" and x is not None:
                return x * self._report_unit_mm
            self._clock.sleep(POLL_S)
        raise InstrumentError(f"{self._name} is in state {state} and gives no position at rest")

    def _command(self, line: str, timeout_s: float = REPLY_S, booting: bool = False) -> list[str]:
        self._write(f"{line}\n".encode())  # CR LF would draw a second "ok".
        lines = self._until("ok", line, timeout_s, booting)
        return [text for text in lines if text.startswith(("$", "[VER"))]

    def _until(self, prefix: str, context: str, timeout_s: float, booting: bool = False) -> list[str]:
        lines = []
        for line in self._lines(timeout_s):
            lines.append(line)
            if line.startswith(prefix):
                return lines
            if line.startswith("error:" if booting else ("error:", "ALARM:", "Grbl")):
                cause = (
                    "it restarted"
                    if line.startswith("Grbl")
                    else FAILURES.get(line, "see GRBL's list of codes")
                )
                raise InstrumentError(f"{self._name} answered {context} with {line}: {cause}")
        raise LinkError(
            f"{self._name} did not answer {context} within {math.ceil(timeout_s)} s. Check its cable"
        )

    def _lines(self, timeout_s: float) -> Iterator[str]:
        assert self._link
        return self._link.lines(timeout_s)

    def _write(self, data: bytes) -> None:
        assert self._link
        self._link.write(data)

    @contextlib.contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        """After an alarm or Ctrl-C the carriage stops, and the next move resets and homes."""
        try:
            yield
        except BaseException:
            if self._link:
                with contextlib.suppress(LinkError):
                    self._write(FEED_HOLD)
            self.close()
            raise
