"""The hub, with the simulated page. The real page is in test_page.py."""

import asyncio
import contextlib
import os
import socket
import ssl
import stat
import threading
from datetime import timedelta

import aiohttp
import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store

from micbench.sim.emulators.browser import BrowserEmulator
from micbench_devices import Timeouts
from micbench_devices.browser import BrowserHub, certificate, qr_text
from micbench_devices.deadline import Deadline
from tests.devices.handsets import START_DELAY_S, assert_counts, counting_handset, fails, take

NOBODY_TAPS = Timeouts(person_s=0.05)


@pytest.fixture
def iphone(hub):
    return hub.recorder("iPhone X")


@pytest.fixture
def page(clock):
    with contextlib.closing(BrowserEmulator(clock, counting_handset(clock, "iPhone X"))) as page:
        yield page


def fetch(hub, url, websocket=False):
    async def request():
        trust = ssl.create_default_context(cadata=hub.certificate.authority_der)
        trust.verify_flags |= ssl.VERIFY_X509_STRICT
        async with aiohttp.ClientSession(raise_for_status=True) as web:
            if websocket:
                return await web.ws_connect(url, ssl=trust)
            async with web.get(url, ssl=trust) as answer:
                return await answer.text()

    return asyncio.run(request())


def test_a_browser_and_an_android_phone_record_the_same_take(iphone, page, phone, clock):
    page.open(iphone.url)
    assert iphone.connect().model == "iPhone X"
    phone.connect()
    assert iphone.live_s() == phone.live_s() == 0
    clock.sleep(START_DELAY_S)
    for seconds in (0.5, 20):
        iphone.start()
        phone.start()
        assert not iphone.is_live()
        clock.sleep(seconds)
        assert iphone.is_live()
        assert_counts(iphone.stop(), seconds)
        assert_counts(phone.stop(), seconds)


def test_connect_waits_for_the_tap_but_not_for_ever(iphone, page):
    iphone.timeouts = NOBODY_TAPS
    with fails("page not open", "tap Allow recording"):
        iphone.connect()
    iphone.timeouts = Timeouts()
    tap = threading.Timer(0.05, page.open, [iphone.url])
    tap.start()
    assert "simulated" in iphone.connect().os_build
    tap.join()


@pytest.mark.parametrize(
    ("fault", "status"),
    [("lost_block", "lost samples"), ("microphone_taken", "microphone taken"), ("unplugged", "app closed")],
)
def test_after_a_spoilt_take_the_page_needs_no_new_tap(iphone, page, clock, fault, status):
    page.open(iphone.url)
    page.faults.inject(fault, times=1)
    with fails(status):
        take(iphone, clock)
    assert_counts(take(iphone, clock), 1)


def test_a_closed_tab_spoils_the_take_and_has_to_be_opened_again(iphone, page, clock):
    page.open(iphone.url)
    page.faults.inject("app_closed", times=1)
    with fails("app closed"):
        take(iphone, clock)
    assert not iphone.has_page
    page.open(iphone.url)
    assert_counts(take(iphone, clock), 1)
    assert iphone.has_page


def test_the_newest_tab_takes_over(iphone, page, clock):
    page.open(iphone.url)
    iphone.connect()
    iphone.start()
    with contextlib.closing(BrowserEmulator(clock, counting_handset(clock, "iPad"))) as second:
        second.open(iphone.url)
        assert any(not page._tab.is_alive() for _ in Deadline(30).attempts())
        with fails("app closed"):
            iphone.stop()
        assert iphone.connect().model == "iPad"


def test_one_phones_secret_does_not_stand_in_for_another(hub, iphone, page):
    ipad = hub.recorder("iPad")
    ipad.timeouts = NOBODY_TAPS
    page.open(iphone.url)
    with fails("page not open"):
        ipad.connect()
    assert hub.recorder("iPhone X") is iphone


@pytest.mark.parametrize("file", ["", "page.js", "micbench.crt", "stream"])
def test_a_wrong_secret_gets_nothing(hub, iphone, file):
    with pytest.raises(aiohttp.ClientResponseError) as refusal:
        fetch(hub, f"{iphone.url[:-2]}/{file}", websocket=file == "stream")
    assert refusal.value.status == 404
    assert not iphone.has_page


def test_a_phones_name_stays_text(hub):
    assert "&lt;b&gt;$x&lt;/b&gt;" in fetch(hub, hub.recorder("<b>$x</b>").url)


def test_the_hub_listens_on_its_address_and_only_while_open(hub, page, iphone):
    page.open(iphone.url)
    (listener,) = hub._server.sockets
    assert listener.getsockname() == ("127.0.0.1", hub.port)
    hub.close()
    assert listener.fileno() == -1
    assert any(not page._tab.is_alive() for _ in Deadline(30).attempts())


def test_closing_the_hub_ends_a_connection_that_never_began_its_tls(hub, iphone):
    with socket.create_connection(("127.0.0.1", hub.port), timeout=30) as silent:
        fetch(hub, iphone.url)  # By now the earlier connection has been accepted too.
        hub.close()
        assert silent.recv(1) == b""


def test_the_hub_refuses_to_listen_on_every_network(tmp_path, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it tried to listen"))
    with fails("cannot listen", "every network"), BrowserHub("0.0.0.0", 0, tmp_path):
        pass


def test_a_port_in_use_is_named(hub, tmp_path):
    with fails("cannot listen", "free port"), BrowserHub("127.0.0.1", hub.port, tmp_path):
        pass


def test_a_damaged_certificate_is_named(tmp_path):
    (tmp_path / "127.0.0.1.pem").write_text("damaged")
    with fails("bad certificate", "Delete it"), BrowserHub("127.0.0.1", 0, tmp_path):
        pass


@pytest.mark.parametrize("host", ["192.168.1.20", "bench.local"])
def test_the_certificate_meets_the_web_and_ios_rules(host, tmp_path):
    path = certificate.certificate_for(host, tmp_path).server_path
    server, authority = x509.load_pem_x509_certificates(path.read_bytes())
    (name,) = server.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert str(name.value) == host
    PolicyBuilder().store(Store([authority])).build_server_verifier(name).verify(server, [])
    assert server.not_valid_after_utc - server.not_valid_before_utc <= timedelta(days=825)
    assert os.name == "nt" or stat.S_IMODE(path.stat().st_mode) == 0o600
    assert sum(file.read_bytes().count(b"BEGIN PRIVATE KEY") for file in tmp_path.iterdir()) == 1


def test_a_trusted_certificate_is_kept_until_it_nears_its_end(tmp_path, monkeypatch):
    first = certificate.certificate_for("127.0.0.1", tmp_path)
    assert certificate.certificate_for("127.0.0.1", tmp_path) == first
    monkeypatch.setattr(certificate, "RENEWAL_MARGIN", certificate.LIFETIME)
    assert certificate.certificate_for("127.0.0.1", tmp_path).fingerprint != first.fingerprint


def test_the_qr_code_fits_a_terminal(iphone):
    lines = qr_text(iphone.url).splitlines()
    assert 12 < len(lines) <= 24
    assert max(map(len, lines)) <= 80
