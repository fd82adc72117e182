"""How soon the output is off, however a run ends or is stopped: python -m tests.benchmarks.off"""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benches import MICBENCH
from tests.rig.safety_checks import (
    ENDINGS,
    live,
    long_take,
    real_time_bench,
    seconds_until,
    seconds_until_off,
    watching,
)

SETTLE_S = 0.5
ONE_CONNECTION = {"keys": {"one_connection": True}}
# Each case's action, and its bench. A signal is sent to the run, and a list is a command line.
CASES = {
    "SIGSTOP": (signal.SIGSTOP, {}),
    "SIGSTOP in live": (signal.SIGSTOP, {}),
    "SIGSTOP, one connection": (signal.SIGSTOP, ONE_CONNECTION),
    "SIGSTOP, one connection, unstated": (signal.SIGSTOP, {}),
    "SIGSTOP, sound card": (signal.SIGSTOP, {"wiring": "sound_card"}),
    "SIGSTOP, Siglent": (signal.SIGSTOP, {"generator": "siglent"}),
    "SIGSTOP, Rigol": (signal.SIGSTOP, {"generator": "rigol"}),
    "SIGSTOP, Rigol, one connection": (signal.SIGSTOP, {"generator": "rigol", **ONE_CONNECTION}),
    "SIGKILL, Siglent": (signal.SIGKILL, {"generator": "siglent"}),
    "SIGKILL, Rigol": (signal.SIGKILL, {"generator": "rigol"}),
    "off": (["off"], {}),
    "off --bench": (["off", "--bench", "sim.toml"], {}),
    "off, one connection": (["off"], ONE_CONNECTION),
    "off, sound card": (["off"], {"wiring": "sound_card"}),
    "off --bench, Rigol": (["off", "--bench", "sim.toml"], {"generator": "rigol"}),
}


def time_case(name, folder):
    action, bench = CASES[name]
    with real_time_bench(folder, **bench) as (sim, path), contextlib.ExitStack() as stack:
        sim.generator.one_connection = "one connection" in name
        if sim.generator.one_connection or "generator" in bench:  # There the second client cannot ask.

            def is_on():
                return sim.generator.firmware.drive().peak_v > 0
        else:
            is_on = stack.enter_context(watching(path))
        run = stack.enter_context((live if "live" in name else long_take)(path, folder, is_on))
        time.sleep(SETTLE_S)
        if isinstance(action, list):
            stack.enter_context(subprocess.Popen([*MICBENCH, *action], cwd=folder, stdout=subprocess.DEVNULL))
        else:
            os.kill(run.pid, action)
        return seconds_until(lambda: not is_on())


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MICBENCH_LOCK_DIR"] = f"{scratch}/locks"
        for name in [*ENDINGS, *CASES]:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            if name in CASES:
                seconds = time_case(name, folder)
            else:
                with real_time_bench(folder) as (_, path):
                    seconds, _ = seconds_until_off(path, folder, name)
            print(f"{name:36} off after {seconds * 1e3:4.0f} ms", flush=True)


if __name__ == "__main__":
    main()
