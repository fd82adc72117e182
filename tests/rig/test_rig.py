"""Axes, prompts, events, the beam and the pace, as a script meets them."""

import contextlib
import re

import numpy as np
import pytest

from micbench.lab import (
    Audio,
    HardwareError,
    InputError,
    Playback,
    Probe,
    Run,
    Step,
    Steps,
    Sweep,
    Ultrasound,
    levels,
    open_bench,
)
from micbench.rig import events
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench_instruments import Reading
from tests.benches import noting_prompts, pair, phone, settings_with

PROBE = Probe(26_000, 0.5, 0.05)


@contextlib.contextmanager
def bench(out, phones=None, sections=None, **details):
    """An open rig, the simulator behind it, and the prompts so far."""
    with SimBench(phones or pair()[:1], **{"room": "free", **details}) as sim:
        prompts = noting_prompts(sim)
        with open_bench(Embedded(sim, settings_with(sim, **sections or {})), out, show_progress=False) as rig:
            yield rig, sim, prompts


def settings_made(prompts):
    return [(prompt["axis"], prompt["value"]) for prompt in prompts if prompt["action"] == "set_axis"]


def test_an_axis_moves_only_when_it_changes_and_stays_until_then(tmp_path):
    with bench(tmp_path) as (rig, _, prompts):
        rig.take(PROBE, 0.3)
        rig.take(PROBE, 0.3, axes={"angle_deg": 30, "condition": "in its case"})
        rig.take_in_turns(PROBE, 0.3, axes={"angle_deg": np.int64(30)})
        rig.take(PROBE, 0.3, axes={"angle_deg": 60})

    cased = {"condition": "in its case"}
    assert [take.placement.axes for take in Run(tmp_path).takes] == [
        {}, {"angle_deg": 30, **cased}, {"angle_deg": 30, **cased}, {"angle_deg": 60, **cased}
    ]  # fmt: skip
    during, put_back = settings_made(prompts)[:3], settings_made(prompts)[3:]
    assert during == [("angle_deg", 30), ("condition", "in its case"), ("angle_deg", 60)]
    assert put_back == [("angle_deg", 0), ("condition", "")]


def test_a_turntable_needs_nobody_and_faces_the_emitter_unless_an_angle_is_named(tmp_path):
    with bench(tmp_path, turntable=True) as (rig, _, prompts):
        rig._positioner._drivers["angle_deg"].move(90)  # As a run that was killed leaves it.
        unnamed, turned, ahead = (
            levels(rig.take(PROBE, 0.3, axes=axes)).level_db[0]
            for axes in ({}, {"angle_deg": 90}, {"angle_deg": 0})
        )
        assert not rig.needs_operator("angle_deg") and rig.needs_operator("condition") and not prompts

    assert unnamed == pytest.approx(ahead, abs=0.2) and turned < ahead - 1


@pytest.mark.parametrize("axes", [{"distance_m": 1}, {"angle_deg": float("nan")}, {"angle_deg": None}])
def test_a_bad_axis_is_refused(tmp_path, axes):
    with pytest.raises(InputError, match="axis"), bench(tmp_path) as (rig, _, _):
        rig.take(PROBE, 0.3, axes=axes)


def test_a_resume_replays_answers_and_sets_the_axes_again(tmp_path):
    with pytest.raises(KeyboardInterrupt), bench(tmp_path, rail="operator") as (rig, sim, _):
        typed = iter(["maybe", " Leather "])
        act = sim.operator._act
        sim.operator._act = lambda request: next(typed) if request["action"] == "confirm" else act(request)
        assert rig.ask("Which case?", choices=["none", "leather"]) == "leather"
        rig.read_meter(None, 0.7, axes={"angle_deg": 30}, seconds=0.5)
        raise KeyboardInterrupt

    with bench(Run(tmp_path), rail="operator") as (rig, _, prompts):
        assert rig.ask("Which case?", choices=["none", "leather"]) == "leather"
        rig.read_meter(None, 0.7, axes={"angle_deg": 30}, seconds=0.5)
        assert prompts == []
        assert rig.read_meter(seconds=0.5).placement.axes == {"angle_deg": 30}
        assert settings_made(prompts) == [("angle_deg", 30)] and prompts[-1]["distance_m"] == 0.7
        assert rig.ask("Who is there?", default="nobody") == "nobody"
    assert [answer.answer for answer in Run(tmp_path).answers] == ["leather", "nobody"]


