"""The controller's side of safety: its watchdog, its signals, and a computer that stays awake."""

import contextlib
import getpass
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from datetime import datetime
from types import FrameType
from typing import Any

from micbench.errors import HardwareError
from micbench.rig.config.bench_file import Bench
from micbench.rig.drivers.settings import GeneratorSettings
from micbench.rig.safety.watchdog import stop_path

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")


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


def _instruments(bench: Bench) -> list[str]:
    card = f"sound card {bench.sound_card.device.casefold()}"
    return [card] if bench.card_is_generator else [bench.generator.lock_name, card]


def ask_run_to_stop(generator: GeneratorSettings) -> None:
    """Otherwise a run that holds the generator would take its silence for a fault, and switch it on again."""
    path = stop_path(generator.lock_name)
    path.unlink(missing_ok=True)  # It may be another user's.
    path.touch()


class Watchdog:
    """Starts `watchdog` outside this process's group, and keeps it told of the output."""

    def __init__(self, bench: Bench, purpose: str) -> None:
        detached: dict[str, Any] = {"start_new_session": True}
        if sys.platform == "win32":
            detached = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.DETACHED_PROCESS}
        command = [sys.executable, "-P", "-m", "micbench.rig.safety.watchdog"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **detached
        )
        self._may_be_on = False
        self._stop_path = stop_path(bench.generator.lock_name)
        job = {
            "instruments": _instruments(bench),
            "holder": (
                f"{getpass.getuser()}, process {os.getpid()}, "
                f"since {datetime.now():%Y-%m-%d %H:%M} ({purpose})"
            ),
            "generator": bench.generator.model_dump(mode="json"),
        }
        self._tell(json.dumps(job))
        assert self._process.stdout
        with self._process.stdout as answers:
            refusal = json.loads(answers.readline() or '"the safety watchdog did not start"')
        if refusal:
            self.close()
            raise HardwareError(refusal)

    def check_not_stopped(self) -> None:
        if self._stop_path.exists():
            raise HardwareError("the output was switched off with `micbench off`, so the run has stopped")

    def expect_on(self, seconds: float) -> None:
        self.check_not_stopped()
        self._tell(f"on {seconds}")
        self._may_be_on = True

    def confirm_off(self) -> None:
        if self._may_be_on:
            self._tell("off")
            self._may_be_on = False

    def close(self) -> None:
        """Unless the output is confirmed off, the watchdog stays behind to go on trying."""
        assert self._process.stdin
        self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if self._may_be_on else 5)

    def _tell(self, line: str) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(f"{line}\n".encode())
        except OSError as error:
            raise HardwareError("the safety watchdog has died, so the output stays off") from error


@contextlib.contextmanager
def guarded(bench: Bench, purpose: str) -> Iterator[Watchdog]:
    """Hold the bench for one run."""
    from wakepy import keep

    # A server with no desktop has nothing to ask, and does not sleep.
    with contextlib.closing(Watchdog(bench, purpose)) as watchdog, keep.running(on_fail="pass"):
        yield watchdog
