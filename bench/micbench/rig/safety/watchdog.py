"""A process that outlives the controller: it holds the bench's locks, and switches the output off if need be.

The controller writes lines to its standard input. The first is the job, as JSON. Then, for each use of the
output: ON, which waits for an answer; ASKING ten times a second, or LATE once something overruns; and OFF.
The watchdog answers in JSON: null for "go on", or why the run must stop. A stop is final.
"""

import contextlib
import json
import os
import queue
import signal
import sys
import threading
import time
from typing import TYPE_CHECKING

from filelock import Timeout

from micbench.rig.safety.locks import InstrumentLock, folder_problem

if TYPE_CHECKING:
    from micbench.rig.drivers.settings import GeneratorSettings

ON, ASKING, LATE, OFF = "on", "asking", "late", "off"
POLL_S = 0.05
SILENCE_S = 1.0  # The output goes off when the controller has not asked for it for this long.
PATIENCE_S = 1.4  # By now the output is off, or else a controller that is in the way is ended.
RETRY_S = 0.5
STRAGGLER_S = 0.2  # The controller's last command may still be on its way.
WARN_EVERY_S = 10
GIVE_UP_S = 12 * 3600
WARNING = (
    "*** THE ULTRASOUND MAY STILL BE ON. Switch the generator's output or the amplifier off BY HAND. ***"
)
ASKED_TO_STOP = "the output was switched off with `micbench off`"
FELL_SILENT = "the controller was suspended or stuck, and its watchdog switched the output off"


def _answer(reason_to_stop: str | None) -> None:
    with contextlib.suppress(OSError):  # The controller may be gone.
        os.write(sys.stdout.fileno(), json.dumps(reason_to_stop).encode() + b"\n")


def _show(text: str, is_first: bool = True) -> None:
    with contextlib.suppress(OSError):  # The terminal may be gone.
        print(f"\a\n{text}", file=sys.stderr, flush=True)
    if sys.platform == "win32" and is_first:  # There it has no terminal.
        import ctypes

        box = (None, text, "micbench", 0x1030)  # A warning, on top of other windows.
        threading.Thread(target=ctypes.windll.user32.MessageBoxW, args=box, daemon=True).start()


class _Controller:
    """What is known of the controller, from its lines."""

    def __init__(self, process_id: int) -> None:
        self._process_id = process_id
        self._lines: queue.Queue[str] = queue.Queue()
        self._listened_s = time.monotonic()
        self.has_ended = self.has_output = False
        self.silent_s = self.unasked_s = 0.0
        self.reason_to_stop: str | None = None
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in sys.stdin:
            self._lines.put(line.strip())
        self._lines.put("")

    def listen(self) -> None:
        """Wait a moment for a line."""
        try:
            line = self._lines.get(timeout=POLL_S)
        except queue.Empty:
            line = None
        # While a busy computer keeps the watchdog itself waiting, the controller is not to blame.
        elapsed_s = min(time.monotonic() - self._listened_s, 3 * POLL_S)
        self._listened_s = time.monotonic()
        self.silent_s = self.silent_s + elapsed_s if line is None else 0.0
        is_asking = line in (ON, ASKING) and not self.reason_to_stop
        self.unasked_s = 0.0 if is_asking else self.unasked_s + elapsed_s
        if line == ON and not self.reason_to_stop:
            self.has_output = True
            _answer(None)
        self.has_output &= line != OFF
        self.has_ended |= line == ""

    def stop(self, reason: str) -> None:
        if not self.reason_to_stop:
            self.reason_to_stop = reason
            _answer(reason)

    def end(self) -> None:
        with contextlib.suppress(OSError):
            os.kill(self._process_id, getattr(signal, "SIGKILL", signal.SIGTERM))
        self.has_ended = True
        _show("The run did not let go of the output, so its watchdog ended it. `micbench resume` goes on.")


