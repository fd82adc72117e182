"""A 65,536-point upload beside PyMeasure's data_arb, to the emulator on its virtual clock."""

import contextlib
import time

import numpy as np
from pymeasure.instruments.agilent import Agilent33500

from micbench.sim.clock import VirtualClock
from micbench.sim.emulators.generator import GeneratorEmulator
from micbench_instruments import Keysight33500B
from tests.benchmarks.rows import Row

SAMPLES = np.sin(2 * np.pi * 27_200 / 250_000 * np.arange(65_536))
CODES = np.rint(32_767 * SAMPLES).astype(int).tolist()


def wall_and_driver_ms(upload):
    times_s = []
    for _ in range(15):
        start = time.perf_counter(), time.thread_time()
        upload()
        times_s.append((time.perf_counter() - start[0], time.thread_time() - start[1]))
    return 1000 * np.median(times_s, axis=0)


def rows():
    with contextlib.closing(GeneratorEmulator(VirtualClock(), lambda drive: None)) as emulator:
        resource = f"TCPIP0::127.0.0.1::{emulator.port}::SOCKET"
        with Keysight33500B(resource, max_vpp=1) as generator:
            ours = wall_and_driver_ms(lambda: generator.load_waveform(SAMPLES, 250_000, 1))
        peer = Agilent33500(resource, visa_library="@py", read_termination="\n", timeout=10_000)

        def upload():
            peer.data_volatile_clear()
            peer.data_arb("peer", CODES)
            assert int(peer.ask("DATA:ATTR:POIN? peer")) == len(CODES)

        theirs = wall_and_driver_ms(upload)
        peer.adapter.close()
    work, name = "Uploading 65,536 points", "PyMeasure's `data_arb`"
    yield Row(f"{work}, until confirmed", ours[0], "ms", name, theirs[0], least_ratio=5)
    yield Row(f"{work}, the driver's CPU", ours[1], "ms", name, theirs[1], least_ratio=5)
    yield Row(f"{work}, payload", 2 * len(CODES) / 1e3, "kB", name, len(", ".join(map(str, CODES))) / 1e3)
