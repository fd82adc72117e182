import contextlib
import math
import re
import socket
import threading
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import pyvisa
from hypothesis import given
from hypothesis import strategies as st

from micbench.sim.clock import RealClock, VirtualClock
from micbench.sim.emulators.generator import GeneratorEmulator
from micbench.sim.emulators.server import HOST
from micbench_instruments import InstrumentError, Keysight33500B, LinkError, SettingError, scpi, visa_link
from micbench_instruments.keysight import switch_off
from tests.instruments.wires import Wire, quick, relay, visa, vxi11_to


def sound(generator):
    generator.set_internal_am(27_200, 1.0, 1000)
    generator.output_on()


def test_internal_am_reaches_the_connector_only_once_switched_on(generator, drives):
    generator.set_internal_am(27_200, 1.5, 950, depth=0.8)
    assert len(drives) == 1
    generator.output_on()
    drive = drives[-1]
    assert (drive.carrier_hz, drive.modulation, drive.probe_hz, drive.depth) == (27_200, "internal", 950, 0.8)
    assert drive.peak_v == pytest.approx(1.5)
    generator.output_off()
    assert drives[-1].peak_v == 0


def test_external_am_takes_a_depth_above_one_for_a_weak_source(generator, drives):
    generator.set_external_am(25_000, 1, depth=1.2, suppressed_carrier=True)
    generator.output_on()
    assert (drives[-1].modulation, drives[-1].depth, drives[-1].suppressed_carrier) == ("external", 1.2, True)


@pytest.mark.parametrize("load_ohm", [8.2, 50, 600, 10_000, 47_000, math.inf])
def test_the_drive_is_the_real_voltage_across_the_load(emulator, drives, load_ohm):
    with Keysight33500B(visa(emulator), max_vpp=1, load_ohm=load_ohm) as generator:
        sound(generator)
        assert 2 * drives[-1].peak_v / (1 + 50 / load_ohm) == pytest.approx(1)


def test_a_step_is_one_message_and_the_output_stays_on(emulator, serve, drives):
    messages = []
    tap = serve(relay(emulator, lambda message, forward: messages.append(message) or forward(message)))
    with Keysight33500B(visa(tap), max_vpp=2) as generator:
        sound(generator)
        messages.clear()
        for number in range(100):
            generator.step(20_000 + 100 * number, 900 + number, 0.5)
        assert len(messages) == 100
        assert [drive.carrier_hz for drive in drives[2:]] == list(range(20_000, 30_000, 100))


def test_nagles_delay_is_off(generator):
    assert generator._link._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_opening_takes_over_from_whatever_was_left_running(emulator, started, drives):
    other = started(Wire(emulator))
    other.ask("OUTP:LOAD INF;POL INV;:VOLT 9;:VOLT:OFFS 2;UNIT VRMS;LIM:STAT 1;:SWE:STAT 1;:OUTP 1;*OPC?")
    other.send("NONSENSE")
    other.ask("*OPC?")
    with Keysight33500B(visa(emulator), max_vpp=2) as generator:
        assert not emulator.output_on
        sound(generator)
        assert (drives[-1].peak_v, drives[-1].carrier_hz) == (1, 27_200)


def test_the_generator_itself_holds_max_vpp(generator, emulator, started, drives):
    sound(generator)
    assert started(Wire(emulator)).ask("VOLT 8;:SYST:ERR?").startswith("-222")
    assert drives[-1].peak_v == pytest.approx(2.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((27_200, 2.01, 1000), "above max_vpp"),
        ((27_200, 0, 1000), "drive_vpp"),
        ((27_200, math.nan, 1000), "drive_vpp"),
        ((-1, 1, 1000), "carrier_hz"),
        ((27_200, 1, math.inf), "probe_hz"),
        ((27_200, 1, 1000, 1.1), "depth"),
    ],
)
def test_bad_values_are_refused_before_they_are_sent(generator, clock, arguments, cause):
    before_s = clock.monotonic()
    with pytest.raises(SettingError, match=cause):
        generator.set_internal_am(*arguments)
    assert clock.monotonic() == before_s


