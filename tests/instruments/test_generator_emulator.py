import io
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from micbench.sim.emulators import scpi
from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.keysight import COMMANDS, Keysight
from micbench.sim.emulators.keysight_channel import SETTINGS
from tests.instruments.wires import Wire, peer, quick, visa

RAMP = np.array([0, 10, 0x0A0A, 3000, 9000, 20_000, 32_767, -32_767])


@pytest.fixture
def wire(emulator, started):
    return started(Wire(emulator))


@pytest.mark.parametrize(
    "spelling",
    [
        "FREQ 25000",
        "source1:frequency 25kHz",
        ":SOUR:FREQ 2.5e4 HZ\r",
        "FREQ 0.025MHZ",
        "SOUR1:VOLT 1;FREQ 25000",
    ],
)
def test_every_legal_spelling_is_taken(wire, spelling):
    wire.send(spelling)
    assert wire.ask("FREQ?;:SYST:ERR?") == '+2.500000000000000E+04;+0,"No error"'


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ("FREQU 1", -113),
        ("AM:DEPT 50;FREQ 1", -113),
        ("SOUR3:FREQ 1", -114),
        ("FREQ", -109),
        ("FREQ 1,2", -108),
        ("FREQ fast", -104),
        ("FREQ 1 V", -131),
        ("FREQ 1\N{MICRO SIGN}HZ", -101),
        ("FUNC WOBBLE", -224),
        ("VOLT 0", -222),
        ("VOLT 10;:VOLT:OFFS 1", -222),
        ("FREQ 1e6;:FUNC RAMP", -221),
        ("VOLT:LIM:STAT ON;:OUTP:LOAD INF", -221),
        ("*TRG", -211),
        ("FUNC:ARB ABSENT", 785),
        ("DATA:ARB SHORT,0,1", -222),
        ("DATA:ARB A_NAME_TOO_LONG,0,0,0,0,0,0,0,0", -224),
        ("DATA:ARB A,0,0,0,0,0,0,0,0;ARB A,1,1,1,1,1,1,1,1", 786),
        ("DATA:ARB:DAC A,#214" + "x" * 16, -161),
        ("DATA:ARB:DAC A,#217" + "x" * 17, -161),
        ("DATA:ARB:DAC A,#216#216" + "x" * 16, -161),
    ],
)
def test_what_the_real_one_rejects_is_rejected(wire, message, error):
    wire.send(message)
    assert wire.errors() == [error]


def test_a_value_out_of_range_is_clamped_and_applied(wire):
    assert wire.ask("FREQ 1e9;FREQ?;FREQ? MAX") == "+3.000000000000000E+07;+3.000000000000000E+07"
    assert wire.errors() == [-222]


def test_a_failed_query_has_no_reply(wire):
    wire.send("FREQUENCE?")
    assert wire.ask("*OPC?") == "1"


def test_the_queue_overflows_and_survives_a_reset(wire):
    wire.send("\n".join(["NO"] * 25 + ["*RST"]))
    assert wire.errors() == [-113] * 19 + [-350]


def test_the_load_setting_rescales_numbers_and_not_the_signal(wire, drives):
    assert float(wire.ask("VOLT 1;:OUTP ON;:OUTP:LOAD INF;:VOLT?")) == 2
    assert [drive.peak_v for drive in drives] == [0, 1]


def test_am_and_a_sweep_exclude_each_other(wire):
    assert wire.ask("AM:STAT ON;:FREQ:MODE SWE;:AM:STAT?") == "0"
    assert wire.errors() == [-221]


def test_apply_switches_the_output_on_and_modulation_off(wire, drives):
    wire.ask("AM:STAT ON;:APPL:SIN 25kHz,500mVpp,0;*OPC?")
    assert (drives[-1].carrier_hz, drives[-1].peak_v, drives[-1].modulation) == (25_000, 0.5, "none")


def test_blocks_are_big_endian_and_loop_through_the_step_filter_by_default(wire, drives):
    wire.send(b"DATA:ARB:DAC RAMP,#216" + RAMP.astype(">i2").tobytes())
    wire.ask("FUNC:ARB ramp;:FUNC ARB;:BURS:STAT ON;:OUTP ON;*OPC?")
    assert np.array_equal(np.rint(32_767 * drives[-1].waveform), RAMP)
    assert (drives[-1].waveform_cutoff_hz, drives[-1].waveform_passes) == (0.13 * 40_000, math.inf)


def test_merged_and_split_messages_are_alike(wire):
    for byte in b"FREQ 123\nVOLT 2\nFREQ?\nVOLT?\n":
        wire.socket.sendall(bytes([byte]))
    wire.send("FREQ 456\nFREQ?")
    assert [float(wire.read()) for _ in range(3)] == [123, 2, 456]


