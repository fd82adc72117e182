import os
import signal
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock

import numpy as np
import pytest

from micbench.errors import InputError
from micbench.lab import (
    Audio,
    Playback,
    Probe,
    Step,
    Sweep,
    Ultrasound,
    levels,
    open_bench,
    run_experiment,
)
from micbench.rig.config.bench_reader import parse_bench
from micbench.rig.config.emitter_curve import EmitterCurve
from micbench.rig.safety import guard
from micbench.rig.safety.exposure import Exposure
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from tests.benches import SHORT_SWEEP, pair, phone, settings_with
from tests.truth import against_truth, assert_rows_right

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")
CHECKED = {"emitter": {"sensitivity_db_spl": 90}, "safety": {"room": None, "operator_distance_m": 2}}


def test_the_computer_is_kept_awake_for_a_run(monkeypatch):
    monkeypatch.setattr("wakepy.keep.running", running := MagicMock())
    with SimBench(pair()) as sim, guard.guarded(parse_bench(sim.bench_file()), "a test"):
        assert running().__enter__.called and not running().__exit__.called
    assert running().__exit__.called


@pytest.mark.parametrize("wiring", ["generator", "sound_card"])
def test_beeps_come_before_the_first_ultrasound_and_after_a_long_pause(tmp_path, wiring):
    with SimBench([phone("iPhone SE2")], room="free", wiring=wiring) as sim:
        settings = settings_with(sim, meter=None)
        del settings["safety"]["warning_s"]
        play, tracks = sim.card._on_play, []

        def note_track(samples, rate_hz, start_s):
            loudest_hz = abs(np.fft.rfft(samples[:rate_hz, 0], rate_hz)).argmax()
            tracks.append(("beeps" if loudest_hz == 2000 else "take", start_s, samples[:, 1].any()))
            assert not sim.generator.output_on
            play(samples, rate_hz, start_s)

        sim.card._on_play = note_track
        with open_bench(Embedded(sim, settings), tmp_path) as rig:
            rig.take(Playback(loudspeaker=Audio(np.zeros(1600), 16_000)), 0.3)
            first, second = (rig.take(Probe(27_000, 0.5, 0.1), 0.3) for _ in range(2))
            sim.clock.sleep(301)
            rig.take(Probe(27_000, 0.5, 0.1), 0.3)
    assert [name for name, *_ in tracks] == ["take", "beeps", "take", "take", "beeps", "take"]
    (_, beeps_s, has_ultrasound), (_, take_s, _) = tracks[1:3]
    assert take_s - beeps_s > 5 and not has_ultrasound
    assert first.entry.bench_s == pytest.approx(second.entry.bench_s, abs=0.3)


def test_an_unstated_drive_is_a_tenth_of_the_maximum(tmp_path):
    with SimBench(pair()) as sim:
        settings = settings_with(sim, generator={"drive_vpp": None})
        with open_bench(Embedded(sim, settings), tmp_path) as rig:
            assert (rig.drive_vpp, rig.max_vpp) == (0.2, 2)


def test_relative_values_cannot_pass_for_a_sensitivity():
    with SimBench(pair()) as sim:
        bench = parse_bench(settings_with(sim, safety=CHECKED["safety"]))
    with pytest.raises(InputError, match="call that column response_db"):
        Exposure(bench, EmitterCurve(((24e3, -6), (26e3, 0)), True))


@posix_only
def test_signals_are_left_as_they_were_found():
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(guard.Interrupted), guard.signals_as_exceptions():
        signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) == before
    ThreadPoolExecutor().submit(guard.signals_as_exceptions().__enter__).result()


