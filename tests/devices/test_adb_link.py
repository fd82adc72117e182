"""The direct link. Most of these are ways in which adb-shell's own device class goes wrong."""

import contextlib
import os
import random
import socket
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from micbench.sim.emulators.android import AndroidEmulator
from micbench.sim.emulators.server import LoopbackServer
from micbench_devices import AndroidPhone, Timeouts
from micbench_devices.adb.direct import DirectLink
from micbench_devices.adb.key import load_key
from micbench_devices.adb.link import ServiceRefusedError
from micbench_devices.adb.tcp import TcpWire
from micbench_devices.deadline import Deadline
from tests.devices.handsets import assert_counts, counting_handset, fails, take

TWO_MIB = random.Random(0).randbytes(2 * 2**20)


@pytest.fixture
def wire(emulator):
    return TcpWire(f"127.0.0.1:{emulator.port}", 30)


@pytest.fixture
def link(wire, key_path):
    with contextlib.closing(DirectLink(wire, key_path, Timeouts())) as link:
        yield link


@pytest.fixture
def deadline():
    return Deadline(30)


def test_a_large_file_crosses_a_small_send_buffer_intact(link, wire, deadline):
    wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**15)
    link.push(TWO_MIB, "/sdcard/large", deadline)
    assert link.pull("/sdcard/large", deadline) == TWO_MIB


def test_small_packets_are_not_held_back(link, wire):
    assert wire.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_refused_stream_is_not_waited_out_and_leaves_the_link_sound(link, deadline):
    with pytest.raises(ServiceRefusedError):
        link.open("localabstract:nobody", deadline)
    assert link.shell("echo still here", deadline) == "still here"


def test_commands_from_many_threads_get_past_an_idle_stream(link, deadline):
    link.open("sync:", deadline)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: link.shell(f"echo {n}", deadline), range(200)))
    assert answers == [str(n) for n in range(200)]


def test_a_quiet_command_has_its_own_deadline_and_not_the_sockets(link, wire, emulator, deadline):
    wire.socket.settimeout(0.02)
    link.shell("echo", deadline)
    emulator.shell.run = lambda command: time.sleep(0.1) or "Success"
    assert link.shell("pm install -r slow.apk", deadline) == "Success"
    with pytest.raises(TimeoutError):
        link.shell("pm install -r slow.apk", Deadline(0))


def test_a_closed_peer_wakes_the_reader(link, emulator, deadline):
    stream = link.open("sync:", deadline)
    emulator.break_off("unplugged")
    with pytest.raises(ConnectionError):
        stream.read(1, deadline)


def test_closing_a_stream_ends_it_on_the_phone(phone, emulator, deadline):
    phone.connect()
    phone.start()
    phone._session.close()
    phone._link.shell("echo", deadline)
    assert not emulator.recording


def test_a_missing_file_is_an_error_and_not_an_empty_file(link, deadline):
    with fails("copy failed", "No such file"):
        link.pull("/sdcard/missing", deadline)


def test_a_large_push_to_a_forbidden_path_keeps_the_reason(link, deadline):
    with fails("copy failed", "Permission denied"):
        link.push(TWO_MIB, "/system/large", deadline)


def test_a_phone_with_the_smallest_packets_records(clock, key_path):
    with contextlib.closing(AndroidEmulator(clock, counting_handset(clock), max_payload=4096)) as emulator:
        phone = AndroidPhone(f"127.0.0.1:{emulator.port}", key_path=key_path)
        with phone:
            assert_counts(take(phone, clock), 1)


@pytest.mark.parametrize("greeting", [b"", b"SSH-2.0-OpenSSH_9.2p1 Debian-2\r\n"])
def test_something_that_is_no_phone_is_offline(greeting, key_path):
    def serve(connection):
        connection.sendall(greeting)
        while connection.recv(1024):
            pass

    with contextlib.closing(LoopbackServer(serve)) as server, fails("offline", "Check the address"):
        AndroidPhone(f"127.0.0.1:{server.port}", key_path=key_path, timeouts=Timeouts(reply_s=0.1)).connect()


def test_a_port_that_refuses_gives_the_tcpip_cure(key_path):
    with socket.socket() as held, fails("offline", "adb tcpip"):
        held.bind(("127.0.0.1", 0))
        AndroidPhone(f"127.0.0.1:{held.getsockname()[1]}", key_path=key_path).connect()


@pytest.mark.parametrize("address", ["ZY223KX7", "127.0.0.1", "127.0.0.1:99999", ":5555", "a..b:5555", ""])
def test_a_malformed_address_is_named(address, key_path):
    with fails("bad address", "usb:SERIAL"):
        AndroidPhone(address, key_path=key_path).connect()


def test_a_trusted_key_signs_in_without_a_new_dialog(phone, emulator, monkeypatch):
    phone.connect()
    phone.close()
    monkeypatch.delattr("micbench.sim.emulators.adbd.parse_public_key")
    assert phone.connect().model == "Moto Z4"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_a_new_key_is_private(tmp_path):
    load_key(tmp_path / "new" / "adbkey")
    assert stat.S_IMODE((tmp_path / "new" / "adbkey").stat().st_mode) == 0o600


def test_a_key_without_its_public_half_is_kept(tmp_path, key_path):
    public_key = load_key(key_path).GetPublicKey()
    (tmp_path / "adbkey").write_bytes(key_path.read_bytes())
    assert load_key(tmp_path / "adbkey").GetPublicKey() == public_key
    assert (tmp_path / "adbkey").read_bytes() == key_path.read_bytes()


def test_a_file_that_is_no_key_is_refused_and_kept(tmp_path):
    (tmp_path / "notes").write_text("not a key")
    with fails("bad ADB key", "notes"):
        load_key(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "not a key"
