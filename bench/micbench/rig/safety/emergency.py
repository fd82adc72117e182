"""What `micbench off` does. It takes no lock, so that it works while a run holds the bench."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

from micbench.errors import HardwareError, InputError
from micbench.rig.safety.locks import InstrumentLock, folder_problem, held_locks
from micbench.rig.safety.watchdog import POLL_S, WARNING

CONFIRMATION_S = 8  # Time for a watchdog to end a hung controller, and to wait out a generator's timeout.


@dataclass(frozen=True)
class Outcome:
    """The output is off. `stopped` and `left_running` name the holders of runs on this computer."""

    stopped: list[str]
    left_running: list[str]
    file_problem: str


class _Requests:
    """Asks runs to stop. Each run's own watchdog switches its generator off, and then confirms."""

    def __init__(self) -> None:
        self.holders: dict[InstrumentLock, str] = {}
        self.problem = ""

    def send(self, locks: list[InstrumentLock]) -> None:
        for lock in locks:
            if lock not in self.holders:
                try:
                    lock.ask_to_stop()
                    self.holders[lock] = lock.holder
                except OSError as error:
                    self.problem = f"a run could not be asked to stop: {folder_problem(error)}"

    def wait(self) -> None:
        deadline_s = time.monotonic() + CONFIRMATION_S
        while waiting := [lock for lock in self.holders if lock.is_asked_to_stop and lock.is_held]:
            if time.monotonic() > deadline_s:
                self.problem = f"the run of {self.holders[waiting[0]]} has not confirmed that it is off"
                return
            time.sleep(POLL_S)


def switch_off_now(bench_path: Path, *, every_run: bool) -> Outcome:
    """Switch that bench's output off, and stop its run. Raises unless an output is confirmed off.

    Every other run is stopped too if `every_run` is set, the file has a mistake, or its generator is silent.
    """
    requests, held = _Requests(), held_locks()
    if every_run:
        requests.send(held)
    # These take some tenths of a second to import, and the runs need not wait for that.
    from micbench.rig.config.bench_reader import read_bench, read_generator
    from micbench.rig.safety.guard import held_instruments

    generator, own_lock, file_problem, link_problem = None, None, "", ""
    # The generator's table alone is quicker to read, and survives a mistake elsewhere.
    with contextlib.suppress(InputError):
        generator = read_generator(bench_path)
        own_lock = InstrumentLock.of(generator.lock_name)
        requests.send([lock for lock in held if lock == own_lock])
    try:
        bench = read_bench(bench_path)
        generator, own_lock = bench.generator, InstrumentLock.of(held_instruments(bench)[0])
        requests.send([lock for lock in held if lock == own_lock])
    except InputError as error:
        file_problem = str(error)
        requests.send(held)
    if generator and not (generator.allows_one_connection and own_lock in held):
        try:
            generator.switch_off()
        except Exception as error:  # Whatever a lab's driver raises, the runs must still be stopped.
            if own_lock not in held:  # Otherwise its watchdog's word is what counts.
                link_problem = str(error)
                requests.send(held)
    requests.wait()
    stopped = sorted(set(requests.holders.values()))
    if problems := [problem for problem in (link_problem, requests.problem) if problem]:
        confirmed = [f"Stopped the run of {holder}." for holder in stopped if not requests.problem]
        raise HardwareError("\n".join([*problems, *confirmed, WARNING]))
    if not generator and not stopped:
        raise InputError(
            f"{file_problem}\nNo run on this computer holds a generator either, so nothing was switched off. "
            "Name a bench file with --bench, or press the generator's Output key"
        )
    return Outcome(stopped, sorted({lock.holder for lock in held} - set(stopped)), file_problem)
