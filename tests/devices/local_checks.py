"""A microphone on this computer, through real PortAudio. test_local.py gives it a sink that hears itself."""

import contextlib
import os
import time

import numpy as np
import pytest

from micbench.lab import Audio, Playback, open_bench
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.clock import RealClock
from micbench_devices import LocalMicrophone, PhoneError
from tests.benches import phone, settings_with
from tests.devices.handsets import fails

RATE_HZ = 96_000
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (RATE_HZ // 4, 2)).astype(np.float32)


@pytest.fixture(scope="module", autouse=True)
def only_on_the_private_sink():
    assert os.environ.get("PULSE_SOURCE") == "bench.monitor"


def is_in(part, whole):
    return part.tobytes() in whole.tobytes()


def record_noise(microphone):
    """None after a dropout, which a busy computer really has."""
    import sounddevice

    with contextlib.suppress(PhoneError):
        microphone.connect()
        microphone.start()
        sounddevice.play(np.pad(NOISE, ((RATE_HZ // 4,) * 2, (0, 0))), RATE_HZ, device="pulse", blocking=True)
        time.sleep(0.2)
        return microphone.stop()


def test_each_named_channel_comes_back_bit_for_bit_and_the_first_named_is_the_main_one():
    with LocalMicrophone("pulse", channels=[2, 1], rate_hz=RATE_HZ) as microphone:
        assert microphone.connect().model == "pulse"
        for _ in range(8):
            recording = record_noise(microphone)
            if recording and is_in(NOISE[:, 1], recording.samples):
                break
    assert len(recording.channels) == 2 and recording.settings["source"] == "local"
    assert is_in(NOISE[:, 1], recording.samples) and is_in(NOISE[:, 0], recording.channels[1])


def test_a_take_with_a_dropout_is_an_error():
    import sounddevice

    overflow = sounddevice.CallbackFlags()
    overflow.input_overflow = True
    with LocalMicrophone("pulse", channels=[1], rate_hz=RATE_HZ) as microphone:
        microphone.connect()
        microphone.start()
        microphone._on_block(NOISE[:64, :1], 64, None, overflow)  # PulseAudio would buffer for many seconds.
        with fails("lost samples", "dropped out"):
            microphone.stop()


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({"device": "UMIK"}, "offline", "'UMIK'.*The inputs are: .*pulse"),
        ({"device": "pulse", "channels": [99]}, "cannot record", "channels 1 to"),
        ({"device": "pulse", "rate_hz": 100 * RATE_HZ}, "microphone taken", "name a rate_hz"),
    ],
)
def test_a_wrong_name_channel_or_rate_says_what_would_do(options, status, words):
    with LocalMicrophone(**options) as microphone, fails(status, words):
        microphone.connect()


def test_a_bench_file_names_it_and_a_take_finds_its_markers(tmp_path):
    sound = Playback(Audio(0.2 * NOISE[:, 0], RATE_HZ))
    with SimBench([phone("Mi 8 Lite")], clock=RealClock()) as sim:
        settings = settings_with(sim, sound_card={"device": "pulse", "rate_hz": RATE_HZ})
        settings["phones"] = [{"name": "Laptop", "kind": "local", "device": "pulse", "channels": [1]}]
        with open_bench(Embedded(sim, settings), tmp_path) as rig:
            take = next(filter(lambda take: take.valid_phones, (rig.take(sound) for _ in range(4))), None)
    assert take, [take.clips for take in rig.run.takes]
    assert take.recording("Laptop").rms > 0.01