def _try_to_switch_off(generator: GeneratorSettings) -> Exception | None:
    try:
        generator.switch_off()
    except Exception as error:  # Whatever a lab's driver raises, the watchdog must live to try again.
        return error
    return None


class _SwitchingOff(threading.Thread):
    """Tries until the generator confirms it. A thread of its own, because one try can take seconds."""

    def __init__(self, generator: GeneratorSettings, controller: _Controller) -> None:
        super().__init__(daemon=True)
        self._generator, self._controller = generator, controller
        self.is_confirmed = False

    def run(self) -> None:
        began_s = time.monotonic()
        warn_at_s, has_warned = began_s + PATIENCE_S, False
        while self._controller.has_output and time.monotonic() < began_s + GIVE_UP_S:
            if self._generator.allows_one_connection and not self._controller.has_ended:
                time.sleep(POLL_S)
            elif error := _try_to_switch_off(self._generator):
                if time.monotonic() > warn_at_s:
                    _show(f"{WARNING}\nStill trying (process {os.getpid()}): {error}", not has_warned)
                    warn_at_s, has_warned = time.monotonic() + WARN_EVERY_S, True
                time.sleep(RETRY_S if has_warned else POLL_S)
            else:
                self.is_confirmed = True
                time.sleep(STRAGGLER_S)
                _try_to_switch_off(self._generator)
                return


def _force_off(generator: GeneratorSettings, controller: _Controller) -> None:
    """Returns once the generator or the controller has said that the output is off."""
    switching_off = _SwitchingOff(generator, controller)
    switching_off.start()
    while switching_off.is_alive():
        controller.listen()
        # A frozen controller may be holding the only connection, even where nobody has said so.
        waited_s = controller.unasked_s if generator.allows_one_connection else controller.silent_s
        is_in_the_way = controller.has_output and not controller.has_ended and not switching_off.is_confirmed
        if is_in_the_way and waited_s > PATIENCE_S:
            controller.end()


def _watch(generator: GeneratorSettings, controller: _Controller, locks: list[InstrumentLock]) -> None:
    is_forced_off = False
    while not controller.has_ended:
        controller.listen()
        requests = [lock for lock in locks if lock.is_asked_to_stop]
        if requests or (controller.has_output and controller.unasked_s > SILENCE_S):
            controller.stop(ASKED_TO_STOP if requests else FELL_SILENT)
            if controller.has_output and not is_forced_off:
                _force_off(generator, controller)
                is_forced_off = True
            elif requests and not generator.allows_one_connection:
                _try_to_switch_off(generator)  # Someone may have switched it on by hand.
            for lock in requests:
                lock.confirm_stopped()
    if controller.has_output and is_forced_off:
        _try_to_switch_off(generator)  # It may have woken up in the middle of switching on.
    elif controller.has_output:
        _force_off(generator, controller)


def main() -> None:
    # A shutdown or a service manager signals every process, and the controller's end is what counts.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGTSTP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    job = json.loads(sys.stdin.readline())
    locks = {instrument: InstrumentLock.of(instrument) for instrument in job["instruments"]}
    with contextlib.ExitStack() as held:
        for instrument, lock in locks.items():
            try:
                held.callback(lock.acquire(f"{job['holder']}; its watchdog is process {os.getpid()}").release)
            except Timeout:
                return _answer(f"{instrument} is in use by {lock.holder}")
            except OSError as error:
                return _answer(folder_problem(error))
        _answer(None)  # The controller opens the bench while the driver is loaded here.
        sys.path[:] = job["import_path"]
        from micbench.rig.drivers.registry import read_table
        from micbench.rig.drivers.settings import GeneratorSettings

        generator = read_table(GeneratorSettings, job["generator"])
        generator.load_libraries()
        _answer(None)
        _watch(generator, _Controller(job["process_id"]), list(locks.values()))


if __name__ == "__main__":
    with contextlib.suppress(json.JSONDecodeError):  # The controller died before it began.
        main()
