"""Takes through the rig, on phones whose microphones are cold, late, gated or more than one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import micbench
from micbench.analysis.alignment import aligned
from micbench.lab import Audio, Playback, Run, Ultrasound, open_bench, read_audio
from micbench.lab.speech import score_takes
from micbench.runner.benches import Embedded
from micbench.signals.stimuli import Bursts, Step
from micbench.signals.timeline import BODY_START_S
from micbench.sim.bench import SimBench
from micbench.sim.physics.recording import handset
from tests.benches import pair, phone

SOUND_S = 1.0
TONE = Playback(Audio(0.1 * np.sin(np.arange(16_000 * SOUND_S) * 2 * np.pi / 16).astype(np.float32), 16_000))


def slow_down(sim, **conditions):
    sim.room.conditions = replace(sim.room.conditions, **conditions)


def first_over_last_db(take, name):
    """The tone's level at the start of the body, against that at its end."""
    timeline = take.entry.attempts[-1]
    audio = aligned(take.recording(name), take.clips[name].alignment, timeline.duration_s, 16_000)
    first, last = (audio.cut(BODY_START_S + start_s, 0.1).rms for start_s in (0.02, SOUND_S - 0.12))
    return 20 * np.log10(first / last)


@pytest.mark.parametrize("kind", ["adb", "browser"])
def test_a_cold_and_late_microphone_gives_a_whole_take_at_the_first_try(tmp_path, kind):
    with SimBench([phone("Mi 8 Lite", kind=kind, agc=False)], room="free", seed=6) as sim:
        slow_down(sim, gain_ramp_s=0.9, input_late_s=0.9)  # This seed draws nearly all of both.
        with open_bench(Embedded(sim), tmp_path) as rig:
            takes = [rig.take(TONE)]
            sim.phones["Mi 8 Lite"].break_off("unplugged")  # So its microphone is cold again.
            takes.append(rig.take(TONE))
    for take in takes:
        assert take.valid_phones == ["Mi 8 Lite"] and len(take.entry.attempts) == 1
        assert abs(first_over_last_db(take, "Mi 8 Lite")) < 0.1
        assert float(take.clips["Mi 8 Lite"].settings["late_s"]) > 0.7


def seconds_beyond_the_sound(sim, rig):
    began_s = sim.clock.monotonic()
    take = rig.take(TONE)
    return sim.clock.monotonic() - began_s - take.entry.attempts[0].duration_s, take


def test_a_take_waits_only_as_long_as_its_latest_phone_needs(tmp_path):
    with SimBench(pair(), room="free") as sim, open_bench(Embedded(sim), tmp_path) as rig:
        rig.take(TONE)
        prompt_s, _ = seconds_beyond_the_sound(sim, rig)
        slow_down(sim, input_late_s=0.5)
        for emulator in sim.phones.values():
            emulator.break_off("app_closed")
        rig.take(TONE)
        slow_s, take = seconds_beyond_the_sound(sim, rig)
    late_s = max(float(clip.settings["late_s"]) for clip in take.clips.values())
    assert prompt_s < 0.1
    assert late_s > 0.15 and slow_s < prompt_s + late_s + 0.03


def test_a_microphone_that_gives_only_zeros_is_waited_for_once(tmp_path):
    silent = pair(silent_sources=("voice_recognition",))
    with SimBench(silent, room="free") as sim, open_bench(Embedded(sim), tmp_path) as rig:
        rig.take(TONE)
        extra_s, take = seconds_beyond_the_sound(sim, rig)
    assert take.clips["Mi 8 Lite"].status == "silent" and extra_s < 0.5


@pytest.mark.parametrize(("fault", "attempts"), [("inserted_zeros", 2), ("noise_gate", 1)])
def test_zeros_put_in_cost_a_second_try_and_a_gate_in_the_pauses_costs_nothing(tmp_path, fault, attempts):
    words = np.tile(np.pad(TONE.loudspeaker.samples, (0, 8000)), 5)[:-8000]
    with SimBench([phone("iPhone X", kind="browser", agc=False)], room="free") as sim:
        sim.phones["iPhone X"].faults.inject(fault, times=1)
        with open_bench(Embedded(sim), tmp_path) as rig:
            take = rig.take(Playback(Audio(words, 16_000)))
    assert take.valid_phones == ["iPhone X"] and len(take.entry.attempts) == attempts
    assert (np.mean(take.recording("iPhone X").samples == 0) > 0.2) == (fault == "noise_gate")


def test_a_gate_may_close_in_the_rests_between_bursts(tmp_path):
    with SimBench([phone("Mi 8 Lite", agc=False)], room="free") as sim:
        sim.phones["Mi 8 Lite"].faults.inject("noise_gate")
        with open_bench(Embedded(sim), tmp_path) as rig:
            take = rig.take(Bursts(Step(hz, 0.5, 0.03) for hz in range(25_000, 29_000, 200)), 0.3)
    assert take.valid_phones == ["Mi 8 Lite"] and np.mean(take.recording("Mi 8 Lite").samples == 0) > 0.2


class TwoMicrophones:
    channels = 2

    def __init__(self, *captures):
        self._captures = captures
        self.rate_hz, self.start_up_s = captures[0].rate_hz, max(capture.start_up_s for capture in captures)

    def skip(self):
        for capture in self._captures:
            capture.skip()

    def read(self):
        return np.column_stack([capture.read() for capture in self._captures])


def test_a_phones_second_microphone_is_stored_and_counts_when_it_is_jammed_less(tmp_path):
    jammed = phone("Mi 8 Lite", agc=False)
    speech = read_audio(next(Path(micbench.__file__).parent.glob("speech/builtin/talkers/john/*.opus")))
    speech = speech.cut(0, 2).scaled(0.03 / speech.rms)
    noise = Audio(np.random.default_rng(0).uniform(-1, 1, 16_000).astype(np.float32), 8_000)
    with SimBench([jammed], room="free") as sim:
        first, second = (handset(sim.room, model) for model in (jammed, replace(jammed, k2_per_pa=0)))
        sim.phones[jammed.name].handset = replace(
            first, capture=lambda source: TwoMicrophones(first.capture(source), second.capture(source))
        )
        with open_bench(Embedded(sim), tmp_path) as rig:
            jamming = Ultrasound(noise, 27_400, rig.drive_vpp)
            rig.take(Playback(speech, jamming, references={"talker": speech}), 0.3)
    (take,) = Run(tmp_path).takes
    main, other = take.channels(jammed.name)
    assert take.valid_phones == [jammed.name] and main.rms > 1.2 * other.rms
    assert score_takes([take]).channel.tolist() == [2]
