import contextlib
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock

import numpy as np
import pytest

from micbench.errors import HardwareError, InputError
from micbench.lab import (
    Audio,
    Playback,
    Probe,
    Run,
    Step,
    Sweep,
    Ultrasound,
    levels,
    open_bench,
    run_experiment,
)
from micbench.rig.config.bench_reader import parse_bench
from micbench.rig.config.emitter_curve import EmitterCurve
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.safety import guard
from micbench.rig.safety.exposure import Exposure
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from tests.benches import SHORT_SWEEP, command, pair, serve, settings_with, wait_for
from tests.rig.safety_checks import ENDINGS, seconds_until_off, sounding

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")
CHECKED = {"emitter": {"sensitivity_db_spl": 90}, "safety": {"room": None, "operator_distance_m": 2}}


@pytest.fixture(scope="module")
def bench_file(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("served"), "--phones", "1") as path:
        yield path


@posix_only
@pytest.mark.parametrize(
    "ending",
    ["SIGINT to the group", "SIGTERM", "SIGHUP", "SIGKILL to the group", "exception", "closed terminal"],
)
def test_the_output_goes_off_however_a_run_ends(bench_file, tmp_path, ending):
    _, status = seconds_until_off(bench_file, tmp_path, ending)

    assert status == ENDINGS[ending][2] or (ending == "closed terminal" and status != 0)
    assert Run(tmp_path / "run").is_partial


@posix_only
def test_a_held_bench_refuses_a_second_run_but_not_off(bench_file, tmp_path):
    with sounding(bench_file, tmp_path) as (process, _, is_on):
        second = command("run", "table3", "--bench", bench_file, "--out", tmp_path / "second")
        assert second.exit_code == 3
        assert re.search(rf"in use by .*process {process.pid}.*long_probe", second.stderr)
        assert is_on() and not (tmp_path / "second").exists()

        assert command("off", "--bench", bench_file).exit_code == 0
        assert not is_on()
    with open_bench(bench_file, tmp_path / "third") as rig:  # No lock has outlived the killed run.
        assert rig.phones


def test_off_stops_the_run_and_is_not_retried_as_a_fault(bench_file, tmp_path):
    with open_bench(bench_file, tmp_path / "stopped") as rig:
        command("off", "--bench", bench_file)
        with pytest.raises(HardwareError, match="micbench off"):
            rig.read_meter(Step(27_000, 0.5), seconds=0.1)
    with open_bench(bench_file, tmp_path / "next") as rig:
        assert rig.read_meter(Step(27_000, 0.5), seconds=0.1).level_db_spl


def test_off_needs_nothing_of_the_bench_file_but_the_address(bench_file, tmp_path):
    (tmp_path / "b.toml").write_text(
        bench_file.read_text().replace("max_vpp", "maxvpp").replace("[meter]", "[metre]")
    )
    assert command("off", "--bench", tmp_path / "b.toml").stdout == "The output is off.\n"


@contextlib.contextmanager
def live():
    """A generator whose output is on, under a watchdog."""
    with SimBench(pair()) as sim:
        bench = parse_bench(settings_with(sim))
        watchdog = guard.Watchdog(bench, "a test")
        try:
            with bench.generator.open(OpenParts(bench)) as generator:
                generator.set_internal_am(27_000, 1, 1000)
                generator.output_on()
                yield sim, bench, watchdog
        finally:
            watchdog.close()
            watchdog._process.kill()
            watchdog._process.wait()


def test_the_watchdog_steps_in_when_the_controller_is_stuck():
    with live() as (sim, _, watchdog):
        watchdog.expect_on(0.1)
        wait_for(lambda: not sim.generator.output_on, "the watchdog")


def test_on_a_lost_link_the_watchdog_warns_keeps_trying_and_holds_the_lock(capfd):
    with live() as (sim, bench, watchdog):
        watchdog.expect_on(60)
        sim.generator.faults.inject("unreachable")
        watchdog.close()

        with pytest.raises(HardwareError, match="in use by"):
            guard.Watchdog(bench, "a second run")
        assert sim.generator.output_on and "BY HAND" in capfd.readouterr().err
        sim.generator.faults.inject("unreachable", 0)
        assert watchdog._process.wait(30) == 0 and not sim.generator.output_on


def test_without_its_watchdog_the_output_stays_off():
    with live() as (*_, watchdog):
        watchdog._process.kill()
        watchdog._process.wait()
        with pytest.raises(HardwareError, match="watchdog has died"):
            watchdog.expect_on(1)


def test_the_computer_is_kept_awake_for_a_run(bench_file, tmp_path, monkeypatch):
    monkeypatch.setattr("wakepy.keep.running", running := MagicMock())
    with open_bench(bench_file, tmp_path):
        assert running().__enter__.called and not running().__exit__.called
    assert running().__exit__.called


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
    assert report.tables["table3"].rows.low_bound.tolist() == ["at most", ""]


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
