"""USB phones. The checks through real libusb are in usb_checks.py."""

import shutil

import usb1

from micbench_devices import AndroidPhone, list_usb_phones
from tests.devices.handsets import fails
from tests.devices.peers import has_typelib, run_checks
from tests.needs import need


def test_through_real_libusb_on_a_mock_bus(tmp_path):
    need(shutil.which("umockdev-wrapper") and has_typelib("UMockdev-1.0"), "umockdev")
    run_checks(["umockdev-wrapper"], "usb_checks.py", tmp_path)


def test_missing_libusb_gets_its_cure(key_path, monkeypatch):
    def missing():
        raise OSError("cannot find a suitable libusb-1.0")

    monkeypatch.setattr(usb1, "USBContext", missing)
    for call in (list_usb_phones, AndroidPhone("usb:ZY22", key_path=key_path).connect):
        with fails("no libusb", "libusb-1.0-0"):
            call()
