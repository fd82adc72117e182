"""Real Chromium as a phone, with a WAV file for its microphone. `record_wav` is the whole round trip."""

import base64
import contextlib
import hashlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import soundfile
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from micbench_devices.browser import BrowserHub
from micbench_devices.deadline import Deadline
from tests.needs import need

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-features=MediaRouter",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--disable-audio-output",
]
PHONE_SCREEN = {"width": 375, "height": 667, "deviceScaleFactor": 2, "mobile": True}
# The file plays from the tap on, before the take starts; and Chromium repeats a finished file's last block.
PADDING_S = 2.0
# Keeps every track and audio context that the page makes, so that a test can see and upset them.
SPY = """
window.tracks = [];
window.contexts = [];
window.permission = Promise.resolve();
{
  const ask = MediaDevices.prototype.getUserMedia;
  MediaDevices.prototype.getUserMedia = async function (wanted) {
    await permission;
    const stream = await ask.call(this, wanted);
    tracks.push(...stream.getTracks());
    return stream;
  };
  window.AudioContext = class extends AudioContext {
    constructor(options) { super(options); contexts.push(this); }
  };
}
window.isListening = () => tracks.some((track) => track.readyState === "live");
window.withdraw = () => { tracks.at(-1).stop(); tracks.at(-1).onended(); };
"""


class Chromium:
    """Trusts the hub's key and no other. Driven over the DevTools pipe."""

    def __init__(self, hub, wav_path, folder, loop=True):
        program = need(shutil.which("chromium"), "Chromium")
        key = x509.load_pem_x509_certificate(hub.certificate.server_path.read_bytes()).public_key()
        pin = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
        flags = [
            *FLAGS,
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            f"--user-data-dir={folder / 'chromium'}",
            f"--ignore-certificate-errors-spki-list={base64.b64encode(pin).decode()}",
            f"--use-file-for-fake-audio-capture={wav_path}{'' if loop else '%noloop'}",
        ]
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._ids = itertools.count(1)

    def call(self, method, session=None, **params):
        request = {"id": next(self._ids), "method": method, "params": params}
        self._process.stdin.write(
            json.dumps(request | ({"sessionId": session} if session else {})).encode() + b"\0"
        )
        self._process.stdin.flush()
        while True:
            text = bytearray()
            while (byte := self._process.stdout.read(1)) != b"\0":
                assert byte, "Chromium quit"
                text += byte
            answer = json.loads(text)
            if answer.get("id") == request["id"]:
                assert "error" not in answer, answer
                return answer["result"]

    def open(self, url):
        return Tab(self, url)

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()


class Page:
    """What tests do with the recorder page in any browser. A subclass has `evaluate`."""

    def wait_until(self, expression):
        met = any(self.evaluate(expression) for _ in Deadline(30).attempts())
        assert met, f"{expression} never held for: {self.evaluate('document.body.innerText')}"

    def wait_for_title(self, text):
        self.wait_until(f"document.querySelector('h1')?.innerText === {json.dumps(text)}")

    def wait_for_words(self, words):
        self.wait_until(f"document.body.innerText.includes({json.dumps(words)})")

    def tap(self):
        self.evaluate("document.querySelector('button').click()")


class Tab(Page):
    def __init__(self, browser, url):
        self._browser = browser
        self._target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = browser.call("Target.attachToTarget", targetId=self._target, flatten=True)[
            "sessionId"
        ]
        self.call("Emulation.setDeviceMetricsOverride", **PHONE_SCREEN)
        self.call("Page.navigate", url=url)
        self.wait_until("location.protocol !== 'about:' && document.readyState === 'complete'")

    def call(self, method, **params):
        return self._browser.call(method, self._session, **params)

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, userGesture=True)["result"].get("value")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def close(self):
        self._browser.call("Target.closeTarget", targetId=self._target)


def record_wav(wav_path, folder):
    """Streams a file's first channel through Chromium and the recorder page, in real time.

    The Recording has silence before and after the file, and is at 44.1 kHz, the fake microphone's rate.
    """
    samples, rate_hz = soundfile.read(wav_path, always_2d=True)
    padded = np.pad(samples[:, 0], round(PADDING_S * rate_hz))
    soundfile.write(folder / "microphone.wav", padded, rate_hz, "PCM_16")
    with (
        BrowserHub("127.0.0.1", 0, folder / "certificates") as hub,
        contextlib.closing(Chromium(hub, folder / "microphone.wav", folder, loop=False)) as browser,
    ):
        phone = hub.recorder("Chromium")
        browser.open(phone.url).tap()
        phone.connect()
        phone.start()
        time.sleep(len(samples) / rate_hz + 1.25 * PADDING_S)
        return phone.stop()
