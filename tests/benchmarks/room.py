"""CPU time that the simulated room spends on a Table III run: eight phones, a sweep, seven positions."""

import time

import numpy as np

from micbench.sim.clock import VirtualClock
from micbench.sim.phones import built_in_phones
from micbench.sim.physics.emitter import Emitter
from micbench.sim.physics.recording import handset
from micbench.sim.physics.room import Room
from micbench.sim.physics.rooms import ROOMS
from micbench.sim.ports import Drive

STEP_S = 0.03
TAKES = [(0.3, 200), *((distance_m, 64) for distance_m in (0.3, 0.5, 0.8, 1.2, 2, 3, 4))]


def render(room_name: str) -> float:
    """Returns the seconds recorded, summed over the phones."""
    clock = VirtualClock()
    room = Room(clock, ROOMS[room_name], Emitter(), 0, card_feeds_amplifier=False)
    handsets = [handset(room, phone) for phone in built_in_phones()]
    frames = 0
    for number, (distance_m, steps) in enumerate(TAKES):
        room.place(distance_m=distance_m)
        room.reseed(number)
        captures = [phone.capture("voice_recognition") for phone in handsets]
        for _ in range(9):
            clock.sleep(0.04)
            frames += sum(len(capture.read()) for capture in captures)
        pilot = 0.07 * np.sin(0.1 * np.arange(round(steps * STEP_S * 48_000), dtype=np.float32))
        room.play(np.column_stack([pilot, 0 * pilot]), 48_000, clock.monotonic())
        for step in range(steps):
            room.drive(Drive(0.5, 20_000 + 100 * step, "internal", 1, 1_000))
            clock.sleep(STEP_S)
        room.drive(Drive())
        clock.sleep(0.2)
        frames += sum(len(capture.read()) for capture in captures)
    return frames / 48_000


if __name__ == "__main__":
    for name in ROOMS:
        start_s = time.process_time()
        recorded_s = render(name)
        cpu_s = time.process_time() - start_s
        print(f"{name}: {recorded_s:.0f} phone-seconds, {1e3 * cpu_s / recorded_s:.1f} ms of CPU each")
