"""Recordings of the stimulus file as an ordinary room and a real phone would make them."""

from dataclasses import dataclass, field

import numpy as np
from scipy import fft, signal

from micbench.sim.physics.emitter import Emitter
from micbench.sim.physics.phone_model import PhoneModel
from micbench.sim.truth import diaphragm_pa, true_row
from tests.sim.full_rate import RATE_HZ, SOUND_M_PER_S

TAPS_HZ = fft.rfftfreq(8_192, 1 / RATE_HZ)


def _echo(late_m):
    return np.exp(-2j * np.pi * TAPS_HZ * late_m / SOUND_M_PER_S)


def table(below_m):
    """The response of the path to a phone at 0.3 m, over a hard table."""
    path_m = np.hypot(0.3, 2 * below_m)
    return 1 + 0.9 * 0.3 / path_m * Emitter().beam(TAPS_HZ, 2 * below_m / path_m) * _echo(path_m - 0.3)


def standing_wave(share):
    """Each round trip leaves this share of the one before, with nothing lost to spreading."""
    return 1 / (1 - share * _echo(0.6))


def desk_echo(below_m):
    """The loudspeaker's impulse response, 25 cm from the phone."""
    path_m = np.hypot(0.25, 2 * below_m)
    return fft.irfft(1 + 0.9 * 0.25 / path_m * _echo(path_m - 0.25))[:1_024]


def in_a_room(played, loudspeaker=None, beam=None):
    """The stimulus after the loudspeaker's impulse response and the beam's frequency response."""
    left, right = played.T
    if loudspeaker is not None:
        left = signal.oaconvolve(left, loudspeaker)[abs(loudspeaker).argmax() :][: len(right)]
    if beam is not None:
        right = signal.oaconvolve(right, np.roll(fft.irfft(beam), 256))[256:][: len(left)]
    return np.column_stack([left, right])


def overload_pa(model, by_db):
    """The limit at which the best carrier, at the full drive, lowers the phone's gain by `by_db`."""
    peak_pa = abs(diaphragm_pa(model, Emitter(), np.array(1e3 * true_row(model, Emitter())["best_khz"]), 0.3))
    turns = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    pressure = peak_pa * np.outer(1 + np.cos(turns), np.cos(turns)).ravel()
    limits_pa = peak_pa * np.geomspace(30, 0.3, 200)
    return np.interp(
        by_db, -20 * np.log10(np.mean(np.cosh(pressure / limits_pa[:, None]) ** -2, axis=1)), limits_pa
    )


@dataclass(frozen=True)
class MeasuredPhone(PhoneModel):
    """A phone whose port has a measured ultrasonic response."""

    measured: tuple = field(default=(), repr=False)  # Frequencies in Hz, and gains.

    def port_response(self, frequency_hz):
        return np.where(frequency_hz < 14_000, 1.0, np.interp(frequency_hz, *self.measured))
