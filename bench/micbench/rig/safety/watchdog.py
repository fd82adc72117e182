"""A process that outlives the controller: it holds the bench's locks, and switches the output off if need be.

The controller writes lines to its standard input: the job as JSON, then "on SECONDS" and "off" round each use
of the output. An input that ends, or stays silent too long, while the output is on means that the controller
is dead or stuck.
"""

import contextlib
import hashlib
import json
import os
import queue
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

from filelock import FileLock, Timeout

from micbench.rig.drivers.registry import read_table
from micbench.rig.drivers.settings import GeneratorSettings
from micbench_instruments import InstrumentError

RETRY_S = 0.5
STRAGGLER_S = (
    0.2  # The controller's last command may still be on its way, so the output is switched off twice.
)
WARN_EVERY_S = 10
GIVE_UP_S = 12 * 3600
LOCK_WAIT_S = 1.5  # The last run's watchdog may still be finishing.
WARNING = (
    "\a\n*** THE ULTRASOUND MAY STILL BE ON. Switch the generator's output or the amplifier off BY HAND. "
    "***\n"
)


def lock_path(instrument: str) -> Path:
    """In a folder that all of this computer's users share, as they share the bench."""
    folder = Path(tempfile.gettempdir()) / "micbench-locks"
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o777)
    return folder / hashlib.sha256(instrument.encode()).hexdigest()[:16]


def stop_path(instrument: str) -> Path:
    """While this file exists, the run that holds the instrument must not switch it on."""
    return lock_path(instrument).with_suffix(".stop")


def _acquire(instrument: str, holder: str) -> FileLock | str:
    """The lock, or who holds it."""
    path = lock_path(instrument)
    lock, note = FileLock(path, mode=0o666), path.with_suffix(".holder")
    try:
        lock.acquire(timeout=LOCK_WAIT_S)
    except Timeout:
        return f"{instrument} is in use by {note.read_text('utf-8') if note.exists() else 'another run'}"
    stop_path(instrument).unlink(missing_ok=True)
    note.unlink(missing_ok=True)
    with note.open("x", encoding="utf-8") as file:
        file.write(f"{holder}; its watchdog is process {os.getpid()}")
    return lock


def _keep_switching_off(generator: GeneratorSettings) -> None:
    started_s, warned_s = time.monotonic(), -float("inf")
    while time.monotonic() - started_s < GIVE_UP_S:
        try:
            generator.switch_off()
            time.sleep(STRAGGLER_S)
            return generator.switch_off()
        except InstrumentError as error:
            if time.monotonic() - warned_s > WARN_EVERY_S:
                warned_s = time.monotonic()
                with contextlib.suppress(OSError):  # The terminal may be gone.
                    print(
                        f"{WARNING}Still trying (process {os.getpid()}): {error}", file=sys.stderr, flush=True
                    )
            time.sleep(RETRY_S)


def _watch(generator: GeneratorSettings) -> None:
    lines: queue.Queue[str] = queue.Queue()

    def listen() -> None:
        for line in sys.stdin:
            lines.put(line)
        lines.put("")

    threading.Thread(target=listen, daemon=True).start()
    allowed_s: float | None = None  # None while the output is known to be off.
    while True:
        try:
            line = lines.get(timeout=allowed_s)
        except queue.Empty:
            line = "overdue"
        if line in ("", "overdue") and allowed_s is not None:
            _keep_switching_off(generator)
        if not line:
            return
        allowed_s = float(line.split()[1]) if line.startswith("on ") else None


def main() -> None:
    # A shutdown or a service manager signals every process, and the controller's end is what counts.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    job = json.loads(sys.stdin.readline())
    locks = [_acquire(instrument, job["holder"]) for instrument in job["instruments"]]
    refusal = next((lock for lock in locks if isinstance(lock, str)), None)
    print(json.dumps(refusal), flush=True)
    if refusal is None:
        _watch(read_table(GeneratorSettings, job["generator"]))


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError, json.JSONDecodeError):  # The controller died before it began.
        main()
