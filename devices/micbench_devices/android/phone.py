"""An Android phone as a recorder."""

import contextlib
import re
from pathlib import Path

from micbench_devices.adb.direct import DirectLink, Wire
from micbench_devices.adb.key import default_key_path
from micbench_devices.adb.link import Link
from micbench_devices.adb.server import ServerLink
from micbench_devices.adb.tcp import TcpWire
from micbench_devices.adb.usb import UsbWire
from micbench_devices.android import app
from micbench_devices.deadline import Deadline, Timeouts
from micbench_devices.protocol import Session, problem
from micbench_devices.recorder import PhoneError, PhoneInfo
from micbench_devices.streaming import StreamingRecorder

SOURCES = ("voice_recognition", "unprocessed", "mic", "camcorder", "voice_communication")
MIN_SDK = 26


def parse_properties(text: str) -> dict[str, str]:
    return dict(re.findall(r"^\[([^\]\n]+)\]: \[(.*)\]\r?$", text, re.MULTILINE))


class AndroidPhone(StreamingRecorder):
    """An Android phone that records through the micbench app.

    `address` is "usb:SERIAL" or "HOST:PORT". With `server`, an adb server's "HOST:PORT", it is a serial that
    the server knows. `source` is one of `SOURCES`.
    """

    closed_by_phone = (
        "app closed",
        "the recorder was closed, or an adb server lost the phone. Leave the recorder on the screen",
    )
    link_cure = "Check the cable or the Wi-Fi, and that the phone is on"

    def __init__(
        self,
        address: str,
        *,
        key_path: Path | str | None = None,
        source: str = "voice_recognition",
        server: str | None = None,
        timeouts: Timeouts | None = None,
    ) -> None:
        if source not in SOURCES:
            raise PhoneError("unsupported source", f"no audio source {source!r}; use {', '.join(SOURCES)}.")
        super().__init__(address, source, timeouts)
        self.address = address
        self._key_path = Path(key_path or default_key_path())
        self._server = server
        self._link: Link | None = None

    def close(self) -> None:
        if self._link:
            with contextlib.suppress(PhoneError, OSError):  # The app also quits when its socket closes.
                app.force_stop(self._link, self.timeouts)
        super().close()

    def _drop(self) -> None:
        super()._drop()
        if self._link:
            self._link.close()
        self._link = None

    def _set_up(self) -> PhoneInfo:
        self._link = self._open_link()
        info = self._identify(self._link)
        app.install_if_different(self._link, self.timeouts)
        self._session = Session(app.launch(self._link, self.timeouts), self.timeouts.reply_s)
        state = self._session.status_once_ready(Deadline(self.timeouts.person_s)).get("state", "")
        if state == "ready":
            return info
        if state == "no_permission":
            raise PhoneError("no permission", app.GRANT_CURE)
        raise PhoneError("screen locked", app.LOCK_CURE) if state == "hidden" else problem(state)

    def _open_link(self) -> Link:
        serial = self.address.removeprefix("usb:")
        if self._server:
            return ServerLink(self._server, serial)
        reply_s = self.timeouts.reply_s
        wire: Wire = UsbWire(serial, reply_s) if self.address.startswith("usb:") else TcpWire(serial, reply_s)
        return DirectLink(wire, self._key_path, self.timeouts)

    def _identify(self, link: Link) -> PhoneInfo:
        for _ in Deadline(self.timeouts.setup_s).attempts():
            properties = parse_properties(link.shell("getprop", Deadline(self.timeouts.reply_s)))
            if properties.get("sys.boot_completed") == "1":
                break
        else:
            raise PhoneError("still booting", "Android has not finished starting. Wait, then try again")
        sdk = properties.get("ro.build.version.sdk", "")  # Vendors' own version numbers mislead.
        if not re.fullmatch(r"[0-9]{1,4}", sdk) or int(sdk) < MIN_SDK:
            raise PhoneError(
                "Android too old",
                f"the recorder needs Android 8 (API {MIN_SDK}), and this is API {sdk}. Use its browser",
            )
        keys = ("ro.product.brand", "ro.product.model", "ro.serialno", "ro.build.fingerprint")
        return PhoneInfo(*(properties.get(key, "") for key in keys))
