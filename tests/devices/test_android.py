import contextlib
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from micbench.sim.clock import RealClock
from micbench.sim.emulators.android import AndroidEmulator
from micbench.sim.emulators.android_shell import INSTALLED_APK
from micbench_devices import AndroidPhone, Timeouts, concerns
from micbench_devices.android import app
from micbench_devices.deadline import Deadline
from tests.devices.handsets import START_DELAY_S, assert_counts, counting_handset, fails, take

NOBODY_TAPS = Timeouts(person_s=0.05)


def test_takes_arrive_sample_for_sample_over_one_connection(phone, emulator, clock):
    info = phone.connect()
    socket_name = emulator.shell.app_socket
    assert (info.brand, info.model) == ("Motorola", "Moto Z4")
    assert "simulated" in info.serial.lower()
    for seconds in (0.5, 30, 0.25):
        recording = take(phone, clock, seconds)
        assert_counts(recording, seconds)
        assert (recording.rate_hz, recording.settings["source"]) == (48_000, "voice_recognition")
    assert emulator.shell.app_socket == socket_name


def test_a_phone_is_live_once_its_microphone_delivers(phone, clock):
    phone.connect()
    phone.start()
    assert not phone.is_live()
    clock.sleep(START_DELAY_S + 0.25)
    assert phone.is_live()
    clock.sleep(0.25)
    assert_counts(phone.stop(), 0.5)


def test_closing_ends_the_take_and_the_app(phone, emulator):
    phone.connect()
    phone.start()
    assert emulator.recording
    phone.close()
    assert not emulator.recording
    assert emulator.shell.app_socket is None


def test_an_abandoned_take_leaves_nothing_in_the_next(phone, clock):
    phone.connect()
    phone.start()
    clock.sleep(3)
    assert_counts(take(phone, clock), 1)


def test_calls_out_of_order_say_so(phone):
    with fails("not connected"):
        phone.start()
    phone.connect()
    with fails("not recording"):
        phone.stop()


def test_the_app_is_installed_only_when_it_differs(phone, emulator):
    for _ in range(2):
        phone.connect()
        phone.close()
    assert emulator.shell.installs == 1
    emulator.shell.files[INSTALLED_APK] = b"a build signed with another key"
    phone.connect()
    assert emulator.shell.files == {INSTALLED_APK: app.APK.read_bytes()}


@pytest.mark.parametrize(
    ("fault", "status", "cure"),
    [
        ("unplugged", "disconnected", "cable"),
        ("rebooted", "disconnected", "phone is on"),
        ("app_closed", "app closed", "on the screen"),
        ("microphone_taken", "microphone taken", "another app"),
        ("headset", "headset", "Unplug it"),
        ("lost_block", "lost samples", r"0\.50 s into the take"),
        ("offline", "offline", "replug"),
        ("unauthorised", "unauthorised", "Allow USB debugging"),
        ("wireless_debugging", "needs TLS", "adb pair.*adb tcpip"),
        ("install_blocked", "install refused", "Install via USB.*by hand"),
        ("install_prompt", "install waiting", "Look at the phone: Play Protect"),
        ("pin_locked", "screen locked", "Stay awake.*Show on Lock screen"),
        ("grant_blocked", "no permission", r"USB debugging \(Security settings\)"),
    ],
)
def test_a_fault_gives_its_cure_and_the_next_take_is_whole(phone, emulator, clock, fault, status, cure):
    if fault in ("unauthorised", "grant_blocked", "pin_locked"):
        phone.timeouts = NOBODY_TAPS
    if fault == "install_prompt":
        phone.timeouts = Timeouts(setup_s=1)
    emulator.faults.inject(fault, times=1)
    with fails(status, cure):
        take(phone, clock)
    phone.timeouts = Timeouts()
    assert_counts(take(phone, clock), 1)


def test_a_phone_that_locks_itself_after_each_command_is_woken(phone, emulator, clock):
    emulator.faults.inject("screen_locked")
    phone.timeouts = NOBODY_TAPS
    for _ in range(2):
        assert_counts(take(phone, clock), 1)
        phone.close()


def test_the_microphone_stays_open_between_takes_and_the_phone_shows_it(phone, emulator, clock):
    phone.connect()
    assert not emulator.microphone_is_open
    take(phone, clock)
    clock.sleep(5)
    assert emulator.microphone_is_open and not emulator.recording
    assert phone.live_s() == 6
    phone.close()
    assert not emulator.microphone_is_open


