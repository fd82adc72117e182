import socket
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from micbench.sim.clock import RealClock, VirtualClock
from micbench.sim.emulators.grbl import GrblEmulator
from micbench_instruments import (
    Grbl,
    GrblTurntable,
    InstrumentError,
    LinkError,
    SettingError,
    grbl_axis,
    serial_link,
)
from tests.instruments.wires import Wire, quick, url

HOME = "<Idle|MPos:0.000,0.000,0.000|FS:0,0>"
SETTINGS = "$13=0\r\n$25=500.000\r\n$110=5000.000\r\n$130=1000.000\r\nok"


@pytest.fixture
def places():
    return []


@pytest.fixture
def controller(started, clock, places):
    return started(GrblEmulator(clock, places.append, travel_mm=1002, speed_mm_per_s=500))


@pytest.fixture
def rail(controller, clock, stack):
    return stack.enter_context(
        Grbl(url(controller), zero_m=0.1, direction=-1, feed_m_per_s=0.25, clock=clock)
    )


@pytest.fixture
def scripted(serve, clock, stack):
    """A rail whose controller answers as told, and otherwise "ok". A list gives answers in turn."""

    def connect(script):
        answers = {"\x18": "Grbl 1.1f ['$' for help]", "$$": SETTINGS, **script}

        def answer(connection):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            line = ""
            while character := connection.recv(1).decode():
                line += character
                if character in "\n?\x18":
                    reply, line = answers.get(line.strip(), "ok"), ""
                    reply = reply.pop(0) if isinstance(reply, list) else reply
                    connection.sendall(f"{reply() if callable(reply) else reply}\r\n".encode())

        return stack.enter_context(Grbl(url(serve(answer)), zero_m=0, clock=clock))

    return connect


def test_a_move_returns_once_the_carriage_is_there(rail, places, clock):
    assert rail.move(0.6) == 0.6
    assert (places, clock.monotonic()) == ([500], pytest.approx(2.01, abs=0.001))
    assert [rail.move(distance_m) for distance_m in (1.1, 0.1, 0.1)] == [1.1, 0.1, 0.1]
    assert places == [500, 1000, 0]
    assert "simulated" in rail.identity


@pytest.mark.parametrize("forced_origin", [False, True])
@pytest.mark.parametrize("switch", ["positive", "negative"])
def test_distances_count_from_home_and_stay_clear_of_the_switches(
    started, clock, places, switch, forced_origin
):
    build = {"switch": switch, "forced_origin": forced_origin}
    controller = started(GrblEmulator(clock, places.append, travel_mm=2000, speed_mm_per_s=500, **build))
    with Grbl(url(controller), zero_m=0.1, clock=clock) as rail:
        assert [rail.move(distance_m) for distance_m in (0.3, 0.1, 2.1)] == [0.3, 0.1, 2.098]
    assert places == [200, 0, 1998]


def test_a_turntable_counts_from_its_switch_and_keeps_within_its_travel(started, clock, places):
    controller = started(GrblEmulator(clock, places.append, travel_mm=272, speed_mm_per_s=90))
    with GrblTurntable(url(controller), None, zero_deg=90, direction=-1, clock=clock) as turntable:
        assert [turntable.move(angle_deg) for angle_deg in (0, -22.5, 180, 90)] == [0, -22.5, 180, 90]
        with pytest.raises(SettingError, match="from 90° to -180°, and not to 135°"):
            turntable.move(135)
    assert places == [90, 112.5, 270, 0]


def test_a_turntable_with_no_switch_is_zeroed_by_hand_whenever_it_may_be_lost(started, clock, places):
    controller = started(GrblEmulator(clock, places.append, travel_mm=200, speed_mm_per_s=90, switch=None))
    operator = Mock()
    with GrblTurntable(url(controller), operator, clock=clock) as turntable:
        assert [turntable.move(angle_deg) for angle_deg in (270, -30)] == [270, -30]
        assert operator.ask.call_count == 1
    assert places == [270, -30, 0]
    with GrblTurntable(url(controller), operator, clock=clock) as turntable:
        controller.faults.inject("alarm", 1)
        with pytest.raises(InstrumentError, match="the turntable"):
            turntable.move(90)
        assert (turntable.move(90), operator.ask.call_count) == (90, 3)


def test_a_rail_may_home_at_its_far_end(controller, clock, places):
    with Grbl(url(controller), zero_m=1.2, direction=1, feed_m_per_s=1, clock=clock) as rail:
        assert (rail.move(0.3), places) == (0.3, [900])


@pytest.mark.parametrize("distance_m", [0.09, 1.11, float("nan")])
def test_a_distance_off_the_rail_moves_nothing(rail, places, distance_m):
    with pytest.raises(SettingError, match=r"from 0\.1 to 1\.102 m"):
        rail.move(distance_m)
    assert not places