def test_a_drive_beyond_the_generator_is_an_error_and_not_a_quieter_take(emulator):
    with Keysight33500B(visa(emulator), max_vpp=30) as generator:
        with pytest.raises(InstrumentError, match=r"-222.*VOLT 12"):
            generator.set_internal_am(27_200, 12, 1000)
        with pytest.raises(InstrumentError, match="VOLT"):
            generator.output_on()


def test_no_change_of_mode_lets_the_bare_carrier_out(generator, drives):
    for _ in range(2):
        sound(generator)
        generator.load_waveform(np.ones(8), 250e3, 1)
        generator.output_on()
    assert {drive.modulation for drive in drives if drive.peak_v} == {"internal"}


def test_a_waveform_plays_sample_for_sample_once_per_trigger(generator, drives, clock):
    codes = np.array([0, 0x0A0A, 0x0A, 0x0D0A, 0x3B22, -5, 0x232C, 0x0A31, 32767])  # LF, CR, ; " and ,#
    generator.load_waveform(codes / 32767 / 2, 250e3, 1.6)
    generator.output_on()
    assert len(drives) == 1
    for _ in range(2):
        generator.trigger()
        clock.sleep(0.1)
    _, first, second = drives
    assert np.array_equal(np.rint(first.waveform * 32767), codes)
    assert first.peak_v == pytest.approx(0.8)
    assert (second.waveform_rate_hz, second.waveform_passes, second.waveform_cutoff_hz) == (250e3, 1, 67_500)


def test_a_second_waveform_replaces_the_first_and_starts_from_rest(generator, drives):
    generator.load_waveform(np.linspace(0, 1, 100), 48_000, 1)
    generator.load_waveform([-1, 1], 48_000, 1)
    generator.output_on()
    generator.trigger()
    assert list(drives[-1].waveform) == [0, -1, 1, 0, 0, 0, 0, 0]


def test_two_megabytes_are_uploaded_and_more_than_fits_is_refused(generator, drives):
    generator.load_waveform(np.sin(np.arange(1_000_000)), 250e3, 1)
    generator.output_on()
    generator.trigger()
    assert len(drives[-1].waveform) == 1_000_000
    with pytest.raises(InstrumentError, match="-211"):
        generator.trigger()
    with pytest.raises(SettingError, match="1,100,001 points"):
        generator.load_waveform(np.ones(1_100_000), 250e3, 1)


@pytest.mark.parametrize("samples", [[0, 40_000], [0, math.nan], np.zeros(9), [], np.ones((9, 2))])
def test_samples_that_would_wrap_or_vanish_are_refused(generator, samples):
    with pytest.raises(SettingError, match=r"-1\.\.1"):
        generator.load_waveform(samples, 48_000, 1)


def test_a_trigger_with_the_output_off_is_an_error(generator):
    generator.load_waveform(np.ones(8), 48_000, 1)
    with pytest.raises(InstrumentError, match="OUTP1 is 0"):
        generator.trigger()


def test_a_model_says_what_it_lacks(started, clock):
    resource = visa(started(GeneratorEmulator(clock, print, model="33509B")))
    with (
        Keysight33500B(resource, max_vpp=1) as generator,
        pytest.raises(SettingError, match="33509B has no arb"),
    ):
        generator.load_waveform(np.ones(8), 48_000, 1)
    with pytest.raises(SettingError, match="no channel 2"):
        Keysight33500B(resource, max_vpp=1, channel=2)


def test_channel_two_leaves_channel_one_alone(generator, emulator, drives):
    sound(generator)
    with Keysight33500B(visa(emulator), max_vpp=1, channel=2) as second:
        second.set_internal_am(30_000, 0.5, 900)
        second.output_on()
        assert second.is_output_on()
    assert [drive.carrier_hz for drive in drives] == [0, 27_200]


@pytest.mark.parametrize(
    ("fault", "kind", "cause"),
    [
        ("dropped_link", LinkError, "closed the connection"),
        ("late_reply", LinkError, "timed out"),
        ("clamped_value", InstrumentError, "-222"),
    ],
)
def test_a_fault_switches_the_output_off_and_the_next_take_is_right(emulator, drives, fault, kind, cause):
    with Keysight33500B(visa(emulator), max_vpp=2, timeout_s=1) as generator:
        sound(generator)
        emulator.faults.inject(fault, 1)
        with pytest.raises(kind, match=cause):
            generator.step(30_000, 900)
        assert not emulator.output_on
        sound(generator)
        generator.step(31_000, 1100)
        assert (drives[-1].carrier_hz, drives[-1].probe_hz) == (31_000, 1100)


