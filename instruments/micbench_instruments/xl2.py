"""The NTi Audio XL2 sound level meter."""

import contextlib
import re

from .base import REAL_CLOCK, Clock, Meter, Reading
from .errors import InstrumentError, LinkError, SettingError, require_range
from .samples import MAX_SECONDS
from .serial_link import SerialLink

MIN_READING_S = 0.1
POLL_S = 0.25
MAX_START_S = 30
GREETING = "micbench"
ERRORS = {"3": "its processor timed out", "5": "it has no Remote Measurement licence"}
_LEVEL = re.compile(r"(-?\d+(?:\.\d+)?) dB, (\w+)")


class Xl2(Meter):
    """Opening it resets it and starts it in its middle range. Its keys are locked until `close`."""

    def __init__(self, port: str, clock: Clock = REAL_CLOCK, *, timeout_s: float = 3) -> None:
        self._port, self._clock, self._timeout_s = port, clock, timeout_s
        self._link: SerialLink | None = None
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._start()
            on_failure.pop_all()

    def read(self, seconds: float) -> Reading:
        require_range("seconds", seconds, 0, MAX_SECONDS)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)  # A late answer could be taken for the next one.
            if self._link is None:
                self._start()
            self._command("MEAS:INIT")  # Each of these ends one span, and starts the next.
            self._clock.sleep(max(seconds, MIN_READING_S))
            self._command("MEAS:INIT")
            answer = self._query("MEAS:SLM:123:dt? LAEQ")
            level = _LEVEL.fullmatch(answer)
            status = level[2].upper() if level else ""
            if not level or status not in ("OK", "LOW", "OVLD"):
                raise InstrumentError(
                    f"the meter answered {answer[:80]!r} for its level. It may have been stopped"
                )
            on_failure.pop_all()
        if status == "OVLD":
            raise InstrumentError("the meter is over range. Lower the volume, or move the meter away")
        return Reading(float(level[1]), "A", under_range=status == "LOW")

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            with contextlib.closing(link), contextlib.suppress(LinkError):
                link.write(b"SYST:KLOCK OFF\r\n")

    def _start(self) -> None:
        self._link = SerialLink("the meter", self._port, 9600)
        self._write(f"ECHO {GREETING}")  # Whatever comes before the echo is left from an earlier user.
        if GREETING not in self._link.lines(self._timeout_s):
            raise LinkError(
                f'{self._link.name} does not answer as an XL2. Plug it in, and choose "COM port" on it'
            )
        self.identity = self._query("*IDN?")
        if "REMOTE" not in self._query("SYST:OPTI?").upper():
            raise SettingError(
                'this XL2 has no Remote Measurement licence. To read it by eye, set kind = "operator"'
            )
        for command in ("*RST", "INIT START"):
            self._command(command)
        for _ in range(round(MAX_START_S / POLL_S)):
            if (state := self._query("INIT:STATE?").upper()) == "RUNNING":
                return
            self._clock.sleep(POLL_S)
        raise InstrumentError(f"the meter does not start: it stays {state[:80]}. Look at its screen")

    def _command(self, line: str) -> None:
        self._write(line)
        if (errors := self._query("SYST:ERRO?")) != "0":
            raise InstrumentError(f"the meter refused {line}: {ERRORS.get(errors, f'error {errors[:80]}')}")

    def _query(self, line: str) -> str:
        assert self._link
        self._write(line)
        if (answer := next(self._link.lines(self._timeout_s), None)) is None:
            raise LinkError(f"{self._link.name} did not answer {line}. Check its cable and its battery")
        return answer

    def _write(self, line: str) -> None:
        assert self._link
        self._link.write(f"{line}\r\n".encode())