def test_after_an_alarm_the_next_move_homes_first(rail, controller, places):
    controller.faults.inject("alarm", 1)
    with pytest.raises(InstrumentError, match="limit switch"):
        rail.move(0.6)
    assert rail.move(0.6) == 0.6
    assert places == [250, 0, 500]


def test_homing_may_be_long_and_silent_and_leave_a_stale_report(scripted, monkeypatch):
    skipped_s, monotonic = [], serial_link.time.monotonic

    class Time:
        monotonic = staticmethod(lambda: monotonic() + sum(skipped_s))

    def home():
        skipped_s.append(30)
        RealClock().sleep(2 * serial_link.POLL_S)
        return "ok\r\n<Home|MPos:-7.000,0.000,0.000|FS:0,0>"

    monkeypatch.setattr(serial_link, "time", Time)
    assert (
        scripted({"$H": home, "?": [HOME, HOME, "<Idle|MPos:-300.000,0.000,0.000|FS:0,0>"]}).move(0.3) == 0.3
    )


def test_work_positions_in_inches_are_understood(scripted):
    reports = [HOME, "<Idle|WPos:-9.0000,0,0|FS:0,0>", "<Idle|WPos:-9.0000,0,0|FS:0,0|WCO:-1.0000,0,0>"]
    assert scripted({"$$": SETTINGS.replace("$13=0", "$13=1"), "?": reports}).move(0.254) == 0.254


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ({"$H": "error:5"}, r"\$22=1"),
        ({"$H": "ALARM:9"}, "home X alone"),
        ({"?": HOME, "G4 P0.01": "Grbl 1.1f"}, "restarted"),
        ({"?": [HOME, "<Idle|MPos:-250.000,0,0>"]}, "stopped at X = -250"),
        ({"?": "<Hold:0|MPos:-300.000,0,0>"}, "state Hold"),
        ({"$$": "ok"}, r"\$130"),
    ],
)
def test_a_failure_is_named(scripted, script, cause):
    with pytest.raises(InstrumentError, match=cause):
        scripted(script).move(0.3)


def test_a_board_that_is_still_booting_is_waited_for(scripted, monkeypatch):
    assert scripted({"\x18": ["", "Grbl 1.1f"]}).identity == "Grbl 1.1f"
    monkeypatch.setattr(grbl_axis, "BOOT_ATTEMPTS", 1)
    with pytest.raises(LinkError, match="does not answer as GRBL"):
        scripted({"\x18": "hello"})


def test_on_a_serial_device_in_real_time(started, pty, places):
    controller = started(GrblEmulator(RealClock(), places.append, travel_mm=1002, speed_mm_per_s=5000))
    with Grbl(pty(controller), zero_m=0.1, feed_m_per_s=5) as rail:
        assert (rail.move(0.35), places) == (0.35, [250])


def test_the_emulator_is_as_strict_as_the_firmware(controller, started, places):
    wire = started(Wire(controller))
    dialogue = [
        ("G0 X-10", "error:9"),
        ("$H", "ok"),
        ("G1 X-10", "error:22"),
        ("G38.2 X1", "error:20"),
        ("12", "error:1"),
        ("GX", "error:2"),
        ("$Q", "error:3"),
        ("G0 X-100", "ok"),
        ("$$", "error:8"),
    ]
    assert [(line, wire.ask(line)) for line, _ in dialogue] == dialogue
    assert not places
    assert (wire.ask("G4 P0\r"), wire.read()) == ("ok", "ok")
    assert places == [111]  # The work offset applies without G53.
    assert wire.ask("G53 G0 X5") == "ALARM:2"


@quick
@given(st.text("GXFP$H?.-0145 ", max_size=12))
def test_the_emulator_answers_any_line(line):
    controller = GrblEmulator(VirtualClock(), lambda _: None, travel_mm=1000, speed_mm_per_s=1000)
    wire = Wire(controller)
    assert wire.ask("$H") == "ok"
    assert wire.ask(line).startswith(("ok", "error:", "ALARM:", "<", "$"))
    wire.close()
    controller.close()


@quick
@given(st.integers(-(10**7), 10**7), st.integers(-(10**6), 10**6), st.text())
def test_both_kinds_of_report_give_machine_x_and_noise_gives_none(x, offset, noise):
    machine = f"<Hold:1|MPos:{x / 1000:.3f},1.000,2.000|WCO:{offset / 1000:.3f},0,0>"
    work = f"<Idle|WPos:{(x - offset) / 1000:.3f},1.000,2.000|FS:0,0|WCO:{offset / 1000:.3f},0,0>"
    assert grbl_axis.parse_status(machine) == ("Hold", x / 1000)
    assert grbl_axis.parse_status(work) == ("Idle", pytest.approx(x / 1000, abs=1e-9))
    assert grbl_axis.parse_status(noise.replace("Pos", ""))[1] is None
