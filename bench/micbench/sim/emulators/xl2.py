"""An NTi Audio XL2 sound level meter's remote commands, on a socket."""

import re
import socket
import threading
from collections.abc import Callable

from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.server import LoopbackServer
from micbench.sim.ports import Clock

ANSWER_S = 0.01
SETTLING_S = 3.0
RANGE_DB = (30, 130)  # The middle range. The true one depends on the microphone.
QUEUE_LENGTH = 10
UNDEFINED = "-999 dB, UNDEF"
# Each header, with the method that runs it and whether it takes an argument.
COMMANDS = {
    "*IDN?": ("_identify", False),
    "*RST": ("_reset", False),
    "ECHO": ("_echo", True),
    "INITiate": ("_start_or_stop", True),
    "INITiate:STATe?": ("_state", False),
    "MEASure:INITiate": ("_latch", False),
    "MEASure:SLM:123:DT?": ("_level_between_latches", True),
    "SYSTem:ERROr?": ("_empty_errors", False),
    "SYSTem:KLOCk": ("_lock_keys", True),
    "SYSTem:OPTIons?": ("_options", False),
}


class _Refusal(Exception):
    """Its argument is the error's number."""


def _is_spelling(word: str, keyword: str) -> bool:
    """A keyword may be cut anywhere between its short and its full form."""
    return word.upper().startswith(re.sub("[a-z]", "", keyword)) and keyword.upper().startswith(word.upper())


def _is_header(text: str, header: str) -> bool:
    words, keywords = text.removesuffix("?").split(":"), header.removesuffix("?").split(":")
    is_alike = len(words) == len(keywords) and text.endswith("?") == header.endswith("?")
    return is_alike and all(map(_is_spelling, words, keywords, strict=True))


class Xl2Emulator:
    """A fault's chance is a reading. With `stopped`, someone has pressed its stop key."""

    def __init__(
        self, clock: Clock, level_db: Callable[[float, float, str], float], *, has_licence: bool = True
    ) -> None:
        self.faults = Faults("over_range", "stopped")
        self._clock, self._level_db, self._has_licence = clock, level_db, has_licence
        self._reset()
        self.keys_locked = False
        self._lock = threading.Lock()
        self._server = LoopbackServer(self._serve)
        self.port = self._server.port

    def close(self) -> None:
        self._server.close()

    def _serve(self, connection: socket.socket) -> None:
        with connection.makefile("r", encoding="latin-1") as lines:
            for line in lines:
                with self._lock:
                    answer = self._execute(*line.strip().partition(" ")[::2])
                if answer is not None:
                    self._clock.sleep(ANSWER_S)
                    connection.sendall(f"{answer}\r\n".encode("latin-1"))

    def _execute(self, text: str, argument: str) -> str | None:
        try:
            header = next((header for header in COMMANDS if _is_header(text, header)), None)
            if header is None or ";" in argument:
                raise _Refusal(-113)
            method, takes_argument = COMMANDS[header]
            if bool(argument) != takes_argument:
                raise _Refusal(-109 if takes_argument else -115)
            if header.startswith(("MEAS", "INIT")) and not self._has_licence:
                raise _Refusal(5)
            return getattr(self, method)(*[argument][:takes_argument])
        except _Refusal as refusal:
            is_full = len(self._errors) == QUEUE_LENGTH
            self._errors[QUEUE_LENGTH - 1 :] = [-350] if is_full else refusal.args
            return None

    def _identify(self) -> str:
        return "NTiAudio,XL2,SIMULATED,FW4.80"

    def _reset(self) -> None:
        self._errors: list[int] = []
        self._running_s: float | None = None  # When it has settled.
        self._latches_s: list[float] = []
        self.keys_locked = True

    def _echo(self, text: str) -> str:
        return text

    def _start_or_stop(self, argument: str) -> None:
        is_start = _chosen(argument, "START", "STOP") == "START"
        self._running_s, self._latches_s = self._clock.monotonic() + SETTLING_S if is_start else None, []

    def _state(self) -> str:
        if self._running_s is None:
            return "STOPPED"
        return "RUNNING" if self._clock.monotonic() >= self._running_s else "SETTLING"

    def _latch(self) -> None:
        self._latches_s = (
            [*self._latches_s[-1:], self._clock.monotonic()] if self._state() == "RUNNING" else []
        )

    def _level_between_latches(self, name: str) -> str:
        weighting = _chosen(name, "LAEQ", "LCEQ")[1]
        if self.faults.strikes("stopped"):
            self._start_or_stop("STOP")
        if len(self._latches_s) < 2:
            return UNDEFINED
        level_db = self._level_db(self._latches_s[0], self._latches_s[1], weighting)
        low_db, high_db = RANGE_DB
        is_over = self.faults.strikes("over_range") or level_db > high_db
        status = "OVLD" if is_over else "LOW" if level_db < low_db else "ok"
        return f"{max(level_db, low_db):.1f} dB, {status}"

    def _empty_errors(self) -> str:
        errors, self._errors = self._errors, []
        return ", ".join(map(str, errors)) or "0"

    def _lock_keys(self, argument: str) -> None:
        self.keys_locked = _chosen(argument, "ON", "OFF") == "ON"

    def _options(self) -> str:
        return "EAP,REMOTE" if self._has_licence else "EAP"


def _chosen(argument: str, *choices: str) -> str:
    if argument.upper() not in choices:
        raise _Refusal(-108)
    return argument.upper()
