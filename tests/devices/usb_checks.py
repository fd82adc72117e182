"""USB phones through real libusb. They run only under umockdev, as test_usb.py does it."""

import contextlib
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import usb1

from micbench.sim.clock import VirtualClock
from micbench.sim.emulators.android import AndroidEmulator
from micbench_devices import AndroidPhone, Timeouts, list_usb_phones
from micbench_devices.adb.direct import DirectLink
from micbench_devices.adb.usb import POLL_S, UsbWire
from micbench_devices.deadline import Deadline
from tests.devices.handsets import assert_counts, counting_handset, fails, take
from tests.devices.peers import SYSTEM_PYTHON

SERIALS = ["ZY21", "ZY22", "ZY23", "ZY24"]


@pytest.fixture(scope="module")
def clock():
    return VirtualClock()


@pytest.fixture(scope="module", autouse=True)
def emulators(clock):
    assert "umockdev" in os.environ.get("LD_PRELOAD", ""), "libusb would see this computer's own bus"
    with contextlib.ExitStack() as stack:
        emulators = {serial: AndroidEmulator(clock, counting_handset(clock, serial)) for serial in SERIALS}
        for emulator in emulators.values():
            stack.callback(emulator.close)
        phones = [f"{serial}:{emulator.port}" for serial, emulator in emulators.items()]
        command = [SYSTEM_PYTHON, Path(__file__).with_name("usb_bus.py"), *phones]
        bus = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        os.environ["UMOCKDEV_DIR"] = bus.stdout.readline().decode().strip()
        assert os.environ["UMOCKDEV_DIR"], "the mock bus did not start"
        yield emulators


@pytest.fixture
def phone(key_path):
    with AndroidPhone("usb:ZY22", key_path=key_path) as phone:
        yield phone


@pytest.fixture
def held(monkeypatch):
    """Windows's rule: a device has one handle at a time. Add an address to hold that phone from outside."""
    held, open_device = set(), usb1.USBDevice.open

    def open_once(device):
        if (address := device.getDeviceAddress()) in held:
            raise usb1.USBErrorAccess
        held.add(address)
        handle = open_device(device)
        close = handle.close

        def close_once():
            handle.close = close
            close()
            held.discard(address)

        handle.close = close_once
        return handle

    monkeypatch.setattr(usb1.USBDevice, "open", open_once)
    return held


def test_phones_that_connect_together_do_not_lock_each_other_out_on_windows(held, key_path, clock):
    with contextlib.ExitStack() as stack:
        phones = [stack.enter_context(AndroidPhone(f"usb:{serial}", key_path=key_path)) for serial in SERIALS]
        pool = stack.enter_context(ThreadPoolExecutor(len(phones)))
        assert [info.model for info in pool.map(AndroidPhone.connect, phones)] == SERIALS
        assert list_usb_phones() == SERIALS
        with fails("offline", "attached: ZY21, ZY22, ZY23, ZY24.*Auto Blocker"):
            AndroidPhone("usb:OTHER", key_path=key_path).connect()
        list(pool.map(AndroidPhone.close, phones))
    assert not held


def test_a_phone_records_beside_one_that_cannot_be_opened(held, phone, clock):
    held.add(2)
    assert_counts(take(phone, clock), 1)


def test_a_phone_that_may_not_be_opened_gets_the_udev_cure(held, phone):
    held.add(3)
    with fails("no USB access", "udev.*WinUSB.*adb server"):
        phone.connect()


def test_a_pulled_cable_is_an_error_and_the_phone_comes_back(phone, emulators, clock):
    emulators["ZY22"].faults.inject("unplugged", times=1)
    with fails("disconnected", "cable"):
        take(phone, clock)
    assert_counts(take(phone, clock), 1)


def test_an_idle_link_keeps_its_read_and_a_payload_may_fill_its_last_packet(emulators, key_path):
    with contextlib.closing(DirectLink(UsbWire("ZY22", 10), key_path, Timeouts())) as link:
        time.sleep(3 * POLL_S)
        content = bytes(3 * 512 - 8)  # A sync record's header has 8 bytes.
        link.push(content, "/sdcard/file", Deadline(10))
    assert emulators["ZY22"].shell.files["/sdcard/file"] == content


def test_a_phone_that_another_program_has_claimed_gets_both_cures(phone):
    with contextlib.closing(UsbWire("ZY22", 10)), fails("USB busy", "adb kill-server.*server ="):
        phone.connect()
