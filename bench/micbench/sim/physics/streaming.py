"""A flat microphone for a stream, whose cost follows the time that passes.

`Microphone` renders 1.4 s again whenever anything more is played. A stream plays more with every block, so
that would take longer than the block lasts. This convolves the same paths in short partitions, each once.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from micbench.sim.physics.acoustics import Paths, Placement, Spot
from micbench.sim.physics.background import noise_spectrum
from micbench.sim.physics.room import Room
from micbench.sim.physics.spectra import BLOCK, OVERSAMPLING, PAST, RATE_HZ, WINDOW

# In the room's samples.
STEP = RATE_HZ // 250
RINGING = RATE_HZ // 1_000  # Zero-phase responses ring a little before their cause.
PARTITIONS = math.ceil((PAST + RINGING) / STEP)
FAST_STEP = STEP * OVERSAMPLING
SOURCES = 3  # The loudspeaker, the emitter, and the emitter's distortion.


class StreamingMicrophone:
    """In pascals, at the fast rate. It never renders anything again, so ask only for what is settled."""

    def __init__(self, room: Room, spot: Spot) -> None:
        self._room, self._name = room, spot.name
        self._paths = Paths(room.conditions, room.emitter, room.seed, spot)
        self._filters = lru_cache(maxsize=1)(self._partitioned)
        self._noise = lru_cache(maxsize=2)(self._noise_block)
        # A ring of the sources' spectra, one slot for each step.
        self._past = np.zeros((FAST_STEP + 1, PARTITIONS, SOURCES), np.complex64)
        self._latest = np.zeros((SOURCES, FAST_STEP), np.float32)
        self._sound = np.empty(0, np.float32)  # The newest output. It ends `RINGING` before `_step`.
        self._step = room.now() // STEP - PARTITIONS - 2
        self._render_until(room.now())  # The room still rings with what came before.
        self._noise(room.now() // BLOCK)  # The first is slow, and the stream has not begun.

    def samples(self, start: int, stop: int) -> np.ndarray:
        """The output between two of the room's samples. `start` must never go back."""
        self._render_until(stop)
        self._sound = self._sound[len(self._sound) - (self._rendered - start) * OVERSAMPLING :]
        noise = [
            self._noise(block)[
                max(start - block * BLOCK, 0) * OVERSAMPLING : (stop - block * BLOCK) * OVERSAMPLING
            ]
            for block in range(start // BLOCK, (stop - 1) // BLOCK + 1)
        ]
        return self._sound[: (stop - start) * OVERSAMPLING] + np.concatenate(noise)

    @property
    def _rendered(self) -> int:
        return self._step * STEP - RINGING

    def _render_until(self, stop: int) -> None:
        if (steps := math.ceil((stop - self._rendered) / STEP)) <= 0:
            return
        loudspeaker, volts = self._room.signals(self._step * STEP, (self._step + steps) * STEP)
        sources = np.stack([np.zeros_like(volts), volts, volts * volts])
        sources[0, ::OVERSAMPLING] = OVERSAMPLING * loudspeaker  # Its response removes the images.
        self._sound = np.concatenate([self._sound, *map(self._convolve, np.hsplit(sources, steps))])

    def _convolve(self, sources: np.ndarray) -> np.ndarray:
        slot = -self._step % PARTITIONS
        self._past[:, slot] = fft.rfft(np.hstack([self._latest, sources])).T
        self._latest, self._step = sources, self._step + 1
        filters = self._filters(self._room.placement)[:, (PARTITIONS - slot) * SOURCES :]
        spectrum = np.vecdot(filters[:, : PARTITIONS * SOURCES], self._past.reshape(FAST_STEP + 1, -1))
        return fft.irfft(spectrum)[FAST_STEP:]

    def _partitioned(self, placement: Placement) -> np.ndarray:
        """Conjugated for `vecdot`, and laid out twice over, so that a slice lines up with the ring."""
        room, paths = self._room, self._paths
        responses = (
            room.loudspeaker_response * paths.from_loudspeaker(placement),
            room.emitter_response * paths.from_emitter(placement),
            room.distortion_response * paths.from_distortion(placement),
        )
        taps = np.array([fft.irfft(response, WINDOW * OVERSAMPLING) for response in responses], np.float32)
        taps = np.roll(taps, RINGING * OVERSAMPLING, axis=1)[:, : PARTITIONS * FAST_STEP]
        spectra = fft.rfft(taps.reshape(SOURCES, PARTITIONS, FAST_STEP), 2 * FAST_STEP)
        return np.tile(spectra.T.conj().reshape(FAST_STEP + 1, -1), 2)

    def _noise_block(self, block: int) -> np.ndarray:
        room = self._room
        spectrum = noise_spectrum(room.conditions, (room.seed, room.epoch.number), self._name, block)
        window = fft.irfft(spectrum, WINDOW * OVERSAMPLING, norm="forward")
        return window[PAST * OVERSAMPLING :][: BLOCK * OVERSAMPLING]
