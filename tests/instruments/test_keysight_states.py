"""The Keysight driver against the rules in the maker's guide, and against what a last user may have left."""

import itertools
import time
from unittest.mock import Mock

import numpy as np
import pytest
import pyvisa

from micbench_instruments import Keysight33500B, LinkError, SettingError
from micbench_instruments.base import REAL_CLOCK
from tests.instruments.wires import Wire, visa

USB = "USB0::0x0957::0x2C07::MY5::INSTR"


def play_a_probe(generator):
    generator.set_internal_am(27_200, 1, 1000)
    generator.output_on()


def play_a_waveform(generator, points=8, drive_vpp=1):
    generator.load_waveform(np.arange(points) % 2, 250e3, drive_vpp)
    generator.output_on()
    generator.trigger()


@pytest.mark.parametrize("suppressed", [False, True])
def test_modulation_in_at_120_percent_takes_the_greatest_drive(
    generator, emulator, started, drives, suppressed
):
    generator.set_external_am(25_000, 2, 1.2, suppressed)
    generator.output_on()
    assert (drives[-1].peak_v, drives[-1].depth) == (2, 1.2)
    play_a_probe(generator)
    assert float(started(Wire(emulator)).ask("VOLT? MAX")) == pytest.approx(2, rel=0.006)


def test_modulation_in_at_the_top_of_the_range_names_the_drive_that_fits(emulator):
    with Keysight33500B(visa(emulator), max_vpp=10) as generator:
        with pytest.raises(SettingError, match=r"can drive 9\.09 Vpp"):
            generator.set_external_am(25_000, 10, 1.2)
        generator.set_external_am(25_000, 9.09, 1.2)
        generator.set_internal_am(25_000, 10, 1000)


def test_rounding_never_puts_the_greatest_drive_over_the_limit(emulator):
    for load_ohm, max_vpp in itertools.product((8.2, 47_000, 100_000), (0.3, 0.7, 1.1, 2)):
        with Keysight33500B(visa(emulator), max_vpp=max_vpp, load_ohm=load_ohm) as generator:
            generator.set_internal_am(25_000, max_vpp, 1000)


@pytest.mark.parametrize(
    "left",
    [
        *(f"{mode}:STAT 1" for mode in ("FM", "PM", "FSK", "BPSK", "SUM")),
        "FUNC PULS;:PWM:STAT 1",
        "FUNC DC;:VOLT:OFFS 2",
        "PHAS 90",
        "COMB:FEED CH2",
        "OUTP:MODE GAT",
        "INIT:CONT 0",
        "TRIG:DEL 1",
        "FUNC:ARB:ADV TRIG",
        "FUNC ARB;:VOLT 8;:FUNC SIN",
    ],
)
def test_what_the_last_user_left_does_not_spoil_the_first_try(emulator, started, drives, left):
    assert started(Wire(emulator)).ask(f"{left};:SYST:ERR?").startswith("+0")
    with Keysight33500B(visa(emulator), max_vpp=2) as generator:
        play_a_probe(generator)
        assert (drives[-1].carrier_hz, drives[-1].peak_v) == (27_200, 1)
        play_a_waveform(generator)
        assert (len(drives[-1].waveform), drives[-1].peak_v) == (8, 1)


@pytest.mark.parametrize("left", ["TRAC ON", "SOUR2:TRAC ON", "VOLT:COUP 1;:FREQ:COUP 1"])
def test_the_other_channel_cannot_move_ours(emulator, started, drives, left):
    other = started(Wire(emulator))
    other.ask(f"{left};*OPC?")
    with Keysight33500B(visa(emulator), max_vpp=2) as generator:
        play_a_probe(generator)
        other.ask("SOUR2:FREQ 15000;VOLT 2;*OPC?")
        assert (drives[-1].carrier_hz, drives[-1].peak_v) == (27_200, 1)


def test_a_power_on_error_is_kept_for_the_user_and_is_no_fault(emulator):
    emulator.firmware.power_on_errors.append(-315)
    with Keysight33500B(visa(emulator), max_vpp=2) as generator:
        assert generator.earlier_errors == ["-315 Configuration memory lost"]


def test_a_waveform_of_over_a_million_points_plays(generator, drives):
    play_a_waveform(generator, 1_000_001)
    assert len(drives[-1].waveform) == 1_000_001


def test_a_waveform_plays_under_a_low_limit(emulator, drives):
    with Keysight33500B(visa(emulator), max_vpp=0.05) as generator:
        play_a_waveform(generator, drive_vpp=0.05)
        assert drives[-1].peak_v == pytest.approx(0.05)


def test_limits_below_the_signal_are_switched_off_and_not_widened(emulator, started):
    wire = started(Wire(emulator))
    assert wire.ask("VOLT 4;:VOLT:LIM:HIGH 1;STAT 1;STAT?;HIGH?") == "0;+1.000000000000000E+00"
    assert wire.errors() == [-221]


def test_bench_time_does_not_tick_coarsely(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    assert REAL_CLOCK.monotonic() > 0


@pytest.fixture
def libraries(monkeypatch):
    """What each VISA library does when asked for a resource. One that is absent is not installed."""
    opens = {}

    def manager(library):
        if library not in opens:
            raise OSError("Could not open VISA library:")
        return Mock(open_resource=opens[library])

    monkeypatch.setattr(pyvisa, "ResourceManager", manager)
    return opens


@pytest.fixture
def cable(emulator):
    """Opens the emulator, whatever resource is asked for."""
    manager = pyvisa.highlevel.ResourceManager("@py")
    return lambda _, **options: manager.open_resource(visa(emulator), **options)


NO_PYUSB = Mock(
    side_effect=ValueError("Please install PyUSB to use this resource type.\nNo module named 'usb'")
)
NOT_FOUND = Mock(side_effect=pyvisa.VisaIOError(pyvisa.constants.VI_ERROR_RSRC_NFOUND))


@pytest.mark.parametrize(("working", "failing"), [("@ivi", {"@py": NO_PYUSB}), ("@py", {"@ivi": NOT_FOUND})])
def test_usb_works_through_whichever_library_has_the_device(libraries, cable, emulator, working, failing):
    libraries |= {working: cable, **failing}
    with Keysight33500B(USB, max_vpp=2) as generator:
        play_a_probe(generator)
        assert emulator.output_on


@pytest.mark.parametrize(
    ("system", "cure"), [("win32", "IO Libraries Suite"), ("linux", "pip install pyusb")]
)
def test_usb_with_no_library_names_this_systems_cure(libraries, monkeypatch, tmp_path, system, cure):
    libraries["@py"] = NO_PYUSB
    monkeypatch.setattr("sys.platform", system)
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path))
    with pytest.raises(SettingError, match=cure):
        Keysight33500B(USB, max_vpp=2)


def test_an_unplugged_generator_is_not_blamed_on_a_library(libraries):
    libraries |= {"@ivi": NOT_FOUND, "@py": NO_PYUSB}
    with pytest.raises(LinkError, match="its cable"):
        Keysight33500B(USB, max_vpp=2)


def test_windows_is_told_where_keysights_libraries_are(libraries, cable, monkeypatch, tmp_path):
    folder, allowed = tmp_path / "Keysight/IO Libraries Suite/bin", []
    folder.mkdir(parents=True)
    libraries["@ivi"] = cable
    monkeypatch.setattr("sys.platform", "win32")
    monkeypatch.setattr("os.add_dll_directory", allowed.append, raising=False)
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path))
    Keysight33500B(USB, max_vpp=2).close()
    assert allowed == [str(folder)]
