"""The emulated phone, as adb-shell's own client and a sloppy one find it."""

import io
import socket
import sys

import pytest
from adb_shell import constants as adb
from adb_shell.adb_message import AdbMessage

from micbench.sim.emulators.adbd import HEADER
from micbench_devices.adb.key import load_key

HELLO = AdbMessage(adb.CNXN, adb.VERSION, adb.MAX_ADB_DATA, b"host::\0")


def test_adb_shell_signs_in_runs_commands_and_copies_files(emulator, key_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "adb_shell.transport.usb_transport", None)  # It would open the real bus.
    from adb_shell.adb_device import AdbDeviceTcp

    dialogs = []
    device = AdbDeviceTcp("127.0.0.1", emulator.port, default_transport_timeout_s=30)
    for _ in range(2):
        device.connect([load_key(key_path)], auth_callback=dialogs.append)
    assert len(dialogs) == 1
    assert device.shell("echo hello") == "hello\n"
    content, copy = bytes(range(256)) * 300, io.BytesIO()
    device.push(io.BytesIO(content), "/sdcard/file")
    device.pull("/sdcard/file", copy)
    assert copy.getvalue() == content
    assert (device.stat("/sdcard/file")[1], device.stat("/sdcard/missing")) == (len(content), (0, 0, 0))
    assert "NOT_APK" in device.shell("pm install -r /sdcard/file")
    device.close()


def commands_in_answer(emulator, data):
    with socket.create_connection(("127.0.0.1", emulator.port), 30) as link, link.makefile("rb") as reader:
        link.sendall(data)
        link.shutdown(socket.SHUT_WR)
        commands = []
        while header := reader.read(HEADER.size):
            command, _, _, size, *_ = HEADER.unpack(header)
            reader.read(size)
            commands.append(command)
        return commands


def on_the_wire(*messages):
    return b"".join(message.pack() + message.data for message in messages)


@pytest.mark.parametrize("damaged_byte", [15, 16, 20], ids=["length", "checksum", "magic"])
def test_a_damaged_header_ends_the_connection(emulator, damaged_byte):
    data = bytearray(on_the_wire(HELLO))
    assert commands_in_answer(emulator, data) == [b"AUTH"]
    data[damaged_byte] ^= 1
    assert commands_in_answer(emulator, data) == []


def test_a_wrong_signature_gets_a_new_challenge_and_no_shell(phone, emulator, key_path):
    phone.connect()
    stale = AdbMessage(adb.AUTH, adb.AUTH_SIGNATURE, 0, load_key(key_path).Sign(bytes(20)))
    shell = AdbMessage(adb.OPEN, 1, 0, b"shell:getprop\0")
    assert commands_in_answer(emulator, on_the_wire(HELLO, stale, shell)) == [b"AUTH", b"AUTH"]
