"""The page in real Chromium, from a file."""

import json

import pandas as pd
import pytest

from micbench.speech.listening.answers import parse_sheet
from micbench.speech.listening.exchange import export_test
from tests.benches import command, wait_for
from tests.speech.listening.listeners import scripted

AWKWARD = ' "<b>\\\t\n\u2028e\u0301😀\ud83d'  # It ends in half a character.


@pytest.fixture
def browser(browser, tmp_path):
    browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    return browser


def click(tab, name):
    assert tab.evaluate(f"$('{name}').checkVisibility({{visibilityProperty: true}})")
    tab.evaluate(f"$('{name}').click()")


def start(tab, listener):
    tab.evaluate(f"$('listener').value = {listener}")
    click(tab, "start")


def play(tab, button="play"):
    tab.evaluate("player.defaultPlaybackRate = 16")
    click(tab, button)
    tab.wait_until("player.ended && !document.querySelector('.playing')")


def fill_in(tab, transcript, rating):
    tab.evaluate(f"$('transcript').value = {json.dumps(transcript)}; rating[{rating - 1}].click()")


def downloaded(tab, button, folder, pattern):
    click(tab, button)
    wait_for(lambda: any(path.stat().st_size for path in folder.glob(pattern)), pattern)
    return next(folder.glob(pattern))


def test_a_listener_answers_closes_the_tab_goes_on_and_is_scored(run, browser, tmp_path):
    key, url = export_test(run, tmp_path / "page.html").key, (tmp_path / "page.html").as_uri()
    tab = browser.open(url)
    start(tab, 0)
    tab.wait_for_title("Listening test")
    start(tab, 4)
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")

    first = key.clips[tab.evaluate("clip()")]
    fill_in(tab, *scripted(first))
    play(tab, "voice")
    click(tab, "next")
    assert "First play the recording" in tab.evaluate("document.body.innerText")
    play(tab)
    click(tab, "next")
    early = downloaded(tab, "save-early", tmp_path, "answers-*-4-unfinished.json")
    play(tab)
    click(tab, "next")  # With no rating.
    second = key.clips[tab.evaluate("clip()")]
    fill_in(tab, *scripted(second))
    tab.close()

    tab, spare_tab = browser.open(url), browser.open(url)
    tab.wait_for_title("Recording 2 of 3")
    assert tab.evaluate("$('transcript').value") == scripted(second)[0]
    click(tab, "next")
    spare_tab.wait_for_title("Recording 3 of 3")
    third = key.clips[spare_tab.evaluate("clip()")]
    play(spare_tab)
    fill_in(spare_tab, AWKWARD, 5)
    click(spare_tab, "next")
    whole = downloaded(spare_tab, "save", tmp_path, "answers-*-4.json")
    assert spare_tab.evaluate("performance.getEntriesByType('resource').length") == 0

    result = command("listen", "score", run.folder, whole, early)
    assert result.exit_code == 0 and "Listeners: 1." in result.stdout and "Unfinished" not in result.stdout
    rows = pd.read_csv(run.folder / "tables" / "listening_answers.csv")
    assert list(rows["take"]) == [first.take, second.take, third.take]
    assert list(rows.transcript) == [scripted(first)[0], scripted(second)[0], '"<b>\\ é😀\ufffd']
    assert list(rows.rating) == [scripted(first)[1], scripted(second)[1], 5]
    assert list(rows.plays) == [1, 1, 1]

    click(spare_tab, "another")
    start(spare_tab, 5)
    spare_tab.wait_for_title("Recording 1 of 3")
    assert spare_tab.evaluate("clip()") in key.list_of(5)


def test_a_second_person_answers_under_their_own_number_and_every_play_counts(run, browser, tmp_path):
    export_test(run, tmp_path / "page.html")
    tab = browser.open((tmp_path / "page.html").as_uri())
    start(tab, 33)
    click(tab, "play")  # Cut short by the next.
    play(tab)
    fill_in(tab, "first person", 1)
    click(tab, "next")

    tab = browser.open((tmp_path / "page.html").as_uri())
    assert "Listener 33. Not you?" in tab.evaluate("document.body.innerText")
    click(tab, "not-you")
    tab.evaluate("confirm = () => false")
    start(tab, 33)
    tab.wait_for_title("Listening test")
    start(tab, 3)
    tab.wait_for_title("Recording 1 of 3")
    assert "Listener 3. Not you?" in tab.evaluate("document.body.innerText")

    click(tab, "not-you")
    tab.evaluate("confirm = () => true")
    start(tab, 33)
    saved = downloaded(tab, "save-early", tmp_path, "answers-*-33-unfinished.json")
    assert f"Saved 1 of 3 answers. Look for {saved.name}" in tab.evaluate("document.body.innerText")
    (answer,) = parse_sheet(saved.read_bytes()).answers
    assert (answer.transcript, answer.plays) == ("first person", 2)
