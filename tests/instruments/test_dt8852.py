import pytest
from hypothesis import given
from hypothesis import strategies as st

from micbench.sim.clock import RealClock, VirtualClock
from micbench.sim.emulators.meter import MeterEmulator
from micbench_instruments import Dt8852, InstrumentError, LinkError, Reading, SettingError, energy_mean_db
from micbench_instruments.dt8852 import StreamParser
from tests.instruments.wires import quick, url


@pytest.fixture
def bench(started, clock):
    def connect(level_db):
        emulator = started(MeterEmulator(clock, level_db))
        return emulator, Dt8852(url(emulator), clock)

    return connect


def steady(level_db):
    return lambda start_s, stop_s, weighting: level_db + (10 if weighting == "C" else 0)


def parse(data):
    return list(filter(None, map(StreamParser().feed, data)))


def test_a_steady_level_is_read_in_half_a_second_more_than_asked(bench, clock):
    _, meter = bench(steady(102.3))
    opened_s = clock.monotonic()
    assert meter.read(1) == Reading(pytest.approx(102.3, abs=0.01), "A", under_range=False)
    assert clock.monotonic() - opened_s == pytest.approx(1.5, abs=0.001)


def test_levels_are_averaged_as_energy(bench):
    _, meter = bench(lambda start_s, *_: 60 if start_s < 10.99 else 80)
    assert meter.read(20).level_db == pytest.approx(77.03, abs=0.1)
    assert energy_mean_db([60, 80]) == pytest.approx(77.03, abs=0.005)


@pytest.mark.parametrize(("before_db", "after_db"), [(40, 90), (90, 40)])
def test_a_reading_is_not_of_the_sound_before_it(bench, clock, before_db, after_db):
    _, meter = bench(lambda start_s, *_: before_db if start_s < 5 else after_db)
    meter.read(0.1)
    clock.sleep(5 - clock.monotonic())
    assert meter.read(1).level_db == pytest.approx(after_db, abs=0.15)


def test_the_emulator_computes_nothing_between_readings(bench, clock):
    stretches = []
    _, meter = bench(lambda *stretch: stretches.append(stretch) or 60)
    meter.read(0.1)
    count = len(stretches)
    clock.sleep(60)
    assert len(stretches) == count


def test_a_room_below_the_floor_is_flagged(bench):
    assert bench(steady(22))[1].read(0.2) == Reading(pytest.approx(30), "A", under_range=True)


@pytest.mark.parametrize(("fault", "cause"), [("over_range", "over range"), ("hold", "until HOLD goes out")])
def test_a_fault_is_named_and_the_next_reading_is_right(bench, fault, cause):
    emulator, meter = bench(steady(65.8))
    emulator.faults.inject(fault, 1)
    with pytest.raises(InstrumentError, match=cause):
        meter.read(0.2)
    assert meter.read(0.2).level_db == pytest.approx(65.8)


def test_a_held_maximum_is_not_a_reading(bench):
    emulator, meter = bench(steady(65.8))
    emulator.settings["mode"] = "max"
    with pytest.raises(InstrumentError, match="until MAX goes out"):
        meter.read(0.2)


def test_wrong_settings_are_cured_though_the_meter_misses_commands(bench):
    emulator, meter = bench(steady(85))
    emulator.faults.inject("wrong_weighting")
    emulator.settings |= {"response": "slow", "span": 0x30}
    assert meter.read(0.5).level_db == pytest.approx(85, abs=0.05)
    assert emulator.settings == {"weighting": "A", "response": "fast", "span": 0x40, "mode": "live"}


@pytest.mark.parametrize("heard_share", [0.3, 0.1])
def test_a_deaf_meter_is_set_up_on_opening_and_not_while_sound_plays(started, clock, heard_share):
    for seed in range(4):
        emulator = started(MeterEmulator(clock, steady(85), heard_share, seed))
        emulator.settings |= {"weighting": "C", "response": "slow", "span": 0x30}
        meter = Dt8852(url(emulator), clock)
        opened_s = clock.monotonic()
        assert meter.read(0.5).level_db == pytest.approx(85, abs=0.05)
        assert clock.monotonic() - opened_s == pytest.approx(1, abs=0.001)


def test_a_meter_that_ignores_commands_is_to_be_set_by_hand(started, clock):
    emulator = started(MeterEmulator(clock, steady(65.8), heard_share=0))
    emulator.settings["weighting"] = "C"
    with pytest.raises(InstrumentError, match="weighting to A by hand"):
        Dt8852(url(emulator), clock)


def test_a_silent_meter_needs_its_setup_button(serve, clock):
    with pytest.raises(LinkError, match="SETUP"):
        Dt8852(url(serve(lambda connection: connection.recv(1))), clock, timeout_s=0.1).read(1)


def test_a_wrong_port_is_named(tmp_path):
    with pytest.raises(LinkError, match="ttyUSB9"):
        Dt8852(str(tmp_path / "ttyUSB9"))
    with pytest.raises(SettingError, match="COM3"):
        Dt8852("nonsense://")


def test_virtual_readings_are_the_same_on_every_run(started):
    def readings():
        clock = VirtualClock()
        emulator = started(MeterEmulator(clock, lambda start_s, *_: 60 + 1000 * start_s % 7))
        emulator.faults.inject("wrong_weighting", 2)
        meter = Dt8852(url(emulator), clock)
        return [(meter.read(0.3), clock.monotonic()) for _ in range(5)]

    assert readings() == readings()


def test_on_a_serial_device_in_real_time(started, pty):
    emulator = started(MeterEmulator(started(RealClock()), steady(65.8)))
    assert Dt8852(pty(emulator), timeout_s=10).read(0.1).level_db == pytest.approx(65.8)


def test_the_documented_packets():
    blocks = parse(bytes.fromhex("a50d0658 a50b00 a51b00 a507 a50d1023 a50c a51c"))
    assert [(b.level_db, b.weighting, b.bounds) for b in blocks] == [(65.8, "A", ""), (102.3, "C", "over")]


def test_a_torn_level_is_dropped():
    assert parse(bytes.fromhex("a50d06 a51b00 a50d0f58 a51b00")) == []


@quick
@given(st.binary(), st.integers(300, 1300), st.sampled_from(["", "00", "1b"]))
def test_the_parser_finds_its_feet_after_any_noise(noise, tenths, payload):
    blocks = parse(noise + bytes.fromhex(f"a50e a50d{tenths:04d} a50b{payload} a51b{payload} a506120000"))
    assert (blocks[-1].level_db, blocks[-1].weighting) == (tenths / 10, "A")
