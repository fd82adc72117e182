"""The recorder page in real Chromium, with a file of noise for its microphone."""

import contextlib
import time

import numpy as np
import pytest
import soundfile

from micbench_devices import Timeouts, concerns
from micbench_devices.browser import BrowserHub
from micbench_devices.deadline import Deadline
from tests.devices.chromium import SPY, Chromium
from tests.devices.handsets import fails

RATE_HZ = 44_100
NOISE = np.random.default_rng(0).integers(-8000, 8000, RATE_HZ, np.int16)
STRETCH_FRAMES = 4096  # Two of the page's blocks, so each has a join in it.
SECOND_INPUT_IS_THE_IPHONES = """
window.names = {"Fake Audio Input 2": "iPhone-Mikrofon"};
for (const {prototype} of [MediaDeviceInfo, MediaStreamTrack]) {
  const {get} = Object.getOwnPropertyDescriptor(prototype, "label");
  Object.defineProperty(prototype, "label", {get() { return names[get.call(this)] ?? get.call(this); }});
}
"""
HURRY_RETRIES = """
window.retries = 0;
window.setTimeout = (action) => (retries++, queueMicrotask(action));
"""


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with BrowserHub("127.0.0.1", 0, tmp_path_factory.mktemp("certificates")) as hub:
        yield hub


