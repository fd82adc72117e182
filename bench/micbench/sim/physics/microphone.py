"""What a microphone at one spot puts out: the room's sound and noise, through its own response."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import fft

from micbench.sim.physics.acoustics import Paths, Spot
from micbench.sim.physics.background import noise_spectrum
from micbench.sim.physics.phone_model import PhoneModel
from micbench.sim.physics.room import Epoch, Radiated, Room
from micbench.sim.physics.spectra import (
    AUDIBLE_BINS,
    AUDIBLE_HZ,
    BLOCK,
    PAST,
    WIDE_HZ,
    WINDOW,
    pascals,
    spectrum_of,
)

# From the audible spectrum and the emitter's (None when silent), in pascals, to the output's spectrum.
Transducer = Callable[[np.ndarray, np.ndarray | None], np.ndarray]


class Microphone:
    def __init__(self, room: Room, spot: Spot, transducer: Transducer, oversampling: int = 1) -> None:
        self._room, self._name, self._transducer, self._oversampling = (
            room,
            spot.name,
            transducer,
            oversampling,
        )
        self._paths = Paths(room.conditions, room.emitter, room.seed, spot)
        self._noise = lru_cache(maxsize=1)(self._noise_spectrum)
        self._latest: tuple[list[Radiated] | None, np.ndarray] = (None, np.empty(0))

    def samples(self, start: int, stop: int) -> np.ndarray:
        """The output between two of the room's samples. It does not depend on how a stretch is divided."""
        parts = [np.empty(0, np.float32)]
        with self._room.rendering:
            while start < stop:
                block, first = divmod(start, BLOCK)
                count = min(stop - start, BLOCK - first)
                output = self._window(block)[(PAST + first) * self._oversampling :]
                parts.append(output[: count * self._oversampling])
                start += count
        return np.concatenate(parts)

    def _window(self, block: int) -> np.ndarray:
        radiated = self._room.radiated(block)
        if radiated is not self._latest[0]:
            spectrum = self._transducer(*self._arriving(radiated, self._room.epoch, block))
            self._latest = (radiated, fft.irfft(spectrum, WINDOW * self._oversampling, norm="forward"))
        return self._latest[1]

    def _arriving(
        self, radiated: list[Radiated], epoch: Epoch, block: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        audible, emitted = self._noise(epoch.number, block).copy(), None
        for sound in radiated:
            if sound.loudspeaker is not None:
                audible += sound.loudspeaker * self._paths.from_loudspeaker(sound.placement)
            if sound.emitter is not None:
                audible += sound.distortion * self._paths.from_distortion(sound.placement)
                arriving = sound.emitter * self._paths.from_emitter(sound.placement)
                emitted = arriving if emitted is None else emitted + arriving
        return audible, emitted

    def _noise_spectrum(self, number: int, block: int) -> np.ndarray:
        return noise_spectrum(self._room.conditions, (self._room.seed, number), self._name, block)


def linear_transducer(response: np.ndarray) -> Transducer:
    def transduce(audible: np.ndarray, emitted: np.ndarray | None) -> np.ndarray:
        pressure = (
            np.zeros_like(response, np.complex64) if emitted is None else emitted[: len(response)].copy()
        )
        pressure[:AUDIBLE_BINS] += audible
        return pressure * response

    return transduce


def phone_transducer(phone: PhoneModel) -> Transducer:
    """Full scale is one. Of the square term, only the emitter's sound times itself is loud enough to keep."""
    port = phone.port_response(WIDE_HZ)
    electronics = phone.audio_response(AUDIBLE_HZ) / (2**0.5 * pascals(phone.full_scale_db_spl))

    def transduce(audible: np.ndarray, emitted: np.ndarray | None) -> np.ndarray:
        pressure = audible * port[:AUDIBLE_BINS]
        if emitted is not None:
            emitted = emitted * port
            pressure += emitted[:AUDIBLE_BINS]
            analytic = fft.ifft(emitted, norm="forward", overwrite_x=True)
            envelope_pa2 = 4 * (analytic.real**2 + analytic.imag**2)  # A one-sided spectrum holds half.
            pressure += spectrum_of(phone.square_term_pa(envelope_pa2))
        return pressure * electronics

    return transduce
