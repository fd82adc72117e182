"""An adb server that is absent or says no. One that works is in real_adb_checks.py."""

import contextlib
import socket
import subprocess

import pytest

from micbench.sim.emulators.server import LoopbackServer
from micbench_devices import AndroidPhone
from tests.devices.handsets import fails


@pytest.fixture(autouse=True)
def no_program_may_start(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *command, **_: pytest.fail(f"started {command}"))


def test_a_missing_server_is_reported_and_not_started():
    with socket.socket() as held, fails("no adb server", "adb start-server"):
        held.bind(("127.0.0.1", 0))
        AndroidPhone("ZY22", server=f"127.0.0.1:{held.getsockname()[1]}").connect()


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (b"FAIL0014device unauthorized.", "unauthorised"),
        (b"FAIL000edevice offline", "offline"),
        (b"FAIL00", "disconnected"),
        (b"FAILzzzz", "disconnected"),
        (b"HTTP/1.1 400", "disconnected"),
    ],
)
def test_the_servers_refusal_becomes_a_status(answer, status):
    def refuse(connection):
        connection.recv(1024)
        connection.sendall(answer)

    with contextlib.closing(LoopbackServer(refuse)) as server, fails(status):
        AndroidPhone("ZY22", server=f"127.0.0.1:{server.port}").connect()
