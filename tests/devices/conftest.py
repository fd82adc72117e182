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
from tests.devices.peers import APP_SOURCE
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
    """The command that runs the app's core on a desktop JVM, talking on standard input and output."""
    need(shutil.which("javac"), "a JDK")
    classes = tmp_path_factory.mktemp("classes")
    sources = [*(APP_SOURCE / "src").glob("**/core/*.java"), Path(__file__).with_name("DesktopPhone.java")]
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-d", classes, *sources], check=True)
    return [
        "java",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Xlog:disable",
        "-cp",
        classes,
        "DesktopPhone",
    ]
