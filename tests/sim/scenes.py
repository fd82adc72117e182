"""A room without the emulators round it, and the measurements that the physics tests make in it."""

from dataclasses import replace

import numpy as np

from micbench.sim.clock import VirtualClock
from micbench.sim.phones import built_in_phones
from micbench.sim.physics.emitter import Emitter
from micbench.sim.physics.recording import handset
from micbench.sim.physics.room import Room
from micbench.sim.physics.rooms import ROOMS
from micbench.sim.ports import Drive

USUAL_PEAK_V = 0.5 * 10_050 / 10_000
PHONE = replace(built_in_phones()[5], offset_m=0.0, drift_ppm=0.0, agc=False)


def probe(carrier_hz=27_000, drive_vpp=1.0, depth=1.0, probe_hz=1_000):
    return Drive(USUAL_PEAK_V * drive_vpp, carrier_hz, "internal", depth, probe_hz)


def tone(frequency_hz, seconds, rate_hz=48_000):
    return np.sin(2 * np.pi * frequency_hz * np.arange(round(seconds * rate_hz)) / rate_hz)


def stereo(left=0.0, right=0.0):
    return np.column_stack(np.broadcast_arrays(left, right)).astype(np.float32)


def tone_db(samples, frequency_hz, rate_hz=48_000):
    """Relative to a sine of amplitude one."""
    window = np.hanning(len(samples))
    phasor = np.exp(-2j * np.pi * frequency_hz * np.arange(len(samples)) / rate_hz)
    return 20 * np.log10(2 * abs((samples * window) @ phasor) / window.sum())


class Scene:
    def __init__(self, phone=PHONE, room="free", *, emitter=None, seed=0, wired=False, **conditions):
        self.phone, self.clock = phone, VirtualClock()
        conditions = replace(ROOMS[room], **conditions)
        self.room = Room(self.clock, conditions, emitter or Emitter(), seed, card_feeds_amplifier=wired)
        self.handset = handset(self.room, phone)

    def record(self, seconds, drive=None, card=None, rate_hz=48_000, source="mic"):
        """The last `seconds` of a recording during which the drive and the card's samples begin."""
        capture = self.handset.capture(source)
        self.clock.sleep(0.3)
        self.room.drive(drive or Drive())
        if card is not None:
            self.room.play(card, rate_hz, self.clock.monotonic())
        self.clock.sleep(seconds + 0.04)
        self.room.drive(Drive())
        return capture.read()[-round(seconds * capture.rate_hz) :] / 32_768

    def level_db_spl(self, drive=None, card=None, rate_hz=48_000):
        """Of the 1 kHz tone, once it has settled."""
        samples = self.record(0.5, drive, card, rate_hz)[self.phone.rate_hz // 5 :]
        return tone_db(samples, 1_000, self.phone.rate_hz) + self.phone.full_scale_db_spl
