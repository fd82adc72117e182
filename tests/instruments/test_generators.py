"""What every make's driver must do, and the quirks of Siglent's and Rigol's."""

import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from micbench.sim.emulators import scpi
from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.generator import OFFICE_TIMING, GeneratorEmulator
from micbench.sim.emulators.server import HOST
from micbench.sim.emulators.siglent import Siglent
from micbench_instruments import (
    InstrumentError,
    Keysight33500B,
    LinkError,
    OutputOffError,
    OverloadError,
    RigolDg,
    SettingError,
    SiglentSdg,
)
from micbench_instruments.siglent import parse_reply
from tests.instruments.wires import Wire, peer, quick, visa

DRIVERS = {
    "33522B": Keysight33500B,
    "33509B": Keysight33500B,
    "SDG1032X": SiglentSdg,
    "SDG2042X": SiglentSdg,
    "DG1062Z": RigolDg,
    "DG1022Z": RigolDg,
    "DG811": RigolDg,
}
every_model = pytest.mark.parametrize("model", DRIVERS)
every_make = pytest.mark.parametrize("model", ["33522B", "SDG1032X", "DG1062Z"])


@pytest.fixture
def emulator(started, clock, drives, model):
    return started(GeneratorEmulator(clock, drives.append, model=model, timing=OFFICE_TIMING))


@pytest.fixture
def connect(emulator, stack, clock, model):
    def connect(**options):
        return stack.enter_context(
            DRIVERS[model](visa(emulator), **{"max_vpp": 2, "clock": clock, **options})
        )

    return connect


@pytest.fixture
def wire(emulator, started):
    return started(Wire(emulator))


def sounding(generator):
    generator.set_internal_am(27_200, 1.0, 1000)
    generator.output_on()
    return generator


def heard(drive):
    return (drive.carrier_hz, drive.probe_hz, pytest.approx(drive.peak_v, rel=1e-5), drive.depth)


@every_model
def test_a_step_is_at_the_connector_when_it_returns(connect, drives):
    generator = sounding(connect())
    assert [heard(drive) for drive in drives[1:]] == [(27_200, 1000, 1, 1)]
    for step, expected in [
        ((28_000, 950), (28_000, 950, 1, 1)),
        ((28_000, 950, None, 0), (28_000, 950, 1, 0)),
        ((21_100.5, 1050, 2, 0.5), (21_100.5, 1050, 2, 0.5)),
    ]:
        generator.step(*step)
        assert heard(drives[-1]) == expected
    generator.output_off()
    assert drives[-1].peak_v == 0


@every_make
def test_no_carrier_sounds_louder_than_was_asked(connect, drives):
    generator = sounding(connect())
    generator.step(20_000, 900, 0.1)
    generator.step(30_000, 1100, 2)
    assert max(drive.peak_v for drive in drives if drive.carrier_hz == 20_000) == pytest.approx(0.1)


@every_make
def test_the_pace_is_measured_and_an_unchanged_setting_costs_no_time(connect, clock):
    generator = sounding(connect())

    def mean_step_s(probe_hz):
        began_s = clock.monotonic()
        for number in range(20):
            generator.step(20_000 + number, probe_hz(number), 1, 1)
        return (clock.monotonic() - began_s) / 20

    assert mean_step_s(lambda number: 900 + number) == pytest.approx(generator.pace_s, rel=0.2)
    assert mean_step_s(lambda number: 900) < generator.pace_s - 0.001


@every_make
def test_once_armed_switching_on_takes_little_more_than_the_relay(connect, clock, emulator):
    generator = connect()
    generator.set_internal_am(27_200, 1, 1000)
    generator.arm()
    began_s = clock.monotonic()
    generator.output_on()
    assert clock.monotonic() - began_s == generator.switch_on_s < max(emulator.firmware.relay_s + 0.04, 0.04)


@every_make
@pytest.mark.parametrize("load_ohm", [8.2, 50, 47_000, math.inf])
def test_the_drive_is_the_real_voltage_across_the_load(connect, drives, load_ohm):
    sounding(connect(max_vpp=1, load_ohm=load_ohm))
    assert 2 * drives[-1].peak_v / (1 + 50 / load_ohm) == pytest.approx(1)


@every_model
@pytest.mark.parametrize("suppressed", [False, True])
def test_modulation_in_reaches_the_depth_that_the_driver_states(connect, drives, suppressed):
    generator = connect()
    generator.set_external_am(25_000, 2, generator.max_external_depth, suppressed)
    generator.output_on()
    drive = drives[-1]
    assert (drive.modulation, drive.suppressed_carrier, drive.peak_v) == ("external", suppressed, 2)
    assert drive.depth / 5 == pytest.approx(generator.max_external_depth / generator.modulation_in_v)
    sounding(generator)
    assert (heard(drives[-1]), drives[-1].suppressed_carrier) == ((27_200, 1000, 1, 1), False)


