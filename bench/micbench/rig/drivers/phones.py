"""Android phones, phones that record in a browser, and phones with their own app, in the bench file."""

import re
from typing import TYPE_CHECKING, Literal, cast

from pydantic import Field

from micbench.errors import InputError
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import Finding, RecorderSettings
from micbench.rig.recorders import Page
from micbench_devices import SOURCES, AndroidPhone, default_key_path
from micbench_devices.recorder import Recorder

if TYPE_CHECKING:
    from micbench.rig.config.bench_file import Bench
    from micbench_devices.browser import BrowserPhone

OWN_APP = "it records with its own app, so it is checked only when `micbench attach` adds its file to a run"


class AndroidSettings(RecorderSettings):
    """An Android phone, over ADB."""

    adb: str = Field(
        min_length=1, description='"usb:SERIAL" or "HOST:PORT". A phone without ADB needs another kind'
    )
    source: Literal["voice_recognition", "unprocessed", "mic", "camcorder", "voice_communication"] = (
        "voice_recognition"
    )

    @property
    def audio_source(self) -> str:
        return self.source

    @property
    def other_sources(self) -> list[str]:
        """The least processed first."""
        return [source for source in SOURCES if source != self.source]

    def check_bench(self, bench: Bench) -> None:
        if sum(getattr(phone, "adb", None) == self.adb for phone in bench.phones) > 1:
            raise ValueError(f"phones: two have adb = {self.adb!r}")
        if not bench.adb.server and not re.fullmatch(r"usb:\S+|\S+:\d{1,5}", self.adb):
            meant = f"{self.adb}:5555" if "." in self.adb else f"usb:{self.adb}"
            raise ValueError(f'phones: adb = {self.adb!r} is no address; did you mean "{meant}"?')

    def open(self, parts: OpenParts) -> Recorder:
        adb = parts.bench.adb
        key_path = adb.key or default_key_path()
        return AndroidPhone(self.adb, key_path=key_path, source=self.source, server=adb.server)


class BrowserSettings(RecorderSettings):
    """Any phone, through a page that this computer serves."""

    has_page = True

    def check_bench(self, bench: Bench) -> None:
        if not bench.browser:
            raise ValueError(f"browser.address: missing, and {self.name!r} records in its browser")

    def open(self, parts: OpenParts) -> Recorder:
        from micbench_devices.browser import BrowserHub

        browser = parts.bench.browser
        assert browser
        host, _, port = browser.address.rpartition(":")
        certificates = browser.certificates or (parts.bench.adb.key or default_key_path()).parent
        hub = parts.shared("browser hub", lambda: BrowserHub(host.strip("[]"), int(port), certificates))
        return hub.recorder(self.name)

    def page(self, recorder: Recorder, parts: OpenParts) -> Page:
        from micbench_devices.browser import qr_text

        phone = cast("BrowserPhone", recorder)
        link = f"{qr_text(phone.url)}\n{phone.url}\n"
        prompt = f"{link}Open this on {phone.name}, tap the page, then press Enter."
        parts.operator.ask(prompt, "open_page", phone=phone.name, url=phone.url)
        lost = (
            f"{phone.name} has no page open. Unless it is back within {phone.timeouts.person_s:g} s, "
            "the run goes on without it."
        )
        if parts.bench.safety.room == "empty":
            advice = (
                f"{lost} Stay out of the room. To bring it back, press Ctrl-C, then use `micbench resume`."
            )
        else:
            advice = f"{link}{lost} Open this on it and tap the page, and it joins the next take."
        return Page(lambda: phone.has_page, advice)

    def check(self, parts: OpenParts) -> Finding:
        """Only that its page can be served: a person is asked to open it later, and once."""
        self.open(parts)
        assert parts.bench.browser
        return Finding(f"can be served at {parts.bench.browser.address}")


class OwnAppSettings(RecorderSettings):
    """Any phone, with its own recorder app. `micbench attach` adds its file to the run."""

    is_controlled = False

    def open(self, parts: OpenParts) -> Recorder:
        raise InputError(f"{self.name} records with its own app, which micbench cannot control")

    def check(self, parts: OpenParts) -> Finding:
        return Finding(OWN_APP, is_skipped=True)
