"""The Android app: all of its code on a desktop JVM against the real client, and the APK that ships."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from micbench_devices import concerns
from micbench_devices.adb.tcp import SocketStream
from micbench_devices.android.app import APK
from micbench_devices.deadline import Deadline
from micbench_devices.protocol import Session
from tests.devices.handsets import assert_counts_on, fails
from tests.devices.peers import APP_SOURCE, PEERS
from tests.needs import need

LAUNCH = ("create", "resume", "connect 2000")
OFF, ON, RECORDING = "screen: Not recording", "screen: Mic is on", "screen: RECORDING"
EVERY_CONFIGURATION_CHANGE = 0x40007FFF  # Of those that Android 10 has.
OPENED, CLOSED = "microphone open", "microphone closed"


class RunningApp(contextlib.ExitStack):
    def __init__(self, command):
        super().__init__()
        self.events = []
        self.socket, far_end = socket.socketpair()
        reading, writing = os.pipe()
        with far_end, os.fdopen(reading):
            self.process = subprocess.Popen(
                [*command, f"read /dev/fd/{reading}"],
                stdin=far_end,
                stdout=far_end,
                stderr=subprocess.PIPE,
                pass_fds=[reading],
                text=True,
            )
        self._commands = self.enter_context(os.fdopen(writing, "w", buffering=1))
        self.enter_context(self.socket)
        self.enter_context(self.process)
        self.callback(self.process.kill)

    def session(self):
        return Session(SocketStream(self.socket), reply_s=30)

    def do(self, *commands):
        for command in commands:
            print(command, file=self._commands)
            self.wait_for("done")
            self.events.pop()

    def wait_for(self, event):
        for line in self.process.stderr:
            self.events.append(line.strip())
            if self.events[-1] == event:
                return
        pytest.fail(f"no {event!r} in {self.events}")

    def wait_until_seen(self, event):
        if event not in self.events:
            self.wait_for(event)

    def events_until_exit(self):
        self._commands.close()
        events = self.events + self.process.stderr.read().splitlines()
        assert self.process.wait(30) == 0, events
        return events


@pytest.fixture
def app(desktop_app):
    with RunningApp(desktop_app) as app:
        yield app


def record(session, source="voice_recognition"):
    session.start(source)
    assert any(session.is_live() for _ in Deadline(30).attempts())
    return session.stop()


def test_the_microphone_opens_once_for_many_takes_and_the_screen_always_shows_it(app):
    app.do(*LAUNCH)
    session = app.session()
    assert session.status()["state"] == "ready"
    assert any(session.live_s("voice_recognition") > 0 for _ in Deadline(30).attempts())
    for _ in range(3):
        recording = record(session)
        assert_counts_on(recording.samples)
    assert recording.rate_hz == 48_000 and float(recording.settings["start_up_s"]) > 0
    assert (recording.settings["input"], recording.settings["capsules"]) == ("built_in", "bottom")
    session.start("voice_recognition")
    session.close()  # Hanging up in a take must close the microphone too.
    takes = [*3 * [RECORDING, ON], RECORDING]
    assert app.events_until_exit() == [OFF, ON, OPENED, *takes, CLOSED, OFF, "hung up on 2000", "finished"]


def test_every_microphone_is_recorded_and_no_copy_or_empty_channel(app):
    app.do(*LAUNCH)
    session = app.session()
    phones = [
        (["microphones=1"], 1),
        (["microphones=2"], 2),
        (["microphones=3", "channel_counts=1,2,3,4,8"], 3),
        (["mono_only=yes", "rate_hz=44100"], 1),
    ]
    for index, (commands, microphones) in enumerate(phones):
        app.do(*commands)
        recording = record(session, ("mic", "camcorder")[index % 2])  # Another source opens it afresh.
        ahead = [set((channel - recording.samples) * 2**15 % 2**16) for channel in recording.channels]
        assert ahead == [{1000 * number} for number in range(microphones)]
    assert recording.rate_hz == 44_100


def test_the_unprocessed_source_keeps_what_is_below_16_bits(app):
    app.do(*LAUNCH, "faint=yes")
    session = app.session()
    with fails("unsupported source"):
        session.start("unprocessed")
    app.do("unprocessed=yes")
    assert_counts_on(record(session, "unprocessed").samples * 256)


def test_effects_are_switched_off_for_measuring_and_reported_if_they_stay_on(app):
    app.do(*LAUNCH)
    session = app.session()
    assert record(session).settings["noise_suppressor"] == "off"
    assert record(session, "mic").settings["noise_suppressor"] == "on"
    app.do("stubborn_effects=yes")
    assert len(concerns(record(session).settings)) == 1


def test_a_headset_never_stands_in_for_the_phones_microphone(app):
    app.do(*LAUNCH, "headset=yes")
    session = app.session()
    assert record(session).settings["input"] == "built_in"
    app.do("ignores_preference=yes")
    with fails("headset"):
        session.start("mic")


def test_a_take_covers_the_moment_of_the_request_though_the_reader_had_stalled(app):
    app.do(*LAUNCH)
    session = app.session()
    session.start("mic")
    began_s = time.monotonic()
    app.do("stalled=yes")
    time.sleep(0.3)
    with ThreadPoolExecutor() as pool:
        asked_s, stopping = time.monotonic(), pool.submit(session.stop)
        time.sleep(0.05)
        app.do("stalled=no")
        recording = stopping.result()
    assert len(recording.samples) / recording.rate_hz >= asked_s - began_s
    assert_counts_on(recording.samples)


def test_the_screen_is_redrawn_five_times_a_second(app):
    app.do(*LAUNCH)
    session = app.session()
    began_s = time.monotonic()
    session.start("mic")
    assert any(len(session.peek().samples) > 24_000 for _ in Deadline(30).attempts())
    app.do("count")
    redraws = int(next(event for event in app.events if "redraws" in event).split()[1])
    assert redraws <= 5 + 5.1 * (time.monotonic() - began_s)


@pytest.mark.parametrize(
    ("mishap", "status"),
    [
        ("pause", "app closed"),
        ("tap", "stopped on phone"),
        ("failing=yes", "microphone failed"),
        ("silenced=yes", "microphone taken"),
        ("headset=yes", "headset"),
    ],
)
def test_a_take_that_ends_early_says_why_and_the_screen_follows_the_microphone(app, mishap, status):
    app.do(*LAUNCH)
    session = app.session()
    session.start("mic")
    app.do(mishap)
    app.wait_until_seen(CLOSED)
    with fails(status):
        session.stop()
    session.close()
    assert app.events_until_exit()[:6] == [OFF, ON, OPENED, RECORDING, CLOSED, OFF]


def test_stop_between_takes_closes_the_microphone_and_survives_a_double_tap_and_a_restart(app):
    app.do("create", "resume", "tap", "tap", "pause", "destroy", "create", "resume", "connect 2000")
    with fails("stopped on phone"):
        app.session().start("mic")
    app.do("tap")
    app.socket.sendall(b"M\x03\0\0\0mic")
    app.wait_until_seen(OPENED)
    app.do("tap")
    app.wait_until_seen(CLOSED)


def test_a_busy_microphone_fails_at_the_start(app):
    app.do(*LAUNCH, "busy=yes")
    session = app.session()
    with fails("microphone taken"):
        session.start("mic")
    session.close()
    assert app.events_until_exit()[:3] == [OFF, ON, OFF]


def test_the_state_is_right_before_the_first_resume(app):
    app.do("create", "connect 2000")
    assert app.session().status()["state"] == "hidden"


def test_a_missing_permission_is_asked_for(app):
    app.do("permission=no", *LAUNCH)
    session = app.session()
    assert session.status()["state"] == "no_permission"
    assert "asks for android.permission.RECORD_AUDIO" in app.events
    app.do("pause", "permission=yes", "resume")
    assert session.status()["state"] == "ready"


def test_an_activity_that_android_makes_anew_still_gets_the_host_and_no_other_app(app):
    app.do("create", "resume", "pause", "destroy", "create", "resume", "connect 10077", "connect 2000")
    assert_counts_on(record(app.session()).samples)
    app.wait_until_seen(OPENED)
    assert "hung up on 10077" in app.events and not any("error" in event for event in app.events)


def test_a_host_that_stops_reading_ends_the_take_and_never_gets_one_with_a_hole(app):
    app.do(*LAUNCH, "mono_only=yes")
    app.socket.sendall(b"B\x03\0\0\0mic")
    app.wait_until_seen(RECORDING)
    app.do("flooding=yes")
    app.wait_until_seen(CLOSED)
    app.socket.settimeout(30)
    received = bytearray()
    while b"reason=" not in received[-40:] or not received.endswith(b"\n"):
        received += app.socket.recv(2**20)
    assert b"reason=overflow\n" in received[-40:]


@pytest.mark.parametrize("request_bytes", [b"?\0\0\0\0", b"B\xff\xff\xff\xff"])
def test_nonsense_ends_the_session_without_recording(app, request_bytes):
    app.do(*LAUNCH)
    app.socket.sendall(request_bytes)
    assert app.events_until_exit() == [OFF, "hung up on 2000", "finished"]


def test_the_shipped_apk_is_built_from_this_source(tmp_path):
    need(
        (PEERS / "share/java/com.android.dx.jar").exists() and shutil.which("apksigner"),
        "the Android toolchain",
    )
    subprocess.run([APP_SOURCE / "build.sh", tmp_path / "built.apk"], check=True, capture_output=True)
    with zipfile.ZipFile(tmp_path / "built.apk") as built, zipfile.ZipFile(APK) as shipped:
        assert sorted(built.namelist()) == sorted(shipped.namelist())
        for name in ("classes.dex", "AndroidManifest.xml"):
            assert built.read(name) == shipped.read(name), f"{name} differs: run devices/android/build.sh"


def test_the_shipped_apk_is_signed_and_can_only_record_on_screen():
    need(shutil.which("aapt") and shutil.which("apksigner"), "aapt or apksigner")
    subprocess.run(["apksigner", "verify", APK], check=True)
    manifest = subprocess.check_output(["aapt", "dump", "xmltree", APK, "AndroidManifest.xml"], text=True)
    elements = [line.split()[1] for line in manifest.splitlines() if line.strip().startswith("E: ")]
    assert elements.count("uses-permission") == elements.count("activity") == 1
    assert "android.permission.RECORD_AUDIO" in manifest
    # Android would otherwise make the activity anew, which ends the session.
    (changes,) = re.findall(r"configChanges.*0x11\)0x(\w+)", manifest)
    assert int(changes, 16) == EVERY_CONFIGURATION_CHANGE
    assert not {"service", "receiver", "provider"} & set(elements)
