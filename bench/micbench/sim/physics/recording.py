"""A phone's recordings: start delay, gain ramp, processing, its own sample clock, and 16 bits."""

import math
from collections.abc import Callable

import numpy as np
import soxr

from micbench.sim.physics.acoustics import Spot
from micbench.sim.physics.microphone import Microphone, phone_transducer
from micbench.sim.physics.phone_model import PhoneModel
from micbench.sim.physics.processing import FRAME, Agc, NoiseSuppressor, SettledSuppressor
from micbench.sim.physics.room import Room
from micbench.sim.physics.spectra import RATE_HZ
from micbench.sim.ports import Handset
from micbench.sim.randomness import random_for

START_DELAY_S = (0.05, 0.3)
LOOK_AHEAD = RATE_HZ // 100  # Zero-phase responses ring a little before their cause.


def handset(room: Room, phone: PhoneModel) -> Handset:
    microphone = Microphone(room, Spot(f"phone {phone.name}", phone), phone_transducer(phone))
    suppressor = SettledSuppressor() if phone.settled_suppression else None
    return Handset(
        phone.name,
        phone.brand,
        phone.model,
        lambda source: Recording(room, microphone, phone, source, suppressor),
    )


class Recording:
    """An open microphone. Like a real phone's buffers, it holds back the last few hundredths of a second."""

    channels = 1

    def __init__(
        self,
        room: Room,
        microphone: Microphone,
        phone: PhoneModel,
        source: str,
        suppressor: SettledSuppressor | None,
    ) -> None:
        self.rate_hz = phone.rate_hz
        self._room, self._microphone = room, microphone
        self._phone, self._source, self._suppressor = phone, source, suppressor
        self._is_silent = source in phone.silent_sources
        self._start_processing()
        epoch = room.epoch
        count = epoch.captures[phone.name] = epoch.captures.get(phone.name, 0) + 1
        delay_s = random_for("start", room.seed, epoch.number, phone.name, count).uniform(*START_DELAY_S)
        self._origin_s, self._rendered = epoch.origin_s, room.now() + round(delay_s * RATE_HZ)
        ramp, late = random_for("input", room.seed, phone.name).random(2)
        self._ramp_end = self._rendered + (ramp_length := round(ramp * room.conditions.gain_ramp_s * RATE_HZ))
        self._ramp_length, self._late = ramp_length, round(late * room.conditions.input_late_s * RATE_HZ)
        self.start_up_s = math.inf if self._is_silent else delay_s + (LOOK_AHEAD + self._late) / RATE_HZ
        room.add_reader(self)

    def position(self) -> int:
        return self._room.sample_at(self._origin_s) + self._rendered

    def skip(self) -> None:
        with self._room.rendering:
            # The room has forgotten what came before its sample 0.
            self._rendered += max(max(self._room.now() - self._late, 0) - self.position(), 0)
            self._start_processing()  # So that a take does not depend on those before it.

    def read(self) -> np.ndarray:
        with self._room.rendering:
            start = self.position()
            count = (self._room.now() - LOOK_AHEAD - self._late - start) // FRAME * FRAME
            if count <= 0:
                return np.empty(0, np.int16)
            frames = self._microphone.samples(start, start + count).reshape(-1, FRAME)
            if (to_go := self._ramp_end - self._rendered) > 0:
                gain = 1 + np.minimum(np.arange(count, dtype=np.float32) - to_go, 0) / self._ramp_length
                frames = frames * gain.reshape(frames.shape)
            self._rendered += count
            frames = np.clip(frames, -1, 1)  # The converter clips before any processing can help.
            for stage in self._stages:
                frames = stage(frames)
            samples = self._converter.resample_chunk(frames.ravel())
        scale = 0 if self._is_silent else 32_768
        return np.clip(np.rint(samples * scale), -32_768, 32_767).astype(np.int16)

    def _start_processing(self) -> None:
        phone = self._phone
        self._stages: list[Callable[[np.ndarray], np.ndarray]] = []
        if self._source != "unprocessed":
            self._stages += [NoiseSuppressor()] if phone.noise_suppression else []
            self._stages += [self._suppressor] if self._suppressor else []
            self._stages += [Agc()] if phone.agc else []
        self._converter = soxr.ResampleStream(RATE_HZ, phone.rate_hz * (1 + phone.drift_ppm * 1e-6), 1)