@every_make
def test_a_clamped_value_is_an_error_and_the_next_take_is_right(connect, emulator, drives):
    generator = sounding(connect())
    emulator.faults.inject("clamped_value", 1)
    with pytest.raises(InstrumentError, match=r"-222|not 30000"):
        generator.step(30_000, 900)
    assert not emulator.output_on
    sounding(generator)
    assert heard(drives[-1]) == (27_200, 1000, 1, 1)


@every_make
def test_a_lost_link_switches_the_output_off(connect, emulator):
    generator = sounding(connect())
    emulator.faults.inject("dropped_link", 1)
    with pytest.raises(LinkError):
        generator.step(30_000, 900)
    assert not emulator.output_on


@every_make
def test_the_output_key_is_told_from_an_overload(connect, emulator):
    generator = sounding(connect())
    emulator.press_output_key()
    with pytest.raises(OutputOffError):
        generator.step(30_000, 900)
    emulator.faults.inject("overload", 1)
    with pytest.raises(InstrumentError, match="overload") as caught:
        sounding(generator)
    assert caught.type is (OverloadError if generator.reports_clamping else InstrumentError)


@every_make
def test_a_second_client_switches_off_unless_there_is_only_one_connection(connect, emulator, model):
    generator = sounding(connect())
    DRIVERS[model].switch_off(visa(emulator))
    assert not emulator.output_on
    generator.close()
    emulator.one_connection = True
    sounding(connect())
    with pytest.raises(LinkError):
        DRIVERS[model].switch_off(visa(emulator))


@pytest.mark.parametrize(
    ("model", "command", "limit_vpp"),
    [
        ("33522B", "VOLT 8", 2.01),
        ("SDG1032X", "C1:BSWV AMP,8", 2.01),
        ("DG1062Z", "VOLT 8", 2.01),
        ("DG1022Z", "VOLT 8", None),
    ],
)
def test_the_generators_own_limit_is_stated_truly(connect, wire, drives, clock, command, limit_vpp):
    generator = sounding(connect())
    wire.send(command)
    wire.ask("*OPC?")
    clock.sleep(0.1)
    assert generator.own_limit_vpp == pytest.approx(limit_vpp)
    assert drives[-1].peak_v == pytest.approx(limit_vpp or 8)


@pytest.mark.parametrize(
    ("model", "left"),
    [
        ("SDG2042X", "C1:MDWV STATE,ON|C1:MDWV FM|C1:CMBN ON|C1:HARM HARMSTATE,ON|C1:OUTP ON,PLRT,INVT"),
        ("SDG1032X", "C1:BSWV WVTP,DC,OFST,3,MAX_OUTPUT_AMP,1|C1:SWWV STATE,ON|COUP TRACE,ON"),
        ("DG1062Z", "FM:STAT ON|HARM ON|OUTP:MODE GAT|FUNC SQU|VOLT:OFFS 1|VOLT:UNIT VRMS|NONSENSE|OUTP ON"),
        ("DG1062Z", "FREQ 25000|AM:INT:FREQ 1000|AM 50|AM 100|SUM ON"),
    ],
)
def test_opening_takes_over_from_the_last_user(connect, wire, drives, clock, left):
    for command in left.split("|"):
        wire.send(command)
        wire.ask("*IDN?")
        clock.sleep(0.1 * ("AM 100" not in command))
    generator = connect()
    generator.set_internal_am(25_000, 1.5, 1000)
    generator.output_on()
    assert heard(drives[-1]) == (25_000, 1000, 1.5, 1)


@pytest.mark.parametrize("model", ["DG1062Z"])
def test_another_make_is_named_and_not_hung(emulator, wire):
    with pytest.raises(SettingError, match=r"Rigol.*not a 33500B"):
        Keysight33500B(visa(emulator), max_vpp=1)
    assert "Rigol" in wire.ask("*IDN?")


@pytest.mark.parametrize("model", ["DG1062Z"])
def test_a_rigol_loses_a_hurried_setting_and_hangs_at_a_semicolon(emulator, wire, drives, clock):
    for command in ("FREQ 30000", "OUTP ON", "FREQ 30000"):
        wire.send(command)
    assert wire.ask("FREQ?") == "3.000000E+04"
    clock.sleep(1)
    assert drives[-1].carrier_hz == 1000
    wire.send("FREQ 1;VOLT 1")
    wire.socket.settimeout(0.05)
    with pytest.raises(TimeoutError):
        wire.ask("*IDN?")