def test_an_overload_is_named(generator, emulator):
    emulator.faults.inject("overload", 1)
    with pytest.raises(InstrumentError, match="overload"):
        sound(generator)
    sound(generator)
    assert emulator.output_on


def test_an_unreachable_generator_is_never_called_off(generator, emulator):
    sound(generator)
    emulator.faults.inject("unreachable")
    with pytest.raises(LinkError, match="by hand"):
        generator.step(30_000, 900)
    for attempt in (generator.output_off, generator.close, lambda: switch_off(visa(emulator))):
        with pytest.raises(LinkError):
            attempt()
    emulator.faults.inject("unreachable", 0)
    generator.output_off()
    assert not emulator.output_on


def test_off_survives_a_dropped_link(generator, emulator):
    sound(generator)
    emulator.faults.inject("dropped_link", 1)
    generator.output_off()
    assert not emulator.output_on


def test_an_output_that_stays_on_is_an_error(serve):
    stuck = serve(lambda connection: connection.recv(99) and connection.sendall(b"1\n"))
    with pytest.raises(InstrumentError, match="did not go off"):
        switch_off(visa(stuck))


def test_a_step_notices_that_someone_switched_the_output_off(generator, emulator):
    sound(generator)
    switch_off(visa(emulator))
    assert not generator.is_output_on()
    with pytest.raises(InstrumentError, match="went off"):
        generator.step(30_000, 900)


def test_the_output_stays_off_if_someone_reset_the_generator(generator, emulator, started, drives):
    generator.set_internal_am(27_200, 1, 1000)
    started(Wire(emulator)).ask("*RST;VOLT 10;*OPC?")
    with pytest.raises(InstrumentError, match="nobody else"):
        generator.output_on()
    assert len(drives) == 1
    sound(generator)
    assert drives[-1].peak_v == 1


def test_ctrl_c_between_a_message_and_its_reply_leaves_the_output_off(generator, emulator, monkeypatch):
    write = pyvisa.resources.MessageBasedResource.write

    def interrupted(session, message):
        write(session, message)
        if "OUTP1 1" in message:
            raise KeyboardInterrupt

    monkeypatch.setattr(pyvisa.resources.MessageBasedResource, "write", interrupted)
    for _ in range(10):
        with pytest.raises(KeyboardInterrupt):
            sound(generator)
        generator.output_off()
        assert not generator.is_output_on()
        assert not emulator.output_on


def test_leaving_the_block_switches_off_in_real_time_too(started):
    emulator = started(GeneratorEmulator(RealClock(), lambda drive: None))
    with contextlib.suppress(ZeroDivisionError), Keysight33500B(visa(emulator), max_vpp=1) as generator:
        sound(generator)
        assert emulator.output_on
        raise ZeroDivisionError
    assert not emulator.output_on


def test_virtual_time_is_the_same_on_every_run(started):
    def times(seed):
        clock, seen = VirtualClock(), []
        emulator = started(GeneratorEmulator(clock, lambda drive: seen.append(clock.monotonic()), seed=seed))
        with Keysight33500B(visa(emulator), max_vpp=2) as generator:
            sound(generator)
            for carrier_hz in range(20_000, 22_000, 100):
                before_s = clock.monotonic()
                generator.step(carrier_hz, 1000)
                assert before_s < seen[-1] < clock.monotonic()
                assert 0.00199 < clock.monotonic() - before_s < 0.00601
        return seen

    assert times(1) == times(1) != times(2)


def test_vxi11_carries_settings_uploads_and_recovery(emulator, serve, drives):
    resource = f"TCPIP0::{HOST},{serve(vxi11_to(emulator)).port}::inst0::INSTR"
    samples = np.sin(np.arange(20_000) * np.pi / 8)
    with Keysight33500B(resource, max_vpp=2) as generator:
        sound(generator)
        emulator.faults.inject("dropped_link", 1)
        with pytest.raises(LinkError):
            generator.step(30_000, 900)
        assert not emulator.output_on
        generator.load_waveform(samples, 250e3, 1)
        generator.output_on()
        generator.trigger()
        assert drives[-1].waveform == pytest.approx(samples, abs=2e-5)
        switch_off(resource)
        assert not emulator.output_on


