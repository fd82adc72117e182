"""The controller's side of safety: its watchdog, its signals, and a computer that stays awake."""

import contextlib
import getpass
import json
import math
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from datetime import datetime
from types import FrameType
from typing import Any

from micbench.errors import HardwareError
from micbench.rig.config.bench_file import Bench
from micbench.rig.safety.watchdog import ASKING, LATE, OFF, ON

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
BEAT_S = 0.1
ANSWER_S = 60  # A watchdog that is alive answers in milliseconds, once it has started.


class StoppedError(HardwareError):
    """Someone or something has switched the output off. Only a person starts it again."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}, so the run has stopped")


class Interrupted(KeyboardInterrupt):
    """A signal asked the process to end. `except Exception` in a script cannot swallow it."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.exit_status = 128 + signal_number


@contextlib.contextmanager
def signals_as_exceptions() -> Iterator[None]:
    """So that every `finally` runs. A signal that the user chose to ignore, as with nohup, stays ignored."""

    def interrupt(signal_number: int, _: FrameType | None) -> None:
        raise Interrupted(signal_number)

    numbers = [getattr(signal, name) for name in _ENDING_SIGNALS if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    before = {
        number: signal.signal(number, interrupt)
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def held_instruments(bench: Bench) -> list[str]:
    """The names under which a run locks its instruments. The first is the one that makes the ultrasound."""
    card = f"sound card {bench.sound_card.device.casefold()}"
    return [card] if bench.card_is_generator else [bench.generator.lock_name, card]


class Watchdog:
    """Starts `watchdog` outside this process's group, and keeps asking it for the output while that is on."""

    def __init__(self, bench: Bench, purpose: str) -> None:
        detached: dict[str, Any] = {"start_new_session": True}
        if sys.platform == "win32":  # A detached process would get a window, and closing that would kill it.
            detached = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
        command = [sys.executable, "-P", "-m", "micbench.rig.safety.watchdog"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **detached
        )
        self._answers: queue.Queue[str | None] = queue.Queue()
        self._reason_to_stop: str | None = None
        self._wanted_until_s: float | None = None  # None while the output is known to be off.
        self._call_due_s = math.inf
        self._is_ready = self.has_stopped_run = False
        self._closed = threading.Event()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        since = f"{datetime.now():%Y-%m-%d %H:%M}"
        job = {
            "instruments": held_instruments(bench),
            "holder": f"{getpass.getuser()}, process {os.getpid()}, since {since} ({purpose})",
            "process_id": os.getpid(),
            "import_path": [str(folder) for folder in sys.path],
            "generator": bench.generator.model_dump(mode="json"),
        }
        self._tell(json.dumps(job))
        if refusal := self._next_answer():
            self.close()
            raise HardwareError(refusal)
        threading.Thread(target=self._beat, daemon=True).start()

    def check_not_stopped(self) -> None:
        if self._reason_to_stop:
            self.has_stopped_run = True
            raise StoppedError(self._reason_to_stop)

    def wait_until_ready(self) -> None:
        """Until the watchdog has loaded the generator's driver."""
        if not self._is_ready:
            self._is_ready = True
            self._await_consent()
        self.check_not_stopped()

    def ask_for_output(self, seconds: float) -> None:
        """Returns once the watchdog is standing guard. Raises StoppedError if the output must stay off."""
        self.wait_until_ready()
        self.keep_output(seconds)
        self._tell(ON)
        self._await_consent()

    def keep_output(self, seconds: float) -> None:
        """Go on asking for the output for that long from now, and no longer."""
        self._wanted_until_s = time.monotonic() + seconds

    @contextlib.contextmanager
    def timing_call(self, seconds: float) -> Iterator[None]:
        """Stop asking for the output if the block outlasts `seconds`, whatever time the plan has left."""
        self._call_due_s = time.monotonic() + seconds
        try:
            yield
        finally:
            self._call_due_s = math.inf

    def confirm_off(self) -> None:
        self._wanted_until_s = None
        self._tell(OFF)

    def close(self) -> None:
        """Unless the output is confirmed off, the watchdog stays behind to go on trying."""
        assert self._process.stdin
        self._closed.set()
        self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5 if self._wanted_until_s is None else 0)
            self._listener.join()

    def _await_consent(self) -> None:
        if refusal := self._next_answer():
            self._reason_to_stop = refusal
        self.check_not_stopped()

    def _next_answer(self) -> str | None:
        try:
            return self._answers.get(timeout=ANSWER_S)
        except queue.Empty:
            return "the safety watchdog does not answer"

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._hear(json.loads(line))
        if not self._closed.is_set():
            self._hear("the safety watchdog has died")

    def _hear(self, reason_to_stop: str | None) -> None:
        self._reason_to_stop = self._reason_to_stop or reason_to_stop
        self._answers.put(reason_to_stop)

    def _beat(self) -> None:
        """On a thread, which runs through any wait of the controller's, and stops when its process does."""
        while not self._closed.wait(BEAT_S):
            if (until_s := self._wanted_until_s) is not None:
                self._tell(ASKING if time.monotonic() < min(until_s, self._call_due_s) else LATE)

    def _tell(self, line: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # `_listen` reports a watchdog that has died.
            self._process.stdin.write(f"{line}\n".encode())


@contextlib.contextmanager
def guarded(bench: Bench, purpose: str) -> Iterator[Watchdog]:
    """Hold the bench for one run."""
    from wakepy import keep

    # A server with no desktop has nothing to ask, and does not sleep.
    with contextlib.closing(Watchdog(bench, purpose)) as watchdog, keep.running(on_fail="pass"):
        yield watchdog
    if not watchdog.has_stopped_run:
        watchdog.check_not_stopped()  # Or else a script would go straight on to its next run.