@pytest.fixture(scope="module")
def browser(hub, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    soundfile.write(folder / "noise.wav", NOISE, RATE_HZ)
    with contextlib.closing(Chromium(hub, folder / "noise.wav", folder)) as browser:
        yield browser


@pytest.fixture
def phone(hub, request):
    with hub.recorder(request.node.name) as phone:
        yield phone


@pytest.fixture
def new_tab(browser, phone):
    tab = browser.open(phone.url)
    tab.wait_for_words("Once you allow it")
    tab.evaluate(SPY)
    assert not phone.has_page
    yield tab
    with contextlib.suppress(AssertionError):  # The test may have closed it.
        tab.close()


@pytest.fixture
def tab(new_tab, phone):
    """Mid-take."""
    tab = new_tab
    tab.tap()
    assert "Chrome" in phone.connect().os_build
    phone.start()
    assert any(phone.is_live() for _ in Deadline(30).attempts())
    return tab


def assert_off(tab, words):
    tab.wait_for_words(words)
    assert (
        tab.evaluate("[document.querySelector('h1').innerText, isListening()].join()")
        == "Not recording,false"
    )


def allow_again(tab):
    """The page ignores a tap that follows another at once."""
    tab.wait_until("button.click(), button.innerText === 'Stop'")


def assert_records(tab, phone):
    phone.timeouts = Timeouts()
    phone.connect()
    phone.start()
    assert any(phone.is_live() for _ in Deadline(30).attempts())
    tab.wait_for_title("RECORDING")
    phone.stop()


def holds_a_stretch_of_the_file(recording):
    """A loaded computer makes the fake microphone stutter, so the whole take cannot be demanded."""
    samples = np.round(recording.samples * 2**15).astype(np.int16)
    looped = np.tile(NOISE, 2).tobytes()
    starts = range(0, len(samples) - STRETCH_FRAMES, 1000)
    return any(samples[start : start + STRETCH_FRAMES].tobytes() in looped for start in starts)


def test_the_page_shows_that_it_records_and_sends_exact_samples(tab, phone):
    tab.wait_for_title("RECORDING")
    tab.wait_until("level.value > 60 && document.documentElement.scrollWidth <= 375")
    for _ in Deadline(30).attempts():
        time.sleep(0.3)
        recording = phone.stop()
        if holds_a_stretch_of_the_file(recording):
            break
        phone.start()
    assert holds_a_stretch_of_the_file(recording)
    assert recording.rate_hz == RATE_HZ
    for effect in ("echo_canceller", "noise_suppressor", "automatic_gain_control"):
        assert recording.settings[effect] == "off"
    (concern,) = concerns(recording.settings)  # Chromium's fake computer has three inputs.
    assert "Fake Audio Input 2" in concern
    tab.wait_for_title("Mic is on")
    assert phone.live_s() > 0.3
    phone.close()
    assert_off(tab, "The bench has finished")


def test_closing_the_tab_mid_take_is_an_error(tab, phone):
    tab.close()
    assert any(not phone.has_page for _ in Deadline(30).attempts())
    with fails("app closed"):
        phone.stop()


@pytest.mark.parametrize("is_in_take", [True, False])
def test_stop_even_tapped_twice_holds_until_the_next_tap_and_the_bench_names_it(tab, phone, is_in_take):
    if not is_in_take:
        phone.stop()
    tab.evaluate("button.click(), button.click()")
    assert_off(tab, "Stopped on this phone")
    assert any(not phone.has_page for _ in Deadline(30).attempts())
    if is_in_take:
        with fails("stopped on phone"):
            phone.stop()
    phone.timeouts = Timeouts(person_s=0.1)
    with fails("stopped on phone"):
        phone.connect()
    assert_off(tab, "Stopped on this phone")
    allow_again(tab)
    assert_records(tab, phone)


def test_a_withdrawn_microphone_is_shown_as_off_and_comes_back_once_it_is_allowed(tab, phone):
    tab.evaluate("permission = Promise.reject(new DOMException('', 'NotAllowedError')), withdraw()")
    assert_off(tab, "took the microphone away")
    with fails("microphone taken"):
        phone.stop()
    phone.timeouts = Timeouts(person_s=1)
    with fails("no permission"):
        phone.connect()
    assert_off(tab, "Allow it in the browser's settings")
    tab.evaluate("permission = null")
    allow_again(tab)
    assert_records(tab, phone)


def test_after_an_interruption_the_page_comes_back_by_itself(tab, phone):
    tab.evaluate("contexts[0].resume = async () => {}, contexts[0].suspend()")
    tab.wait_for_title("Interrupted")
    with fails("microphone taken"):
        phone.stop()
    tab.evaluate("delete contexts[0].resume")
    assert_records(tab, phone)
    tab.evaluate("withdraw()")
    assert_records(tab, phone)


def test_an_iphone_leaves_a_headset_for_its_own_microphone(new_tab, phone):
    new_tab.call("Emulation.setUserAgentOverride", userAgent="iPhone")
    new_tab.evaluate(SECOND_INPUT_IS_THE_IPHONES)
    new_tab.tap()
    phone.connect()
    phone.start()
    settings = phone.peek().settings
    assert settings["input"] == "iPhone-Mikrofon" and not concerns(settings)
    new_tab.evaluate("names['Fake Audio Input 1'] = 'AirPods', navigator.mediaDevices.ondevicechange()")
    new_tab.wait_until("tracks.length > 2")
    with fails("headset"):
        phone.stop()
    assert_records(new_tab, phone)


def test_stop_while_the_browser_is_asking_leaves_the_microphone_off(new_tab):
    new_tab.evaluate("permission = new Promise((allow) => window.allow = allow), button.click()")
    assert_off(new_tab, "Waiting for permission")
    new_tab.wait_until("button.click(), button.innerText !== 'Stop'")
    new_tab.evaluate("allow()")
    new_tab.wait_until("tracks.length === 1")
    assert_off(new_tab, "Stopped on this phone")


def test_a_reload_says_that_it_switched_the_microphone_off(tab, phone):
    tab.call("Page.reload")
    tab.wait_for_words("The page was reloaded")
    with fails("app closed", "reloaded"):
        phone.stop()


def test_a_page_says_when_another_has_taken_over(browser, tab, phone):
    other = browser.open(phone.url)
    other.wait_for_words("Once you allow it")
    other.tap()
    assert_off(tab, "opened in another tab")


def test_a_page_that_cannot_reach_the_bench_never_opens_the_microphone(hub, phone, new_tab, monkeypatch):
    monkeypatch.setattr(hub, "_phones", {})
    new_tab.tap()
    assert_off(new_tab, "Cannot reach the bench. Its run may be over")
    assert new_tab.evaluate("tracks.length") == 0


def test_a_page_that_lost_the_bench_keeps_trying_for_minutes(hub, tab, phone, monkeypatch):
    tab.evaluate(HURRY_RETRIES)
    with monkeypatch.context() as outage:
        outage.setattr(hub, "_phones", {})
        phone._drop()
        tab.wait_until("retries > 21")
        tab.wait_for_title("Mic is on")
    assert_records(tab, phone)
    monkeypatch.setattr(hub, "_phones", {})
    tab.evaluate("Date.now = () => retries * 60_000")
    phone._drop()
    assert_off(tab, "out of reach for ten minutes")


def test_leaving_the_page_ends_the_take_and_coming_back_needs_no_tap(browser, tab, phone):
    other = browser.open(phone.url)
    tab.wait_until("document.hidden")
    with fails("app closed"):
        phone.stop()
    other.close()
    tab.call("Page.bringToFront")
    phone.connect()
    phone.start()
    tab.wait_for_title("RECORDING")


def test_a_wrong_secret_shows_no_page(browser, phone):
    tab = browser.open(f"{phone.url[:-2]}/")
    assert tab.evaluate("document.body.innerText") == "404: Not Found"
    assert not phone.has_page
