"""Ending or stopping a run in every way there is, while a second client watches the bench."""

import contextlib
import os
import signal
import socket
import time
import tomllib

import numpy as np
import tomli_w

from micbench.lab import speech
from micbench.rig.safety.locks import held_locks
from micbench.signals.audio import write_wav
from micbench.sim.bench import SimBench
from micbench.sim.clock import RealClock
from micbench_instruments import SocketPlayer
from tests.benches import phone, wait_for
from tests.forking import exit_status, forked

LONG_PROBE = '''
"""One long take."""
import signal
from micbench.lab import Probe

def fail(*_):
    raise RuntimeError("a mistake in the script")

def measure(rig):
    signal.signal(signal.SIGUSR1, fail)
    rig.take(Probe(27_000, 0.5, dwell_s=20))
'''
SOON_S = 12  # Far sooner than that take would end by itself. The benchmark measures the real times.
# How each ending is brought about, whether the whole process group gets it, and the exit status.
ENDINGS = {
    **{
        f"{name}{' to the group' * to_group}": (getattr(signal, name), to_group, status)
        for name, status in (("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129), ("SIGKILL", -9))
        for to_group in (False, True)
    },
    "exception": (signal.SIGUSR1, False, 1),
    "closed terminal": (None, False, None),
}


@contextlib.contextmanager
def real_time_bench(folder, keys=None, **options):
    """Yields the simulator and its bench file. `keys` are added to [generator]."""
    with SimBench([phone("iPhone SE2")], room="free", rail="operator", clock=RealClock(), **options) as sim:
        settings = sim.bench_file()
        settings["generator"] |= keys or {}
        (folder / "sim.toml").write_text(tomli_w.dumps(settings))
        yield sim, folder / "sim.toml"
        wait_for(lambda: not held_locks(), "the watchdog to end")


@contextlib.contextmanager
def watching(bench_file):
    """Yields a function that asks the generator whether its output is on, or listens for a card's carrier."""
    settings = tomllib.loads(bench_file.read_text())
    if settings["generator"]["resource"] == "sound_card":
        with SocketPlayer(settings["sound_card"]["device"], 192_000) as card:
            carrier = np.exp(2j * np.pi * 27_000 * np.arange(3_840) / 192_000)
            yield lambda: abs(np.mean(card.record(0.02) * carrier)) > 1e-4
        return
    port = int(settings["generator"]["resource"].split("::")[2])
    with socket.create_connection(("127.0.0.1", port), 10) as link, link.makefile("rb") as replies:

        def is_on():
            link.sendall(b"OUTP?\n")
            return replies.readline().strip() == b"1"

        yield is_on


def long_take(bench_file, folder, is_on, **options):
    """A run with no meter, once its output is on. It writes to folder/log, unless given a terminal."""
    folder.mkdir(exist_ok=True)
    script, meterless = folder / "long_probe.py", folder / "meterless.toml"
    script.write_text(LONG_PROBE)
    settings = tomllib.loads(bench_file.read_text())
    meterless.write_text(tomli_w.dumps({name: table for name, table in settings.items() if name != "meter"}))
    arguments = ["run", script, "--bench", meterless, "--out", folder / "run"]
    return _sounding(folder, is_on, arguments, options)


def live(bench_file, folder, is_on):
    """`micbench live`, once its output is on."""
    write_wav(folder / "me.wav", speech.open_corpus().mixtures(1)[0].target_references[0])
    options = ["--bench", bench_file, "--reference", "me.wav", "--seconds", 600, "--block", "100ms"]
    return _sounding(folder, is_on, ["live", *options], {})


@contextlib.contextmanager
def _sounding(folder, is_on, arguments, options):
    with forked(folder / "log", *arguments, **options) as process:
        wait_for(lambda: is_on() or not process.is_alive(), "the output to come on", pause_s=0.02)
        assert process.is_alive(), (folder / "log").read_text()
        yield process


def seconds_until(condition):
    began_s = time.monotonic()
    wait_for(condition, "the output to go off", seconds=SOON_S)
    return time.monotonic() - began_s


def seconds_until_off(bench_file, folder, ending):
    """Ends a run that has a terminal of its own. Also returns the run's exit status."""
    number, to_group, _ = ENDINGS[ending]
    master, slave = os.openpty()
    with (
        open(master, "rb", 0) as terminal,  # noqa: PTH123
        watching(bench_file) as is_on,
        long_take(bench_file, folder, is_on, terminal=os.ttyname(slave)) as process,
    ):
        os.close(slave)
        if number is None:
            terminal.close()
        else:
            (os.killpg if to_group else os.kill)(process.pid, number)
        return seconds_until(lambda: not is_on()), exit_status(process)
