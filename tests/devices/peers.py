"""Where the app's source is, and the programs that .ci/install-phone-peers installs."""

import os
import subprocess
import sys
from pathlib import Path

from tests.needs import need

ROOT = Path(__file__).parents[2]
APP_SOURCE = ROOT / "devices" / "android"
PEERS = Path(os.environ.get("MICBENCH_PHONE_PEERS", "/var/cache/micbench/phone-peers")) / "usr"
ANDROID_JAR = PEERS / "share/java/com.android.android-23.jar"
SYSTEM_PYTHON = "/usr/bin/python3"  # Debian's GObject bindings are built for this one.


def has_typelib(name):
    return Path(SYSTEM_PYTHON).exists() and any(Path("/usr/lib").glob(f"*/girepository-1.0/{name}.typelib"))


def run_checks(launcher, file, folder, environment=None):
    """Run a file of tests in a process of its own, started through the launcher's command."""
    pytest = [sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider", f"--basetemp={folder}"]
    result = subprocess.run(
        [*launcher, *pytest, f"tests/devices/{file}"],
        cwd=ROOT,
        env=(environment or os.environ) | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def confined():
    """A launcher with loopback as its only network. What it starts ends with it, however that ends."""
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    launcher = [*unshare, sys.executable, "-m", "tests.devices.confinement"]
    trial = subprocess.run([*launcher, "true"], cwd=ROOT, capture_output=True, text=True)
    need(trial.returncode == 0, f"confinement, which needs root ({trial.stderr.strip()}),")
    return launcher
