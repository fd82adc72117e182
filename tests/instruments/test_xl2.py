import pytest

from micbench.sim.clock import RealClock
from micbench.sim.emulators import xl2
from micbench.sim.emulators.xl2 import Xl2Emulator
from micbench_instruments import InstrumentError, LinkError, Reading, SettingError, Xl2
from tests.benches import wait_for
from tests.instruments.wires import Wire, url


@pytest.fixture
def spans():
    return []


@pytest.fixture
def emulator(started, clock, spans):
    return started(Xl2Emulator(clock, lambda *span: spans.append(span) or 65.8))


def test_a_reading_covers_the_time_asked_and_nothing_before_it(emulator, clock, spans):
    with Xl2(url(emulator), clock) as meter:
        clock.sleep(100)
        asked_s = clock.monotonic()
        assert meter.read(2) == Reading(65.8, "A", under_range=False)
        assert spans == [(asked_s, pytest.approx(asked_s + 2, abs=0.02), "A")]
        assert emulator.keys_locked and "XL2" in meter.identity
    wait_for(lambda: not emulator.keys_locked, "the keys")


def test_a_room_below_the_range_is_flagged(started, clock):
    with Xl2(url(started(Xl2Emulator(clock, lambda *_: 12))), clock) as meter:
        assert meter.read(0) == Reading(30, "A", under_range=True)


@pytest.mark.parametrize(("fault", "cause"), [("over_range", "over range"), ("stopped", "UNDEF.*stopped")])
def test_a_fault_is_named_and_the_next_reading_is_right(emulator, clock, fault, cause):
    with Xl2(url(emulator), clock) as meter:
        emulator.faults.inject(fault, 1)
        with pytest.raises(InstrumentError, match=cause):
            meter.read(0.5)
        assert meter.read(0.5).level_db == 65.8


def test_a_missing_licence_and_a_wrong_instrument_are_named(started, serve, clock):
    with pytest.raises(SettingError, match="Remote Measurement licence"):
        Xl2(url(started(Xl2Emulator(clock, print, has_licence=False))), clock)
    with pytest.raises(LinkError, match="COM port"):
        Xl2(url(serve(lambda connection: list(connection.makefile("rb")))), clock, timeout_s=0.05)


def test_on_a_serial_device_in_real_time(started, pty, monkeypatch):
    monkeypatch.setattr(xl2, "SETTLING_S", 0)
    with Xl2(pty(started(Xl2Emulator(RealClock(), lambda *_: 70))), timeout_s=10) as meter:
        assert meter.read(0.1).level_db == 70


def test_the_emulator_is_as_strict_as_the_manual(emulator, started):
    wire = started(Wire(emulator))
    assert wire.ask("measu:slm:123:dt? laeq") == "-999 dB, UNDEF"
    wire.send("INIT START;INIT STOP\nMEA:INIT\nINIT\n*RST NOW\nINIT SOON")
    assert [wire.ask("SYST:ERRO?") for _ in range(2)] == ["-113, -113, -109, -115, -108", "0"]
    wire.send("NO\n" * 11 + "NO")
    assert wire.ask("SYSTEM:ERROR?") == "-113, " * 9 + "-350"
