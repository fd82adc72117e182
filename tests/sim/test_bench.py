"""The assembled bench, reached as the controller reaches it: through its bench file and the real drivers."""

import csv
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from pytest import approx

from micbench.sim.bench import SimBench
from micbench.sim.clock import RealClock
from micbench.sim.physics.acoustics import Placement
from micbench.sim.truth import demodulated_db_spl
from micbench_devices import AndroidPhone
from micbench_devices.browser import BrowserHub
from micbench_instruments import (
    Dt8852,
    Grbl,
    Keysight33500B,
    OperatorMeter,
    OperatorRail,
    RemoteOperator,
    open_player,
)
from tests.sim.scenes import PHONE, stereo, tone, tone_db

PILOT = stereo(0.05 * 2**0.5 * tone(1_000, 3))


@pytest.fixture(scope="module")
def key_path(tmp_path_factory):
    return tmp_path_factory.mktemp("keys") / "adbkey"


def generator_of(bench):
    file = bench.bench_file()
    return Keysight33500B(file["generator"]["resource"], max_vpp=2, load_ohm=file["amplifier"]["input_ohm"])


def player_of(bench):
    card = bench.bench_file()["sound_card"]
    return open_player(card["device"], card["rate_hz"], bench.clock)


def rail_of(bench):
    rail = bench.bench_file()["rail"]
    settings = {key: rail[key] for key in ("zero_m", "direction", "feed_m_per_s")}
    return Grbl(rail["port"], clock=bench.clock, **settings)


def operator_of(bench):
    return RemoteOperator(bench.bench_file()["operator"]["address"])


def phone_of(bench, key_path):
    return closing(AndroidPhone(bench.bench_file()["phones"][0]["adb"], key_path=key_path))


def probe_take(bench, generator, recorder):
    recorder.connect()
    generator.set_internal_am(27_000, 1.0, 1_000)
    recorder.start()
    generator.output_on()
    bench.clock.sleep(0.7)
    samples = recorder.stop().samples
    generator.output_off()
    return samples


def level_db_spl(samples):
    return tone_db(samples[-9_600:], 1_000) + PHONE.full_scale_db_spl


def true_db_spl(bench, distance_m):
    return approx(demodulated_db_spl(PHONE, bench.emitter, 27_000, distance_m), abs=0.1)


def test_a_phone_records_the_truth_wherever_the_rail_goes(key_path):
    with (
        SimBench([PHONE], room="free") as bench,
        generator_of(bench) as generator,
        rail_of(bench) as rail,
        phone_of(bench, key_path) as phone,
    ):
        for distance_m in (0.1, 0.3, 1.0):
            rail.move(distance_m)
            level = level_db_spl(probe_take(bench, generator, phone))
            assert level == true_db_spl(bench, distance_m)
        assert rail.move(bench.bench_file()["rail"]["max_distance_m"]) == approx(
            bench.room.placement.distance_m
        )


def test_it_does_so_in_real_time_too(key_path):
    with (
        SimBench([PHONE], room="free", rail="operator", clock=RealClock()) as bench,
        generator_of(bench) as generator,
        phone_of(bench, key_path) as phone,
    ):
        assert level_db_spl(probe_take(bench, generator, phone)) == true_db_spl(bench, 0.3)


def test_a_resumed_run_equals_an_uninterrupted_one(key_path):
    def last_take(plan):
        with (
            SimBench([replace(PHONE, agc=True, drift_ppm=61)], seed=3) as bench,
            generator_of(bench) as generator,
            player_of(bench) as player,
            rail_of(bench) as rail,
            phone_of(bench, key_path) as phone,
        ):
            phone.connect()
            phone.live_s()  # As the rig does, open the microphone and let it settle.
            bench.clock.sleep(1)
            for number, distance_m in plan:
                rail.move(distance_m)
                bench.reseed(number)
                player.play(PILOT[:48_000])
                samples = probe_take(bench, generator, phone)
                player.wait()
            return samples

    assert np.array_equal(last_take([(1, 0.3), (2, 1.7), (3, 0.8)]), last_take([(3, 0.8)]))


