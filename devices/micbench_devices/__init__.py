"""Recorders: Android phones, this computer's microphones, and browsers (in `micbench_devices.browser`)."""

from micbench_devices.adb.key import default_key_path
from micbench_devices.adb.usb import list_usb_phones
from micbench_devices.android.phone import SOURCES, AndroidPhone
from micbench_devices.concerns import concerns
from micbench_devices.deadline import Timeouts
from micbench_devices.local import LocalMicrophone
from micbench_devices.recorder import PhoneError, PhoneInfo, Recorder, Recording

__all__ = [
    "SOURCES",
    "AndroidPhone",
    "LocalMicrophone",
    "PhoneError",
    "PhoneInfo",
    "Recorder",
    "Recording",
    "Timeouts",
    "concerns",
    "default_key_path",
    "list_usb_phones",
]
