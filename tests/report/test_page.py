"""The page in real Chromium, from its file."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from micbench.lab import Report, Run, levels
from micbench.report import recordings
from tests.report.browser import VISIBLE_ROWS, choose, list_from, printed_pages, resize, wait_for_spectrograms

LONG_NAME = "Samsung-Galaxy-S24-Ultra-in-its-rugged-case-unit-no-17"
PHONES = [LONG_NAME, *(f"Phone {number:02}" for number in range(31))]
# Each spectrogram's level at one frequency, half way through.
LEVELS_AT = (
    "panels.map((panel) => panel.columns[panel.columns.length >> 1][Math.round({hz} / RATE_HZ * WINDOW)])"
)


@pytest.mark.parametrize(
    ("figures", "rows_per_phone"), [(1, 3), (6, 2), (30, 1)], ids=["narrow", "wide", "very wide"]
)
def test_no_row_or_column_is_lost_on_a_phone_a_desktop_or_paper(empty_run, browser, figures, rows_per_phone):
    rows = pd.DataFrame({"phone": np.repeat(PHONES, rows_per_phone)})
    for column in range(figures):
        rows[f"figure_{column}_khz"] = [f"{column}.{row:03} (10.00–99.00)" for row in rows.index]
    report = Report(empty_run(PHONES))
    report.table("wide", rows.assign(status="no demodulation"))
    report.write()
    headings, *cells = report.tables["wide"].cells

    tab = browser.open(report.path.as_uri())
    for width in (390, 1280):
        resize(tab, width)
        assert list_from(tab, VISIBLE_ROWS) == cells
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert (
            tab.evaluate("Math.min(...[...document.querySelectorAll('dd')].map((d) => d.offsetWidth))") > 200
        )
    pages = printed_pages(tab)
    printed = [re.findall(r"\d+\.\d{3}\(10\.00–99\.00\)", page) for page in pages]
    assert sum(map(len, printed)) == len(rows) * figures and sum(map(bool, printed)) > 1
    for page, its_figures in zip(pages, printed, strict=True):
        assert not its_figures or all(heading.replace(" ", "") in page for heading in headings[1:])
    assert "".join(pages).count("nodemodulation") == len(rows)
    tab.close()


def test_a_long_table_starts_folded_and_prints_whole(empty_run, browser, monkeypatch):
    monkeypatch.setattr("micbench.report.page.FOLDED_ROWS", 5)
    report = Report(empty_run())
    report.table("long", pd.DataFrame({"name": [f"row{number}." for number in range(9)]}))
    report.write()
    tab = browser.open(report.path.as_uri())
    assert "row0." not in tab.evaluate("document.body.innerText")
    assert len(re.findall(r"row\d\.", printed_pages(tab)[0])) == 9


@pytest.fixture(scope="module")
def page(recorded, tmp_path_factory):
    """Written beside a copy of the run, and then moved with it."""
    folder = tmp_path_factory.mktemp("results")
    run = Run(shutil.copytree(recorded.folder, folder / "before" / recorded.folder.name))
    report = Report(run, folder=folder / "before" / "out")
    report.per_phone("level", levels(*run.takes).groupby("phone").level_db.max())
    report.table(
        "shadows",
        pd.DataFrame({"phone": "Mi 8 Lite", "shadow": ["off", "tone"]}),
        shown=pd.DataFrame({"Phone": ["Mi 8 Lite"], "Shadow": "tone"}),
    )
    cells = levels(run.takes[1]).query("phone == 'Mi 8 Lite'")
    report.heat_map("grid", cells, x="carrier_hz", y="drive_vpp", value="level_db")
    report.write()
    return (folder / "before").rename(folder / "after") / "out" / "report.html"


def listen(browser, page, selector, spectrograms=1):
    tab = browser.open(page.as_uri())
    assert tab.evaluate("document.querySelectorAll('script[src], audio').length") == 0
    tab.evaluate(f"{selector}.click()")
    wait_for_spectrograms(tab, spectrograms)
    return tab


def test_a_row_leads_to_all_its_takes_and_those_without_a_copy_need_the_folder(browser, page, recorded):
    tab = listen(browser, page, "document.querySelector('tbody button')", 2)
    assert list_from(tab, "[$('phone').value, $('take').length]") == ["iPhone SE2", 4]
    assert len(list(page.parent.glob("report-audio/*"))) < len(list(recorded.folder.glob("takes/*/*")))

    choose(tab, "take", "0.60 m")
    tab.wait_until("!$('folder').hidden && panels[0].audio.duration > 0")
    tab.evaluate("panels[0].audio.play()")
    tab.wait_until("panels[0].audio.currentTime > 0")
    picker = tab.call("Runtime.evaluate", expression="document.querySelector('#folder input')")["result"]
    run_folder = page.parents[1] / recorded.folder.name
    tab.call("DOM.setFileInputFiles", files=[str(run_folder)], objectId=picker["objectId"])
    wait_for_spectrograms(tab, 1)
    duration_s = recorded.takes[1].recording("iPhone SE2").duration_s
    assert tab.evaluate("panels[0].sound.duration") == pytest.approx(duration_s, abs=1e-3)


def test_speech_is_heard_with_the_shadow_off_and_on(browser, page):
    tab = listen(browser, page, "document.querySelectorAll('section')[1].querySelector('button')", 2)
    assert re.search(r"shadow off.*shadow tone", tab.evaluate("$('clips').textContent"))
    talker_db, shadow_db = (list_from(tab, LEVELS_AT.format(hz=hz)) for hz in (500, 3000))
    assert talker_db[1] == pytest.approx(talker_db[0], abs=3) and shadow_db[1] > shadow_db[0] + 30


def test_a_heat_maps_cell_plays_its_own_step(browser, page, recorded):
    tab = listen(browser, page, "document.querySelector('[title$=\"27000, Drive (Vpp) 0.2\"]')")
    assert tab.evaluate("$('step').selectedOptions[0].text") == "27 kHz, 0.2 Vpp"
    assert tab.evaluate("$('take').querySelectorAll('optgroup option').length") == 3
    tab.evaluate("AudioBufferSourceNode.prototype.start = (when, ...span) => (window.played = span)")
    tab.evaluate("$('play-step').click()")
    take = recorded.takes[1]
    step = take.recording("Mi 8 Lite").cut(*list_from(tab, "played"))
    spectrum = abs(np.fft.rfft(step.samples * np.hanning(len(step.samples)), step.rate_hz))
    probe_hz = 900 + spectrum[900:1100].argmax()  # Neighbouring steps have other probe tones.
    assert probe_hz == pytest.approx(take.entry.attempts[0].steps[-3].probe_hz, abs=10)


def test_copies_stop_at_their_limit(recorded, tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "MOST_COPIED_MB", 0.01)
    report = Report(recorded, folder=tmp_path)
    report.table("levels", levels(*recorded.takes))
    report.write()
    assert report.path.read_text("utf-8").count(">Listen<") == 16
    assert len(list(tmp_path.glob("report-audio/*"))) == 2  # The index, and one copy.