def test_the_output_is_off_at_every_prompt(tmp_path):
    with SimBench(pair(offset_m=0.11), rail="operator", meter="operator") as sim:
        act, prompts = sim.operator._act, []
        sim.operator._act = lambda request: (
            prompts.append((request["action"], sim.generator.output_on)),
            act(request),
        )[1]
        run_experiment("table3", Embedded(sim), tmp_path / "run", SHORT_SWEEP | {"repeats": 2})
        with (
            open_bench(Embedded(sim), tmp_path / "meter") as rig,
            pytest.raises(InputError, match="nobody may read"),
        ):
            rig.read_meter(Step(27_000, 1), 0.3)
    assert set(prompts) == {(action, False) for action in ("move", "read_meter", "aim", "reseat")}


@pytest.mark.parametrize("wiring", ["generator", "sound_card"])
def test_no_route_passes_max_vpp(tmp_path, wiring):
    loud = Ultrasound(Audio(np.zeros(1600), 16_000), 27_000, 2.01)
    with SimBench(pair(), wiring=wiring) as sim, open_bench(Embedded(sim), tmp_path) as rig:
        for attempt in (
            lambda: rig.take(Probe(27_000, 2.01)),
            lambda: rig.take(Playback(ultrasound=loud)),
            lambda: rig.read_meter(loud),
            lambda: rig.measure_carrier(27_000, 2.01, 0.3),
        ):
            with pytest.raises(InputError, match="above the bench file's max_vpp"):
                attempt()
        assert rig.run.entries == []


def test_carriers_over_the_exposure_limits_are_skipped_and_said_to_be(tmp_path):
    with SimBench(pair(), room="free") as sim:
        report = run_experiment(
            "table3", Embedded(sim, settings_with(sim, **CHECKED)), tmp_path, {"step_hz": 200}
        )

    # At 2 m the lower sideband is 83 dB SPL at 1 Vpp,
    # so it must stay above the 20 kHz band's edge at 22.39 kHz.
    assert levels(*report.run.takes).query("drive_vpp == 1").carrier_hz.min() == 23_600
    assert "from 20 to 23.4 kHz were skipped" in report.terminal()
    # One phone's range reaches into them, so they are played at a lower drive, and its edge is no bound.
    assert report.tables["table3"].rows.low_bound.tolist() == ["", ""]
    assert_rows_right(against_truth(tmp_path))


def test_exposure_counts_a_speech_signals_sidebands(tmp_path):
    time_s = np.arange(8000) / 16_000
    low, high = (Ultrasound(Audio(np.sin(2 * np.pi * hz * time_s), 16_000), 25_000, 1) for hz in (2000, 3000))
    with SimBench(pair()) as sim, open_bench(Embedded(sim, settings_with(sim, **CHECKED)), tmp_path) as rig:
        assert rig.take(Playback(ultrasound=low), 0.3).valid_phones == rig.phones
        assert {clip.status for clip in rig.take(Playback(ultrasound=high), 0.3).clips.values()} == {
            "skipped"
        }
        assert rig.take(Sweep([20_000], 1), 0.3).valid_phones == []
        assert rig.read_meter(Step(20_000, 1), 0.3).level_db_spl is None


def test_exposure_counts_a_high_probes_sidebands():
    with SimBench([phone("Mi 8 Lite")]) as sim:
        sections = {"emitter": {"sensitivity_db_spl": 90}, "safety": {"operator_distance_m": 1}}
        exposure = Exposure(parse_bench(settings_with(sim, **sections)), EmitterCurve())
    assert exposure.allows(Step(26_000, 1)) and not exposure.allows(Step(26_000, 1, probe_hz=5_000))


def test_exposure_levels_follow_sensitivity_gain_distance_and_a_measured_curve():
    with SimBench(pair()) as sim:
        settings = settings_with(sim, **CHECKED)
    one_volt = np.array([25_000.0]), np.array([1.0])
    stated = Exposure(parse_bench(settings), EmitterCurve())
    measured = Exposure(
        parse_bench(settings | {"emitter": {}}), EmitterCurve(((24e3, 80), (26e3, 100)), True)
    )
    for exposure in (stated, measured):
        assert exposure.band_levels_db_spl(*one_volt).max() == pytest.approx(90 + 20 - 6.02, abs=0.01)
