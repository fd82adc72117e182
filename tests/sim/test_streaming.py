"""A duplex stream's input: the same sound as a recording's, and ready when a real card's would be."""

import numpy as np
import pytest

from micbench.sim.bench import SimBench
from micbench.sim.physics.room import Room
from micbench.sim.physics.sound_level import MeasurementMicrophone
from micbench.sim.ports import Drive
from micbench_instruments import open_player
from tests.instruments.wires import url
from tests.sim.scenes import USUAL_PEAK_V, Scene, stereo, tone


def stream_noise(sim, rate_hz, frames, seconds, right):
    """When the stream began, and all that it heard."""
    random, heard = np.random.default_rng(0), []

    def process(block):
        heard.append(block)
        return random.uniform(-1, 1, (frames, 2)) * [0.01, right]

    with open_player(url(sim.card), rate_hz, sim.clock) as player:
        player.play(stereo(0.01 * tone(500, 0.3, rate_hz)))  # Its echoes reach into the stream.
        player.wait()
        start_s = sim.clock.monotonic()
        assert player.stream(process, frames, seconds).dropouts == 0
    return start_s, np.concatenate(heard)


@pytest.mark.parametrize(
    ("room", "wiring", "rate_hz", "frames"),
    [
        ("lab", "generator", 48_000, 480),
        ("lab", "generator", 16_000, 16),
        ("office", "generator", 96_000, 9_600),
        ("office", "sound_card", 192_000, 1_344),
    ],
)
def test_a_stream_hears_what_a_recording_of_the_same_time_holds(room, wiring, rate_hz, frames):
    with SimBench([], room=room, wiring=wiring) as sim:
        if wiring == "generator":
            sim.room.drive(Drive(USUAL_PEAK_V, 27_000, "external", 1.0))
        start_s, heard = stream_noise(sim, rate_hz, frames, 1, right=0.3)
        recorded = MeasurementMicrophone(sim.room).record(start_s, start_s + len(heard) / rate_hz, rate_hz)
    assert (heard - recorded).std() < 0.003 * recorded.std()


def test_a_stream_renders_each_moment_once_and_before_its_block_is_due(monkeypatch):
    rendered, signals = [], Room.signals

    def note(room, start, stop):
        rendered.append((room.now(), start, stop))
        return signals(room, start, stop)

    monkeypatch.setattr(Room, "signals", note)
    monkeypatch.delattr(Room, "radiated")  # It renders a whole window.
    with SimBench([]) as sim:
        start_s, _ = stream_noise(sim, 48_000, 480, 0.5, right=0)
        due = sim.room.sample_at(start_s) + 480 * np.arange(1, 51)
    when, starts, stops = np.transpose(rendered)
    assert (starts[1:] == stops[:-1]).all()
    assert (when[1:] < due).all()


def test_stopping_silences_every_block_that_is_queued():
    scene = Scene()
    for start_s in (0.0, 0.01, 0.02):
        scene.room.play(stereo(np.ones(480)), 48_000, start_s)
    scene.clock.sleep(0.005)
    scene.room.stop_playing()
    assert scene.room.signals(0, 1_440)[0].sum() == 240
