"""A report in real Chromium, opened from its file: what can be seen on a screen, and what gets printed."""

import base64
import contextlib
import io
import json

from pypdf import PdfReader

from micbench_devices.browser import BrowserHub
from tests.devices.chromium import Chromium

# The cells that are drawn whole inside the window and inside every box that could cut them off.
VISIBLE_ROWS = """
[...document.querySelector("tbody").rows].map((row) => [...row.cells].filter((cell) => {
  const text = new Range();
  text.selectNodeContents(cell);
  const [box, frame] = [text, cell.closest(".grid")].map((part) => part.getBoundingClientRect());
  return box.width && box.left >= 0 && box.right <= Math.min(frame.right + 1, innerWidth)
    && box.bottom <= frame.bottom + 1;
}).map((cell) => cell.textContent))
"""


@contextlib.contextmanager
def chromium(folder):
    with (
        BrowserHub("127.0.0.1", 0, folder / "certificates") as hub,
        contextlib.closing(Chromium(hub, folder / "unused.wav", folder)) as browser,
    ):
        yield browser


def list_from(tab, expression):
    return json.loads(tab.evaluate(f"JSON.stringify({expression})"))


def resize(tab, width):
    tab.call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)


def printed(tab):
    """The page as a PDF file on A4."""
    return base64.b64decode(tab.call("Page.printToPDF", paperWidth=8.27, paperHeight=11.69)["data"])


def printed_pages(tab):
    """Each page's text, without white space, since lines may break anywhere."""
    return ["".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(printed(tab))).pages]


def choose(tab, select, text):
    tab.evaluate(
        f"$('{select}').value = [...$('{select}').options].find((o) => o.text.includes('{text}')).value"
    )
    tab.evaluate(f"$('{select}').dispatchEvent(new Event('change'))")


def wait_for_spectrograms(tab, count):
    tab.wait_until(f"document.querySelectorAll('#clips canvas:not([hidden])').length === {count}")
