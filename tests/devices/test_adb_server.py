"""An adb server that is absent or says no. One that works is in real_adb_checks.py."""

import contextlib
import importlib.util
import socket
import subprocess
import sys

import pytest

from micbench.sim.emulators.server import LoopbackServer
from micbench_devices import AndroidPhone
from tests.devices.handsets import fails
from tests.needs import need


@pytest.fixture(autouse=True)
def no_program_may_start(monkeypatch):
    need(importlib.util.find_spec("adbutils"), "adbutils")
    importlib.import_module("adbutils")
    monkeypatch.setattr(subprocess, "Popen", lambda *command, **_: pytest.fail(f"started {command}"))


def test_a_missing_server_is_reported_and_not_started():
    with socket.socket() as held, fails("no adb server", "adb start-server"):
        held.bind(("127.0.0.1", 0))
        AndroidPhone("ZY22", server=f"127.0.0.1:{held.getsockname()[1]}").connect()


@pytest.mark.parametrize(
    ("answer", "status"),
    [(b"FAIL0014device unauthorized.", "unauthorised"), (b"FAIL000edevice offline", "offline")],
)
def test_the_servers_refusal_becomes_a_status(answer, status):
    def refuse(connection):
        connection.recv(1024)
        connection.sendall(answer)

    with contextlib.closing(LoopbackServer(refuse)) as server, fails(status):
        AndroidPhone("ZY22", server=f"127.0.0.1:{server.port}").connect()


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "adbutils", None)
    monkeypatch.delitem(sys.modules, "micbench_devices.adb.server", raising=False)
    with socket.socket() as held, fails("no adbutils", "adb-server extra"):
        held.bind(("127.0.0.1", 0))
        AndroidPhone("ZY22", server=f"127.0.0.1:{held.getsockname()[1]}").connect()