def test_events_come_in_order_and_a_broken_subscriber_costs_nothing(tmp_path, capsys):
    seen = []
    with (
        SimBench(pair()[:1], room="free") as sim,
        open_bench(sim, str(tmp_path), show_progress=False, on_event=seen.append) as rig,
    ):
        rig.events.subscribe(lambda event: 1 / 0)
        rig.expect(1)
        rig.read_meter(axes={"condition": "wet"}, seconds=0.5)
        events.notify("Mind the cable.")

    kinds = [type(event).__name__ for event in seen]
    assert kinds[:6] == ["Started", "Expected", "Prompt", "Answered", "Stored", "Notice"]
    assert (
        seen[4].entry == Run(tmp_path).readings[0] and not seen[-1].run.is_partial and kinds[-1] == "Finished"
    )
    printed = capsys.readouterr()
    assert "Mind the cable." in printed.err and "dBA" not in printed.err and not printed.out


def test_the_beam_guard_holds_however_the_phones_are_named(tmp_path):
    with bench(tmp_path, pair(offset_m=0.11)) as (rig, _, _):
        named, unmoved = rig.take(PROBE, 0.3, phones=rig.phones), rig.take(PROBE)
        aimed = rig.take(PROBE, 0.3, aim_m=0.11)

    assert named.valid_phones == unmoved.valid_phones == ["iPhone SE2"] and aimed.valid_phones == [
        "Mi 8 Lite"
    ]
    assert named.clips["Mi 8 Lite"].status == aimed.clips["iPhone SE2"].status == "off axis"


def test_a_new_seating_shuffles_the_phones_that_share_the_beam(tmp_path):
    phones = [
        phone("iPhone SE2", offset_m=-0.01),
        phone("Mi 8 Lite", offset_m=0.01),
        phone("Moto Z4", offset_m=0.2),
    ]
    with bench(tmp_path, phones) as (rig, _, prompts):
        take, far = rig.take_in_turns(PROBE, 0.3, seating=1)

    assert [take.offset_m(name) for name in take.valid_phones] == [0.01, -0.01] and far.offset_m(
        "Moto Z4"
    ) == 0
    shuffled, restored = (prompt for prompt in prompts if prompt["action"] == "reseat")
    assert "Mi 8 Lite at -1.0 cm, iPhone SE2 at +1.0 cm" in shuffled["prompt"]
    assert restored["offsets_m"] == {model.name: model.offset_m for model in phones}


def turn_down(sim):
    play = sim.card._on_play
    sim.card._on_play = lambda samples, *timing: play(samples / 2, *timing)


def test_a_talker_whose_level_was_set_before_a_resume_must_be_as_loud(tmp_path):
    noise = Audio(np.random.default_rng(0).normal(0, 0.03, 4_000).astype(np.float32), 16_000)
    with pytest.raises(KeyboardInterrupt), bench(tmp_path) as (rig, _, _):
        rig.read_meter(noise, seconds=0.5)
        raise KeyboardInterrupt

    with (
        pytest.raises(HardwareError, match=r"changed by -[56]\.\d dB"),
        bench(Run(tmp_path)) as (rig, sim, _),
    ):
        turn_down(sim)
        rig.read_meter(noise, seconds=0.5)
        rig.take(Playback(noise))
    with bench(Run(tmp_path)) as (rig, _, _):
        rig.read_meter(noise, seconds=0.5)
        assert rig.take(Playback(noise)).valid_phones