def test_a_late_reply_looks_like_the_next_answer(wire, emulator):
    emulator.faults.inject("late_reply", 1)
    wire.send("*IDN?")
    assert "33522B" in wire.ask("FREQ?")


def test_the_output_stays_on_when_the_client_goes(wire, emulator, started):
    wire.ask("OUTP ON;*OPC?")
    wire.close()
    assert started(Wire(emulator)).ask("OUTP?") == "1"


@quick
@given(st.binary(max_size=300) | st.lists(st.sampled_from([b"\n", b",#11", b";", b"x"])).map(b"".join))
def test_a_block_holds_any_bytes(payload):
    stream = io.BytesIO(b"DATA A,#4%04d%b;*OPC?\nNEXT\n" % (len(payload), payload))
    assert scpi.read_message(stream) == scpi.Message("DATA A,#;*OPC?", (payload,))
    assert scpi.read_message(stream).text == "NEXT"


HEADERS = [*COMMANDS, *(setting.header + mark for setting in SETTINGS.values() for mark in ("", "?"))]
ARGUMENTS = st.sampled_from(["MIN", "MAX", "DEF", "INF", "ON", "0", "-1e999", "1e999", "ARB", "#", ""])
UNITS = st.tuples(
    st.sampled_from([header.translate(dict.fromkeys(b"[]#")) for header in HEADERS]),
    st.lists(ARGUMENTS | st.text(max_size=4), max_size=2),
)


@quick
@given(st.lists(UNITS, min_size=20, max_size=40))
def test_no_message_breaks_the_emulator_or_its_peak_rule(units):
    generator = Keysight("33522B", Faults("clamped_value", "overload"), lambda: 0.0)
    for header, arguments in units:
        generator.execute(scpi.Message(f"{header} {','.join(arguments)}", (b"0123",)), lambda: None)
        assert abs(generator.channels[0].drive().peak_v) <= 10
    assert generator.execute(scpi.Message("*CLS;*OPC?"), lambda: None) == "1"


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_pymeasures_driver_plays_a_triggered_waveform(emulator, drives, stack):
    peer("pymeasure")
    from pymeasure.instruments.agilent import Agilent33500

    generator = Agilent33500(visa(emulator), visa_library="@py", read_termination="\n", timeout=10_000)
    stack.callback(generator.adapter.connection.close)
    generator.reset()
    generator.data_volatile_clear()
    generator.data_arb("ramp", RAMP.tolist())
    wanted = {
        "output_load": 600,
        "amplitude_unit": "VPP",
        "arb_file": '"RAMP"',
        "shape": "ARB",
        "arb_srate": 250e3,
        "arb_filter": "NORM",
        "amplitude": 1.2,
        "trigger_source": "BUS",
        "burst_mode": "TRIG",
        "burst_ncycles": 3,
        "burst_state": True,
        "output": True,
    }
    for name, value in wanted.items():
        setattr(generator, name, value)
    generator.trigger()
    assert {name: getattr(generator, name) for name in wanted} == wanted
    assert generator.check_errors() == []
    assert np.array_equal(np.rint(32_767 * drives[-1].waveform), RAMP)
    assert (drives[-1].peak_v, drives[-1].waveform_passes) == (pytest.approx(0.65), 3)


def test_qcodes_driver_sets_a_carrier_and_reads_an_error(emulator, drives, stack, monkeypatch, tmp_path):
    peer("qcodes")
    for name in ("HOME", "USERPROFILE"):  # So that no settings of the user's can switch its telemetry on.
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("QCODES_CONFIG", raising=False)
    monkeypatch.chdir(tmp_path)
    import qcodes
    from qcodes.instrument_drivers.Keysight.KeysightAgilent_33XXX import Keysight33xxxDualChannels

    assert not qcodes.config.telemetry.enabled
    generator = Keysight33xxxDualChannels("generator", visa(emulator), visalib="@py", silent=True)
    stack.callback(generator.close)
    wanted = {
        "function_type": "SIN",
        "frequency_mode": "CW",
        "frequency": 27_200,
        "amplitude_unit": "VPP",
        "amplitude": 0.7,
        "offset": 0,
        "output_polarity": "NORM",
        "burst_state": "OFF",
        "burst_ncycles": 2,
        "trigger_source": "BUS",
        "output": "ON",
    }
    for name, value in wanted.items():
        generator.ch1.parameters[name](value)
    generator.ch2.frequency(5)
    assert {name: generator.ch1.parameters[name]() for name in wanted} == wanted
    assert generator.error() == (0, "No error")
    assert (drives[-1].carrier_hz, drives[-1].peak_v) == (27_200, 0.7)
    generator.ch1.amplitude(11)
    assert generator.error() == (-222, "Data out of range")
