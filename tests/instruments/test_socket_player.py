import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from micbench.sim.clock import RealClock
from micbench.sim.emulators.card import CardEmulator
from micbench_instruments import DropoutError, InstrumentError, LinkError, SettingError, open_player
from tests.instruments.wires import url

RATE_HZ = 48_000
NOISE = np.random.default_rng(0).uniform(-1, 1, (RATE_HZ, 2)).astype(np.float32)


def the_time(start_s, stop_s, rate_hz):
    return (start_s + np.arange(round((stop_s - start_s) * rate_hz)) / rate_hz) / 100


@pytest.fixture
def card(started, clock, stack):
    plays, stopped = [], threading.Event()
    emulator = started(CardEmulator(clock, lambda *play: plays.append(play), stopped.set, the_time))
    player = stack.enter_context(open_player(url(emulator), RATE_HZ, clock))
    return SimpleNamespace(emulator=emulator, player=player, plays=plays, stopped=stopped)


def test_play_returns_near_the_first_frame_whatever_the_latency(card, clock):
    latencies_s = []
    for _ in range(5):
        asked_s = clock.monotonic()
        card.player.play(NOISE)
        samples, rate_hz, start_s = card.plays[-1]
        assert clock.monotonic() == pytest.approx(start_s, abs=0.0031)
        card.player.wait()
        assert clock.monotonic() == pytest.approx(start_s + 1, abs=1e-5)
        assert np.array_equal(samples, NOISE) and rate_hz == RATE_HZ
        latencies_s.append(start_s - asked_s)
    assert np.ptp(latencies_s) > 0.005
    assert not card.stopped.is_set()


def test_the_same_seed_gives_the_same_latency(card, clock):
    def latency_s():
        card.emulator.reseed(7)
        asked_s = clock.monotonic()
        card.player.play(NOISE)
        return card.plays[-1][2] - asked_s, clock.monotonic() - asked_s

    assert latency_s() == latency_s()


def test_a_dropout_is_heard_and_raised_once(card):
    card.emulator.faults.inject("dropout", 1)
    card.player.play(NOISE)
    with pytest.raises(DropoutError):
        card.player.wait()
    assert not card.plays[0][0][RATE_HZ // 2 :][:1000].any()
    card.player.play(NOISE)
    card.player.wait()


def test_recording_while_playing_covers_the_time_of_the_call(card, clock):
    card.player.play(NOISE)
    start_s = clock.monotonic()
    assert card.player.record(0.25) == pytest.approx(the_time(start_s, start_s + 0.25, RATE_HZ), abs=1e-7)
    card.player.stop()
    assert card.stopped.is_set()


def test_playback_stops_when_the_client_dies_and_the_next_call_reconnects(card):
    card.player.play(NOISE)
    card.player._link.close()
    assert card.stopped.wait(10)
    card.player.play(NOISE)
    assert len(card.plays) == 2


def test_a_card_that_has_gone_is_a_link_error(card):
    card.emulator.close()
    with pytest.raises(LinkError, match="sound card"):
        card.player.play(NOISE)


@pytest.mark.parametrize("samples", [NOISE[:, 0], NOISE.T, NOISE[:0], 2 * NOISE, np.full((9, 2), np.nan)])
def test_samples_that_cannot_be_played_as_they_are_are_refused(card, samples):
    with pytest.raises(SettingError, match="samples to play"):
        card.player.play(samples)
    assert not card.plays


def test_a_rate_or_length_out_of_reach_is_refused(card):
    with pytest.raises(InstrumentError, match="12345 Hz"):
        open_player(url(card.emulator), 12_345)
    with pytest.raises(SettingError, match="seconds"):
        card.player.record(1e9)


def test_a_stream_plays_each_frame_one_latency_after_it_was_heard(card):
    card.emulator.faults.inject("dropout", 1)
    report = card.player.stream(lambda heard: np.column_stack([heard, heard + 5]), 480, 0.2)
    assert (len(card.plays), report.dropouts) == (19, 1)
    for block, _, start_s in card.plays:
        assert 100 * block[0, 0] + report.latency_s == pytest.approx(start_s, abs=1e-6)
        assert (block[:, 1] == 1).all()


def test_slow_processing_drops_out_in_real_time(started):
    clock = RealClock()
    emulator = started(CardEmulator(clock, lambda *play: None, lambda: None, the_time))
    with open_player(url(emulator), RATE_HZ) as player:
        assert player.stream(lambda heard: clock.sleep(0.05) or NOISE[:480], 480, 0.02).dropouts == 2
        with pytest.raises(SettingError, match="480 frames was turned into 9"):
            player.stream(lambda heard: NOISE[:9], 480, 0.02)


def test_the_package_imports_without_portaudio_and_says_how_to_get_it():
    script = """
import ctypes.util, platform, sys
ctypes.util.find_library, platform.system = lambda name: None, lambda: "Linux"
import micbench_instruments
assert not {"sounddevice", "pyvisa", "scipy"} & set(sys.modules)
micbench_instruments.open_player("USB", 48000)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "apt install libportaudio2" in result.stderr.splitlines()[-1]