def test_a_refused_port_is_a_link_error():
    with socket.socket() as unused:
        unused.bind((HOST, 0))
        with pytest.raises(LinkError, match="LAN cable"):
            Keysight33500B(f"TCPIP0::{HOST}::{unused.getsockname()[1]}::SOCKET", max_vpp=1)


@pytest.mark.parametrize("resource", ["", "generator", "TCPIP0::SOCKET::::::"])
def test_a_malformed_resource_shows_the_right_form(resource):
    with pytest.raises(SettingError, match="5025::SOCKET"):
        Keysight33500B(resource, max_vpp=1)


@pytest.mark.parametrize(
    ("greeting", "cause"),
    [
        (b"Welcome to Agilent's 33500-Series Waveform Generator\r\n33500> ", "telnet port. Use port 5025"),
        (b"RIGOL TECHNOLOGIES,DS1054Z,DS1ZA0,00.04\n", "DS1054Z.*not a 33500B"),
    ],
)
def test_the_wrong_port_or_instrument_is_named(serve, greeting, cause):
    def greet(connection):
        connection.sendall(greeting)
        while connection.recv(99):
            pass

    with pytest.raises(SettingError, match=cause):
        Keysight33500B(visa(serve(greet)), max_vpp=1)


def test_the_makers_new_name_and_an_arb_upgrade_are_recognised(emulator, serve):
    def rebrand(message, forward):
        reply = forward(message).replace("Agilent Technologies,33522B", "Keysight Technologies,33510B")
        return reply.replace('"0"', '"0,ARB"')

    with Keysight33500B(visa(serve(relay(emulator, rebrand))), max_vpp=1) as generator:
        assert (generator.model, generator.has_arb) == ("33510B", True)


def test_a_silent_or_stalled_generator_ends_within_a_deadline(serve, stack, monkeypatch):
    released = threading.Event()
    stack.callback(released.set)
    resource = visa(serve(lambda connection: released.wait()))
    with pytest.raises(LinkError, match=resource):
        switch_off(resource, timeout_s=0.1)
    monkeypatch.setattr(visa_link, "UPLOAD_BYTES_PER_S", 1e9)
    with contextlib.closing(visa_link.VisaLink(resource, "@py", 0.1)) as link:
        link.connect()
        with pytest.raises(LinkError, match="timed out"):
            link.upload("DATA:ARB:DAC A,", bytes(32_000_000), then="*OPC?")


@pytest.mark.parametrize(
    ("release", "kind"), [("0.7.2", SettingError), ("0.8.1", SettingError), ("0.9.0", LinkError)]
)
def test_usb_trouble_points_to_lan(monkeypatch, release, kind):
    monkeypatch.setattr(visa_link, "version", lambda package: release)
    link = visa_link.VisaLink("USB0::0x0957::0x2C07::MY5::INSTR", "@py", 1)
    link._session = Mock(**{"write_raw.side_effect": pyvisa.VisaIOError(pyvisa.constants.VI_ERROR_TMO)})
    with pytest.raises(kind, match="by LAN"):
        link.upload("DATA:ARB:DAC A,", bytes(1000), then="*OPC?")
    assert link._session.write_raw.called == (kind is LinkError)


def test_the_manuals_example_runs(emulator, drives):
    manual = (Path(__file__).parents[2] / "docs/instruments.md").read_text("utf-8")
    example, replaced = re.subn(r"TCPIP0::\S+::SOCKET", visa(emulator), manual.split("```")[1])
    assert replaced == 1
    exec(example.removeprefix("python"))
    assert [drive.carrier_hz for drive in drives] == [0, 27_200, 0]


@quick
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False).map("{:+.15E}".format), max_size=4),
    st.integers(-999, 999),
    st.text('abc ;,"+0', max_size=30),
)
def test_a_reply_splits_whatever_its_error_says(answers, code, text):
    assert scpi.split_reply(";".join([*answers, f'{code:+d},"{text}"'])) == (answers, code, text)


@quick
@given(st.text())
def test_noise_in_place_of_a_reply_is_an_instrument_error(noise):
    with pytest.raises(InstrumentError):
        scpi.split_reply(f"{noise}!")