def test_the_three_meters_read_the_same_pilot():
    with SimBench([PHONE], room="free") as bench, player_of(bench) as player:
        player.play(PILOT)
        bench.clock.sleep(0.6)
        with Dt8852(bench.bench_file()["meter"]["port"], bench.clock) as meter:
            assert meter.read(0.5).level_db == approx(72, abs=0.15)
        assert OperatorMeter(operator_of(bench)).read(0.3).level_db == approx(72, abs=0.15)
    with SimBench([PHONE], room="free", meter="microphone") as bench, player_of(bench) as player:
        player.play(stereo(0.05 * 2**0.5 * tone(1_000, 1, player.rate_hz)))
        level_db = tone_db(player.record(0.5), 1_000, 96_000)
        assert level_db + bench.bench_file()["meter"]["full_scale_db_spl"] == approx(72, abs=0.15)


def test_the_operator_does_what_is_asked():
    with SimBench([PHONE], rail="operator") as bench:
        operator = operator_of(bench)
        distance_m = OperatorRail(operator).move(1.2)
        operator.ask("", "aim", offset_m=0.02)
        operator.ask("", "reseat", seating=2)
        operator.ask("", "loudspeaker", place="emitter")
        operator.ask("", "confirm")
        assert distance_m == approx(1.2, abs=0.005)
        assert bench.room.placement == Placement(distance_m, aim_m=0.02, seating=2, loudspeaker="emitter")
        assert bench.clock.monotonic() == 30


def test_the_operator_opens_a_browser_phones_page(tmp_path):
    with (
        SimBench([replace(PHONE, kind="browser")], room="free", rail="operator") as bench,
        BrowserHub("127.0.0.1", 0, tmp_path) as hub,
        generator_of(bench) as generator,
    ):
        recorder = hub.recorder(PHONE.name)
        operator_of(bench).ask("", "open_page", phone=PHONE.name, url=recorder.url)
        assert level_db_spl(probe_take(bench, generator, recorder)) == true_db_spl(bench, 0.3)


def test_an_app_records_through_reseeds_and_moves():
    phone = replace(PHONE, kind="app")
    with (
        SimBench([phone], room="free", rail="operator", wiring="sound_card") as bench,
        player_of(bench) as player,
    ):
        am = (1 + tone(1_000, 0.5, 192_000)) / 2 * tone(27_000, 0.5, 192_000) * 0.5 / 2**0.5
        for number, distance_m in enumerate((0.3, 0.6, 0.9)):
            OperatorRail(operator_of(bench)).move(distance_m)
            bench.reseed(number)
            player.play(stereo(right=am))
            player.wait()
        bench.clock.sleep(0.1)
        samples = bench.app_recording(phone.name) / 32_768
        assert 0.05 < bench.clock.monotonic() - len(samples) / 48_000 < 0.35
        tenths = samples[: len(samples) // 4_800 * 4_800].reshape(-1, 4_800)
        levels = [max(map(level_db_spl, tenths[end - 12 : end + 5])) for end in (305, 610, 915)]
        assert levels == [true_db_spl(bench, distance_m) for distance_m in (0.3, 0.6, 0.9)]


def test_the_files_it_writes(tmp_path):
    phones = [replace(PHONE, undeclared_offset_m=0.1), replace(PHONE, name='Ana\'s "Ü", too', kind="app")]
    with SimBench(phones) as bench:
        bench.write_truth(tmp_path / "truth.csv")
        assert "offset_m = 0.1" not in tomli_w.dumps(bench.bench_file())
    first, second = csv.DictReader((tmp_path / "truth.csv").read_text("utf-8").splitlines())
    assert second == first | {"phone": phones[1].name}
    assert {"low_khz": "24.0", "high_khz": "32.0", "best_khz": "27.4"}.items() <= first.items()
    assert {"max_distance_m", "best_low_khz", "best_high_khz"} <= first.keys()
