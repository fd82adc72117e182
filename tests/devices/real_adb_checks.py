"""Checks against Debian's adbd and adb server. They run only confined, as test_real_adb.py does it."""

import contextlib
import os
import random
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from micbench_devices import AndroidPhone, PhoneError, Timeouts
from micbench_devices.adb.direct import DirectLink
from micbench_devices.adb.link import ServiceRefusedError
from micbench_devices.adb.server import ServerLink
from micbench_devices.adb.tcp import TcpWire, split_address
from micbench_devices.android import app
from micbench_devices.deadline import Deadline
from tests.devices.confinement import require_confinement
from tests.devices.handsets import assert_counts, assert_counts_on, fails, take
from tests.devices.peers import PEERS

ADBD, SERVER = "127.0.0.1:15555", "127.0.0.1:15037"  # Nothing else is in the namespace.
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
TWO_MIB = random.Random(0).randbytes(2 * 2**20)
STAND_INS = {
    "getprop": "printf '[%s]: [%s]\\n' sys.boot_completed 1 ro.build.version.sdk 29 ro.product.model Debian",
    "pm": """case $1 in
        path) test -f "$HOME/base.apk" && echo "package:$HOME/base.apk";;
        install) cp "$3" "$HOME/base.apk" && echo Success;;
    esac""",
    "am": "echo Starting: Intent",
}


@pytest.fixture(scope="module")
def home():
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 65534, 65534)
        for name, script in STAND_INS.items():
            Path(folder, name).write_text(f"#!/bin/sh\nHOME={folder}\n{script}\n")
            Path(folder, name).chmod(0o755)
        yield Path(folder)


@contextlib.contextmanager
def serving(address, command, home, **settings):
    require_confinement()
    libraries = ":".join(str(folder) for folder in PEERS.glob("lib/*/android"))
    environment = {"PATH": f"{home}:/usr/bin:/bin", "HOME": str(home), "LD_LIBRARY_PATH": libraries}
    with subprocess.Popen([*AS_NOBODY, *command], env=environment | settings, cwd=home) as process:
        try:
            assert any(is_listening(address) for _ in Deadline(30).attempts())
            yield
        finally:
            process.kill()


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(split_address(address)) == 0


@pytest.fixture(scope="module")
def attach(home):
    """Starts both peers, and gives a function that attaches a phone to the server."""

    def attach(address):
        request = f"host:connect:{address}"
        with socket.create_connection(split_address(SERVER), 30) as connection:
            connection.sendall(f"{len(request):04x}{request}".encode())
            assert connection.makefile("rb").read().startswith(b"OKAY")
        link = ServerLink(SERVER, address)
        for _ in Deadline(30).attempts():  # Signing in goes on after that answer.
            with contextlib.suppress(PhoneError):
                return link.shell("echo", Deadline(30))
        pytest.fail(f"the adb server did not get into {address}")

    server = [PEERS / "bin/adb", "-P", SERVER.split(":")[1], "server", "nodaemon"]
    with (
        serving(ADBD, [PEERS / "sbin/adbd"], home, ADBD_PORT=ADBD.split(":")[1]),
        serving(SERVER, server, home, ADB_MDNS="0", ADB_EMU="0", ADB_USB="0"),
    ):
        attach(ADBD)
        yield attach


@pytest.fixture(params=[None, SERVER], ids=["direct", "server"])
def server(request, attach):
    return request.param


@pytest.fixture
def link(server, key_path):
    link = ServerLink(server, ADBD) if server else DirectLink(TcpWire(ADBD, 30), key_path, Timeouts())
    with contextlib.closing(link):
        yield link


def test_files_and_their_errors(link, home):
    deadline = Deadline(60)
    link.push(TWO_MIB, f"{home}/large", deadline)
    assert (home / "large").read_bytes() == link.pull(f"{home}/large", deadline) == TWO_MIB
    with fails("copy failed", "No such file"):
        link.pull(f"{home}/missing", deadline)
    (home / "readonly").mkdir(0o555, exist_ok=True)
    with fails("copy failed", "Permission denied"):
        link.push(TWO_MIB, f"{home}/readonly/large", deadline)


def test_commands_from_many_threads_beside_an_idle_stream_and_a_refused_one(link):
    deadline = Deadline(60)
    with contextlib.closing(link.open("exec:sleep 60", deadline)), ThreadPoolExecutor(4) as pool:
        with pytest.raises(ServiceRefusedError):
            link.open("localabstract:nobody", deadline)
        answers = list(pool.map(lambda n: link.shell(f"echo {n}", deadline), range(40)))
    assert answers == [str(n) for n in range(40)]


def test_the_app_records_through_adbd(server, home, key_path, desktop_app, monkeypatch):
    name = random.randbytes(8).hex()
    monkeypatch.setattr(app.secrets, "token_hex", lambda _: name)
    monkeypatch.setattr(app, "STAGED_APK", f"{home}/staged.apk")
    (home / "base.apk").unlink(missing_ok=True)

    def run_app():
        with listener.accept()[0] as host:
            command = [*desktop_app, "create", "resume", "connect 2000"]
            subprocess.run(command, stdin=host, stdout=host, check=True, timeout=60)

    with (
        socket.create_server(f"\0micbench-{name}", family=socket.AF_UNIX) as listener,
        ThreadPoolExecutor() as pool,
    ):
        listener.settimeout(30)
        running = pool.submit(run_app)
        with AndroidPhone(ADBD, key_path=key_path, server=server) as phone:
            assert phone.connect().model == "Debian"
            for _ in range(2):
                phone.start()
                assert any(phone.is_live() for _ in Deadline(30).attempts())
                assert_counts_on(phone.stop().samples)
        running.result()
    assert (home / "base.apk").read_bytes() == app.APK.read_bytes()


def test_the_adb_server_signs_in_to_the_emulator_and_records(attach, emulator, clock):
    address = f"127.0.0.1:{emulator.port}"
    attach(address)
    assert emulator.trusted_keys
    with AndroidPhone(address, server=SERVER) as phone:
        assert_counts(take(phone, clock, 20), 20)
        emulator.faults.inject("app_closed", times=1)
        with fails("app closed"):
            take(phone, clock)
        assert_counts(take(phone, clock), 1)


def test_a_serial_that_the_server_does_not_know(attach):
    with fails("offline", "not found.*adb devices"):
        AndroidPhone("ZY22", server=SERVER).connect()