@pytest.mark.parametrize("model", ["SDG1032X"])
def test_a_siglent_ignores_and_clamps_in_silence(wire):
    for command in ("C1:MDWV AM,FRQ,5", "C1:BSWV AMP,30,WVTP,BANANA", "SYST:ERR?", "C1:MDWV STATE,ON"):
        wire.send(command)
    assert wire.ask("C1:MDWV?") == (
        "C1:MDWV AM,STATE,ON,MDSP,SINE,SRC,INT,FRQ,100HZ,DEPTH,100,"
        "CARR,WVTP,SINE,FRQ,1000HZ,AMP,20V,AMPVRMS,7.071Vrms,OFST,0V,PHSE,0"
    )


@pytest.mark.parametrize("model", ["SDG1032X"])
def test_a_siglent_says_what_it_lacks(connect):
    generator = connect(max_vpp=0.2)
    assert generator.own_limit_vpp == 1
    with pytest.raises(SettingError, match="no depth setting"):
        generator.set_external_am(25_000, 0.2, 0.5)
    with pytest.raises(SettingError, match="Use Modulation In"):
        generator.load_waveform([0, 1], 48_000, 0.2)


def test_a_siglents_two_frequencies_are_told_apart():
    settings = parse_reply("C2:MDWV STATE,ON,AM,SRC,INT,FRQ,200HZ,CARR,FRQ,2.5e+04HZ,AMP,1V,AMPDBM,0dBm")
    assert [settings[f"C2:MDWV {name}"] for name in ("AM,FRQ", "CARR,FRQ", "CARR,AMP")] == [
        "200",
        "2.5E+04",
        "1",
    ]


WORDS = "STATE ON OFF AM DSBAM FM CARR SRC EXT FRQ AMP OFST LOAD HZ MAX_OUTPUT_AMP DEPTH 1 -9 1E999 NAN 120"


@quick
@given(
    st.lists(st.tuples(st.sampled_from(["OUTP", "BSWV", "MDWV"]), st.lists(st.sampled_from(WORDS.split()))))
)
def test_no_message_breaks_the_siglent_emulator(commands):
    siglent = Siglent("SDG2042X", Faults("clamped_value", "overload"), lambda: 0.0)
    for header, words in commands:
        siglent.execute(scpi.Message(f"C1:{header} {','.join(words)}"), lambda: None)
        assert parse_reply(siglent.execute(scpi.Message(f"C1:{header}?"), lambda: None))
        assert abs(siglent.drive().peak_v) <= 10


@pytest.mark.parametrize("model", ["DG812"])
def test_pymeasures_rigol_driver_sets_a_carrier(emulator, drives, clock, stack):
    peer("pymeasure")
    from pymeasure.instruments.rigol import DG800

    generator = DG800(visa(emulator), visa_library="@py", read_termination="\n", timeout=10_000)
    stack.callback(generator.adapter.connection.close)
    channel = generator.channel_1
    for name, value in [
        ("load", 50),
        ("sine", (1e3, 0.7, 0, 0)),
        ("frequency", 27_200),
        ("output_enabled", True),
    ]:
        setattr(channel, name, value)
        assert generator.check_errors() == []
        clock.sleep(0.1)
    assert (channel.load, channel.frequency, channel.shape, channel.output_enabled) == (
        50,
        27_200,
        "SIN",
        True,
    )
    assert (drives[-1].carrier_hz, drives[-1].peak_v) == (27_200, 0.7)


@pytest.mark.parametrize("model", ["SDG1032X"])
def test_rf_benchs_siglent_driver_sets_a_carrier(emulator, drives, monkeypatch):
    peer("rf_bench")
    from rf_bench.siglent import sdg1000x

    monkeypatch.setattr(sdg1000x, "RECV_TIMEOUT", 0.01)  # It waits this long for a greeting.
    with contextlib.closing(sdg1000x.SDG1000X(HOST, emulator.port)) as generator:
        generator._sock.settimeout(10)
        generator.output_on(1)
        generator.set_sine(1, 27_200, level_dbm=0)
        assert generator.query_output_state(1)
        assert generator.query_channel(1)["amp_dbm"] == pytest.approx(0, abs=0.001)
        assert (drives[-1].carrier_hz, drives[-1].peak_v) == (27_200, pytest.approx(0.6325, abs=1e-4))
