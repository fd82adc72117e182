"""The recorder page in WebKit, Safari's engine. It runs only confined, as test_webkit.py does it."""

import json
import os
import ssl
import subprocess
from pathlib import Path

from micbench_devices import PhoneError
from micbench_devices.deadline import Deadline
from tests.devices.chromium import SPY, Page
from tests.devices.confinement import require_confinement
from tests.devices.handsets import fails
from tests.devices.peers import SYSTEM_PYTHON


class WebKitPage(Page):
    def __init__(self, process):
        self._process = process

    def evaluate(self, expression):
        print(json.dumps(expression), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def trust_only(hub, folder):
    """As a phone's owner does, so that WebKit really verifies the certificate, for the socket too."""
    require_confinement()
    mounts = str(Path("/proc/self/ns/mnt").readlink())
    assert mounts != os.environ["OUTER_MOUNTS"], "not in a private mount namespace"
    (folder / "authority.crt").write_text(ssl.DER_cert_to_PEM_cert(hub.certificate.authority_der))
    subprocess.run(
        ["mount", "--bind", folder / "authority.crt", "/etc/ssl/certs/ca-certificates.crt"], check=True
    )


def record_sound(phone, page):
    phone.connect()
    phone.start()
    assert any(phone.is_live() for _ in Deadline(30).attempts())
    page.wait_for_title("RECORDING")


def test_the_page_records_comes_back_from_interruptions_and_stops(hub, tmp_path):
    trust_only(hub, tmp_path)
    phone = hub.recorder("WebKit")
    folders = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"], str(tmp_path))
    command = ["xvfb-run", "-a", SYSTEM_PYTHON, Path(__file__).with_name("webkit_view.py"), phone.url]
    environment = {"PATH": "/usr/bin:/bin", "NO_AT_BRIDGE": "1", **folders}
    environment |= dict.fromkeys(["DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"], "disabled:")
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
    ) as process:
        page = WebKitPage(process)
        page.wait_for_words("Once you allow it")
        page.evaluate(SPY)
        page.tap()
        assert "AppleWebKit" in phone.connect().os_build
        record_sound(phone, page)
        assert phone.stop().settings["echo_canceller"] == "off"
        page.wait_for_title("Mic is on")

        for interruption in ("contexts.at(-1).suspend()", "withdraw()"):
            record_sound(phone, page)
            page.evaluate(interruption)
            assert any(has_failed(phone) for _ in Deadline(30).attempts())

        record_sound(phone, page)
        page.tap()
        page.wait_for_words("Stopped on this phone")
        assert page.evaluate("isListening()") is False
        with fails("stopped on phone"):
            phone.stop()


def has_failed(phone):
    try:
        phone.peek()
    except PhoneError as error:
        assert error.status == "microphone taken"
        return True
    return False
