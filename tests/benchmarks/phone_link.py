"""The ADB link's CPU time on loopback, emulated phones included: python -m tests.benchmarks.phone_link"""

import statistics
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from micbench.sim.clock import VirtualClock
from micbench.sim.emulators.android import AndroidEmulator
from micbench_devices import AndroidPhone
from tests.devices.handsets import counting_handset

TAKES = 2000
PHONES = 32
TAKE_S = 1.0


def milliseconds(action):
    start_s = time.process_time()
    action()
    return 1000 * (time.process_time() - start_s)


def take(phones, clock, apply=map):
    for step in (AndroidPhone.connect, AndroidPhone.live_s, AndroidPhone.start):
        list(apply(step, phones))
    clock.sleep(TAKE_S)
    for step in (AndroidPhone.peek, AndroidPhone.stop):
        list(apply(step, phones))


def main(key_path):
    clock = VirtualClock()
    emulators = [AndroidEmulator(clock, counting_handset(clock, f"phone {n}")) for n in range(PHONES)]
    phones = [AndroidPhone(f"127.0.0.1:{emulator.port}", key_path=key_path) for emulator in emulators]
    print(f"connect and install: {statistics.median(milliseconds(phone.connect) for phone in phones):.1f} ms")

    times = [milliseconds(lambda: take(phones[:1], clock)) for _ in range(TAKES)]
    first, last = statistics.median(times[:200]), statistics.median(times[-200:])
    print(f"a {TAKE_S:g} s take, first and last 200 of {TAKES}: {first:.2f} ms, {last:.2f} ms")

    with ThreadPoolExecutor(PHONES) as pool:
        together = statistics.median(milliseconds(lambda: take(phones, clock, pool.map)) for _ in range(20))
    print(f"the same take on {PHONES} phones at once: {together:.0f} ms")

    tracemalloc.start()
    for _ in range(TAKES):
        take(phones[:1], clock)
    print(f"memory still held after {TAKES} more takes: {tracemalloc.get_traced_memory()[0] / 1000:.0f} kB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "adbkey")