def test_effects_that_a_phone_left_on_are_a_concern_only_when_measuring(phone, emulator, clock):
    assert concerns(take(phone, clock).settings) == []
    emulator.effects["noise_suppressor"] = "on"
    phone.close()
    (concern,) = concerns(take(phone, clock).settings)
    assert "noise suppression" in concern and "another audio source" in concern
    phone.source = "mic"
    assert concerns(take(phone, clock).settings) == []


def test_a_phone_that_goes_offline_stays_out_until_it_is_back(phone, emulator, clock):
    phone.connect()
    emulator.faults.inject("offline")
    for status in ("disconnected", "offline"):
        with fails(status):
            take(phone, clock)
    emulator.faults.inject("offline", times=0)
    assert_counts(take(phone, clock), 1)


@pytest.mark.parametrize("fault", ["rebooted", "app_closed"])
def test_trouble_between_takes_costs_no_take(phone, emulator, clock, fault):
    phone.connect()
    emulator.break_off(fault)
    assert_counts(take(phone, clock), 1)


def test_a_muted_phone_is_never_live_and_hands_over_its_zeros(phone, emulator, clock):
    emulator.faults.inject("muted")
    phone.connect()
    phone.start()
    clock.sleep(START_DELAY_S + 1)
    assert not phone.is_live()
    samples = phone.stop().samples
    assert len(samples) == 48_000
    assert not samples.any()


def test_where_granting_is_blocked_a_tap_on_the_screen_will_do(phone, emulator, clock):
    emulator.faults.inject("grant_blocked")
    status = emulator.status

    def owner_taps_when_asked():
        answer = status()
        emulator.shell.may_record = True
        return answer

    emulator.status = owner_taps_when_asked
    assert_counts(take(phone, clock), 1)


def test_a_source_is_never_swapped_for_another(emulator, key_path, clock):
    emulator.sources.remove("unprocessed")
    phone = AndroidPhone(f"127.0.0.1:{emulator.port}", key_path=key_path, source="unprocessed")
    with phone, fails("unsupported source", "voice_recognition"):
        take(phone, clock)
    with fails("unsupported source", "camcorder"):
        AndroidPhone("usb:1", source="mic; reboot")


def test_the_api_level_decides_and_not_the_marketed_version(phone, emulator):
    emulator.shell.properties |= {"ro.build.version.release": "11", "ro.build.version.sdk": "25"}
    with fails("Android too old", "API 25"):
        phone.connect()


def test_an_error_from_am_is_noticed_without_an_exit_status(phone, monkeypatch):
    monkeypatch.setattr(app, "install_if_different", lambda *_: None)
    with fails("app not started", "does not exist"):
        phone.connect()


def test_a_phone_that_hangs_mid_take_runs_into_the_deadline(phone, emulator):
    phone.connect()
    phone.start()
    phone._session._reply_s = 0.05
    with emulator._app_channel.connection.lock, fails("no answer"):
        phone.stop()


def test_32_phones_share_one_new_key_and_leave_no_thread_behind(clock, tmp_path):
    threads_before = set(threading.enumerate())
    with contextlib.ExitStack() as stack:
        emulators = [AndroidEmulator(clock, counting_handset(clock, f"phone {n}")) for n in range(32)]
        phones = [AndroidPhone(f"127.0.0.1:{each.port}", key_path=tmp_path / "key") for each in emulators]
        for each in emulators + phones:
            stack.callback(each.close)
        pool = stack.enter_context(ThreadPoolExecutor(32))
        assert len({info.serial for info in pool.map(AndroidPhone.connect, phones)}) == 32
        list(pool.map(AndroidPhone.start, phones))
        clock.sleep(START_DELAY_S + 0.5)
        for recording in pool.map(AndroidPhone.stop, phones):
            assert_counts(recording, 0.5)
    assert len(set.union(*(each.trusted_keys for each in emulators))) == 1
    assert any(set(threading.enumerate()) <= threads_before for _ in Deadline(10).attempts())


def test_on_the_real_clock_audio_flows_during_the_take(key_path, monkeypatch):
    monkeypatch.setattr("micbench.sim.emulators.android_app.STREAM_PERIOD_S", 0.01)
    clock = RealClock()
    emulator = AndroidEmulator(clock, counting_handset(clock))
    with contextlib.closing(emulator), AndroidPhone(f"127.0.0.1:{emulator.port}", key_path=key_path) as phone:
        phone.connect()
        phone.start()
        time.sleep(START_DELAY_S)
        assert any(emulator._app._take.frames for _ in Deadline(10).attempts())
        assert_counts(phone.stop())


def test_importing_the_package_loads_neither_libusb_nor_a_web_server():
    code = "import sys, micbench_devices; print({'usb1', 'aiohttp', 'segno'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
