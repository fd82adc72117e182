"""Simulated benches for tests, and ways to run on them."""

import contextlib
import sys
import time
from dataclasses import replace

from click.testing import CliRunner
from filelock import FileLock

from micbench.cli import micbench
from micbench.lab import run_experiment
from micbench.rig.config.bench_reader import read_generator
from micbench.rig.safety.locks import InstrumentLock
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.phones import built_in_phones
from tests.forking import forked
from tests.truth import against_truth

MICBENCH = [sys.executable, "-m", "micbench"]
# Enough for the two phones of `pair`, at a third of the usual cost.
SHORT_SWEEP = {"start_hz": "22kHz", "stop_hz": "33kHz", "step_hz": "200Hz"}


def phone(name, **changes):
    return replace(
        next(each for each in built_in_phones() if each.name == name), **{"offset_m": 0.0, **changes}
    )


def pair(**changes):
    """A healthy phone, and one with the changes."""
    return [phone("iPhone SE2"), phone("Mi 8 Lite", **changes)]


def settings_with(sim, **sections):
    settings = sim.bench_file()
    for name, keys in sections.items():
        settings[name] = None if keys is None else settings.get(name, {}) | keys
    settings["generator"]["timeout_s"] = 0.5
    return settings


def table3(folder, phones, options=None, sections=None, prepare=lambda sim: None, truth=True, **bench):
    with SimBench(phones, **{"room": "free", **bench}) as sim:
        prepare(sim)
        source = Embedded(sim, settings_with(sim, **sections or {}))
        run_experiment("table3", source, folder, SHORT_SWEEP | (options or {}), show_progress=False)
        assert not sim.generator.output_on
    return against_truth(folder) if truth else None


def noting_prompts(sim):
    """A list that gains each request that the simulated operator is sent."""
    act, prompts = sim.operator._act, []
    sim.operator._act = lambda request: (prompts.append(request), act(request))[1]
    return prompts


def command(*arguments):
    return CliRunner().invoke(micbench, [str(each) for each in arguments], catch_exceptions=False)


def wait_for(condition, what, seconds=60, pause_s=0.005):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause_s)


@contextlib.contextmanager
def serve(folder, *options):
    with forked(folder.with_suffix(".log"), "sim", "serve", folder, *options):
        wait_for((folder / "bench.toml").exists, "the simulator")
        generator = read_generator(folder / "bench.toml")
        try:
            yield folder / "bench.toml"
        finally:
            # A watchdog that lost its generator would go on calling that port, which another test may get.
            with FileLock(InstrumentLock.of(generator.lock_name).path, timeout=30, mode=0o666):
                pass