def test_the_pilot_is_read_again_after_a_resume(tmp_path, capsys):
    with pytest.raises(KeyboardInterrupt), bench(tmp_path) as (rig, _, _):
        rig.take(PROBE, 0.3)
        raise KeyboardInterrupt

    with bench(Run(tmp_path)) as (rig, sim, _):
        turn_down(sim)
        before, after = levels(rig.take(PROBE, 0.3), rig.take(PROBE, 0.3)).level_db_spl

    assert after == pytest.approx(before, abs=0.3)
    assert re.search(r"level has changed by -(5\.9|6\.[01]) dB", capsys.readouterr().err)


def test_a_bump_does_not_count_as_the_pilot_or_its_background(tmp_path, monkeypatch):
    readings = iter([75, 74, 70.1, 70, 45])  # The background, the pilot until two agree, the background.
    monkeypatch.setattr("micbench_instruments.Dt8852.read", lambda meter, seconds: Reading(next(readings)))
    with bench(tmp_path) as (rig, _, _):
        assert rig.take(PROBE, 0.3).entry.pilot.level_db_spl == pytest.approx(69.99, abs=0.01)


@pytest.mark.parametrize("details", [{"room": "office"}, {"generator": "siglent"}, {"generator": "rigol"}])
def test_a_slow_generator_costs_no_attempt(tmp_path, details):
    bursts = [Step(25_000 + 50 * index, 0.5 / (1 + index % 3), 0.02, depth=index % 2) for index in range(12)]
    if "room" in details:
        bursts *= 8
    tone = Audio(np.resize(np.float32([0, 0.5, 0, -0.5]), 800), 8_000)
    with bench(tmp_path, **details) as (rig, _, _):
        rig.take(Playback(None, Ultrasound(tone, 26_000, 0.5)), 0.3)
        played, reseed = [], rig._taker._before_sound
        rig._taker._before_sound = lambda number: (played.append(number), reseed(number))
        takes = [
            rig.take(Steps(bursts), 0.3),
            rig.take(Sweep([step.carrier_hz for step in bursts], 0.5), 0.3),
        ]

    assert len(played) == sum(len(take.entry.attempts) for take in takes)
    timed = [step for step in takes[0].entry.attempts[0].steps if not step.is_check][-len(bursts) :]
    assert [(step.carrier_hz, step.depth) for step in timed] == [
        (step.carrier_hz, step.depth) for step in bursts
    ]


def test_a_carrier_that_comes_on_after_the_speech_is_played_again(tmp_path, monkeypatch):
    tone = Audio(np.resize(np.float32([0, 0.5, 0, -0.5]), 4_000), 8_000)
    with bench(tmp_path) as (rig, sim, _):
        generator, delays_s = rig._output.generator, [0.0, 0.15]
        switch_on = generator.output_on
        monkeypatch.setattr(generator, "output_on", lambda: (sim.clock.sleep(delays_s.pop()), switch_on()))
        assert rig.take(Playback(None, Ultrasound(tone, 26_000, 0.5)), 0.3).valid_phones and not delays_s


def test_the_conditions_name_the_emitter_and_give_the_carriers_level(tmp_path):
    emitter = {"name": "Vifa", "sensitivity_db_spl": 90, "band": ["35kHz", "45kHz"]}
    with bench(tmp_path, sections={"emitter": emitter}) as (rig, _, _):
        assert rig.band_hz == (35_000, 45_000)

    # 1 Vpp of AM has a carrier of 0.177 Vrms, which the amplifier raises by 20 dB.
    conditions = Run(tmp_path).conditions
    assert (conditions.emitter_name, conditions.carrier_db_spl) == ("Vifa", pytest.approx(94.95, abs=0.01))
    assert conditions.carrier_at_db_spl(40_000, 2, 0.5) == pytest.approx(94.95 + 12.04 - 0.66, abs=0.05)
