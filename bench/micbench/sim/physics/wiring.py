"""From the generator's commands and the sound card's samples to the signals at the two speakers."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np
import soxr
from scipy import fft

from micbench.sim.physics.emitter import AMPLIFIER_INPUT_OHM
from micbench.sim.physics.spectra import OVERSAMPLING, RATE_HZ
from micbench.sim.ports import Drive

FAST_RATE_HZ = RATE_HZ * OVERSAMPLING
HIGHEST_HZ = 80_000  # Anything higher would alias here, and the emitter passes none of it.
CARD_FULL_SCALE_VRMS = 1.0
CARD_PEAK_V = CARD_FULL_SCALE_VRMS * 2**0.5
MODULATION_IN_PEAK_V = 5.0
GENERATOR_OHM = 50
FOREVER = 2**60


class Track:
    """What the card was given to play. Each channel is resampled when it is first needed."""

    def __init__(self, samples: np.ndarray, rate_hz: int) -> None:
        self._samples = np.clip(samples, -1, 1).astype(np.float32, copy=False)
        self._rate_hz = rate_hz
        self.length = math.ceil(len(samples) * RATE_HZ / rate_hz)

    @cached_property
    def left(self) -> np.ndarray:
        return self._channel(0, RATE_HZ)

    @cached_property
    def right_v(self) -> np.ndarray:
        return self._channel(1, FAST_RATE_HZ) * CARD_PEAK_V

    def _channel(self, index: int, rate_hz: int) -> np.ndarray:
        samples = self._samples[:, index]
        return samples if rate_hz == self._rate_hz else soxr.resample(samples, self._rate_hz, rate_hz)


@dataclass(frozen=True)
class Playback:
    start: int
    stop: int
    track: Track
    amplifier_gain: float = 0.0  # Zero unless the right channel feeds the amplifier.


@dataclass(frozen=True)
class Burst:
    """A stretch during which the generator's output is on and its settings stay the same."""

    start: int
    stop: int
    drive: Drive
    amplifier_gain: float
    carrier_turns: float = 0.0
    probe_turns: float = 0.0

    def followed_by(self, drive: Drive, start: int) -> Burst:
        """The generator changes frequency without a jump in phase."""
        elapsed_s = (start - self.start) / RATE_HZ
        return replace(
            self,
            start=start,
            drive=drive,
            carrier_turns=(self.carrier_turns + self.drive.carrier_hz * elapsed_s) % 1,
            probe_turns=(self.probe_turns + self.drive.probe_hz * elapsed_s) % 1,
        )

    def volts(self, start: int, stop: int, playbacks: tuple[Playback, ...]) -> np.ndarray:
        """At the emitter's terminals, at the fast rate."""
        drive = self.drive
        ticks = np.arange((start - self.start) * OVERSAMPLING, (stop - self.start) * OVERSAMPLING)
        loading = AMPLIFIER_INPUT_OHM / (AMPLIFIER_INPUT_OHM + GENERATOR_OHM)
        volts = self._carrier(ticks) * (drive.peak_v * loading * self.amplifier_gain)
        if drive.modulation == "none":
            return volts
        if drive.modulation == "internal":
            message = _sine(drive.probe_hz, self.probe_turns, ticks)
        else:
            message = np.zeros_like(volts)
            for playback in _sounding(playbacks, start, stop):
                _add(message, start, playback, playback.track.right_v, OVERSAMPLING, 1 / MODULATION_IN_PEAK_V)
        message *= drive.depth
        return volts * (message if drive.suppressed_carrier else (1 + message) / 2)

    def _carrier(self, ticks: np.ndarray) -> np.ndarray:
        drive = self.drive
        if drive.waveform is None:
            return _sine(drive.carrier_hz, self.carrier_turns, ticks)
        length = drive.waveform_passes * len(drive.waveform) * FAST_RATE_HZ / drive.waveform_rate_hz
        return self._lap[ticks % len(self._lap)] * (ticks < length)

    @cached_property
    def _lap(self) -> np.ndarray:
        """The waveform at the fast rate. A short one is repeated, so that rounding keeps its pitch."""
        drive = self.drive
        assert drive.waveform is not None
        lap = np.tile(drive.waveform.astype(np.float32), math.ceil(250_000 / len(drive.waveform)))
        frequency_hz = fft.rfftfreq(len(lap), 1 / drive.waveform_rate_hz)
        response = (frequency_hz < HIGHEST_HZ) / np.hypot(
            1, (frequency_hz / (drive.waveform_cutoff_hz or math.inf)) ** 4
        )
        length = max(2, round(len(lap) * FAST_RATE_HZ / drive.waveform_rate_hz))
        return fft.irfft(fft.rfft(lap, norm="forward") * response.astype(np.float32), length, norm="forward")


def loudspeaker_signal(playbacks: tuple[Playback, ...], start: int, stop: int) -> np.ndarray:
    signal = np.zeros(stop - start, np.float32)
    for playback in _sounding(playbacks, start, stop):
        _add(signal, start, playback, playback.track.left, 1, 1.0)
    return signal


def emitter_volts(
    bursts: tuple[Burst, ...], playbacks: tuple[Playback, ...], start: int, stop: int
) -> np.ndarray:
    """At the fast rate."""
    volts = np.zeros((stop - start) * OVERSAMPLING, np.float32)
    for burst in bursts:
        first, last = max(start, burst.start), min(stop, burst.stop)
        if first < last:
            span = slice((first - start) * OVERSAMPLING, (last - start) * OVERSAMPLING)
            volts[span] = burst.volts(first, last, playbacks)
    for playback in _sounding(playbacks, start, stop):
        if playback.amplifier_gain:
            _add(volts, start, playback, playback.track.right_v, OVERSAMPLING, playback.amplifier_gain)
    return volts


def _sounding(playbacks: tuple[Playback, ...], start: int, stop: int) -> list[Playback]:
    """A stream leaves a playback for each block, so those that are over are passed by bisection."""
    rest = playbacks[bisect_right(playbacks, start, key=attrgetter("stop")) :]
    return [playback for playback in rest if max(start, playback.start) < min(stop, playback.stop)]


def _add(
    signal: np.ndarray, start: int, playback: Playback, channel: np.ndarray, oversampling: int, gain: float
) -> None:
    """Add what a playback's channel contributes to a signal that begins at `start`."""
    first = max(start, playback.start)
    target = signal[(first - start) * oversampling : (playback.stop - start) * oversampling]
    part = channel[(first - playback.start) * oversampling :][: len(target)]
    target[: len(part)] += gain * part


def _sine(frequency_hz: float, start_turns: float, ticks: np.ndarray) -> np.ndarray:
    if frequency_hz > HIGHEST_HZ:
        return np.zeros(len(ticks), np.float32)
    turns = ticks * (frequency_hz / FAST_RATE_HZ) + start_turns
    return np.sin((turns - np.floor(turns)).astype(np.float32) * (2 * np.pi))
