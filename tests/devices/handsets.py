"""A phone whose microphone counts, so that any lost, repeated or altered sample shows."""

import contextlib

import numpy as np
import pytest

from micbench.sim.ports import Handset
from micbench_devices import PhoneError

RATE_HZ = 48_000
START_DELAY_S = 0.125


def counted(frames, first=0):
    return (np.arange(first, first + frames) * 7 + 1).astype(np.int16)


class CountingCapture:
    """It counts from the start of each take."""

    rate_hz, channels, start_up_s = RATE_HZ, 1, START_DELAY_S

    def __init__(self, clock):
        self._clock = clock
        self._start_s = clock.monotonic() + START_DELAY_S
        self._frames = 0

    def skip(self):
        self._start_s, self._frames = max(self._start_s, self._clock.monotonic()), 0

    def read(self):
        first = self._frames
        self._frames = max(round((self._clock.monotonic() - self._start_s) * RATE_HZ), 0)
        return counted(self._frames - first, first)


def counting_handset(clock, name="Moto Z4"):
    return Handset(name, "Motorola", name, lambda source: CountingCapture(clock))


def take(phone, clock, seconds=1.0):
    phone.connect()
    phone.live_s()
    clock.sleep(START_DELAY_S)
    phone.start()
    clock.sleep(seconds)
    return phone.stop()


def assert_counts(recording, seconds=None):
    frames = len(recording.samples) if seconds is None else round(seconds * recording.rate_hz)
    assert frames > 0
    assert recording.samples.dtype == np.float32
    np.testing.assert_array_equal(recording.samples * 2**15, counted(frames))


def assert_counts_on(samples):
    """From wherever the count stood when the take began."""
    assert len(samples) > 0
    assert set(np.diff(samples * 2**15) % 2**16) == {7}


@contextlib.contextmanager
def fails(status, cure=None):
    with pytest.raises(PhoneError, match=cure) as caught:
        yield
    assert caught.value.status == status, caught.value
