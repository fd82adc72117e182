"""A duplex stream that falls behind, on a stand-in for PortAudio whose times are scripted."""

import itertools
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from micbench_instruments import portaudio

RATE_HZ, FRAMES, BLOCKS = 48_000, 480, 100


class ScriptedStream:
    """Each start gives a block for each round trip of the next script, and then waits. At None it dies."""

    latency = (0.02, 0.03)

    def __init__(self, scripts, callback):
        self._scripts, self._callback = iter(scripts), callback

    def start(self):
        self.active = True
        self._thread = threading.Thread(target=self._run, args=[next(self._scripts)])
        self._thread.start()

    def abort(self):
        self._thread.join()

    close = abort

    def _run(self, round_trips_s):
        for round_trip_s in round_trips_s:
            if round_trip_s is None:
                self.active = False
                return
            times = SimpleNamespace(inputBufferAdcTime=5, currentTime=5, outputBufferDacTime=5 + round_trip_s)
            self._callback(np.zeros((FRAMES, 1)), np.zeros((FRAMES, 2)), FRAMES, times, False)


@pytest.mark.parametrize(
    ("scripts", "dropouts", "added_s"),
    [
        ([[0.03] * 30 + [0.04] * 170], 0, 0),
        ([itertools.islice(itertools.cycle([0.03, 0.02, 0.06, 0.03]), 200)], 0, 0),
        ([[0.03] * 30 + [0.05] * 10, [0.03] * 200], 1, 0),
        ([[0.03] * 30 + [0.2] * 10, [0.05] * 200], 1, 0.02),
        ([[0.03] * 30 + [None], [0.03] * 200], 1, 0),
    ],
    ids=["within a block", "wavering", "cured", "partly cured", "ended"],
)
def test_a_stream_that_slips_or_ends_is_restarted_and_counted(monkeypatch, scripts, dropouts, added_s):
    sounddevice = SimpleNamespace(
        Stream=lambda *_, latency, callback: ScriptedStream(scripts, callback),
        InputStream=None,
        OutputStream=None,
    )
    monkeypatch.setattr(portaudio, "load_sounddevice", lambda: sounddevice)
    handled = []
    transfer = portaudio.Transfer(
        None,
        RATE_HZ,
        BLOCKS * FRAMES,
        lambda frame, *_: handled.append(frame),
        inputs=1,
        outputs=2,
        block_frames=FRAMES,
    )
    transfer.finish()
    transfer.close()
    assert handled == list(range(0, BLOCKS * FRAMES, FRAMES))
    assert (transfer.dropouts, transfer.added_latency_s) == (dropouts, pytest.approx(added_s))
