import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from micbench.sim.clock import VirtualClock
from micbench.sim.emulators.android import AndroidEmulator
from micbench_devices import AndroidPhone
from micbench_devices.browser import BrowserHub
from tests.devices.handsets import counting_handset
from tests.devices.peers import ANDROID_JAR, APP_SOURCE
from tests.needs import need


@pytest.fixture(scope="session")
def key_path(tmp_path_factory):
    return tmp_path_factory.mktemp("keys") / "adbkey"


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def emulator(clock):
    with contextlib.closing(AndroidEmulator(clock, counting_handset(clock))) as emulator:
        yield emulator


@pytest.fixture
def phone(emulator, key_path):
    with AndroidPhone(f"127.0.0.1:{emulator.port}", key_path=key_path) as phone:
        yield phone


@pytest.fixture
def hub(tmp_path):
    with BrowserHub("127.0.0.1", 0, tmp_path / "certificates") as hub:
        yield hub


@pytest.fixture(scope="session")
def desktop_app(tmp_path_factory):
    """The command that runs the whole app on a desktop JVM. See desktop_android/desktop/Handset.java."""
    need(shutil.which("javac") and ANDROID_JAR.exists(), "a JDK or android.jar (see .ci/install-phone-peers)")
    classes = tmp_path_factory.mktemp("classes")
    quick = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xlog:disable"]
    # The app is compiled against Android's own jar, so a stand-in with a wrong signature fails to link.
    for folder in (APP_SOURCE / "src", Path(__file__).with_name("desktop_android")):
        compiler = ["javac", *(f"-J{flag}" for flag in quick), "-cp", ANDROID_JAR, "-d", classes]
        subprocess.run([*compiler, *folder.glob("**/*.java")], check=True)
    return ["java", *quick, "-cp", f"{classes}:{ANDROID_JAR}", "desktop.Handset"]
