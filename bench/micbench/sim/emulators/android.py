"""An Android phone on a TCP port: adbd, a shell, and the recorder app once it is installed and started."""

import contextlib
import socket
from collections.abc import Callable

from micbench.sim.emulators.adbd import AdbConnection, Channel, PublicKey, Service
from micbench.sim.emulators.adbd_sync import SyncService
from micbench.sim.emulators.android_app import TAKE_FAULTS, RecorderApp
from micbench.sim.emulators.android_shell import AndroidShell
from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.server import LoopbackServer
from micbench.sim.ports import Clock, Handset

SOURCES = {"mic", "camcorder", "voice_recognition", "voice_communication", "unprocessed"}
# Each gets its chance when a host connects or sets the app up; "offline" also at the microphone.
SETUP_FAULTS = (
    "offline",
    "unauthorised",
    "wireless_debugging",
    "install_blocked",
    "install_prompt",
    "grant_blocked",
    "screen_locked",
    "pin_locked",
)


class AndroidEmulator:
    take_faults: tuple[str, ...] = (*TAKE_FAULTS, "rebooted")

    def __init__(self, clock: Clock, handset: Handset, *, max_payload: int = 2**20) -> None:
        self.clock = clock
        self.handset = handset
        self.faults = Faults(*SETUP_FAULTS, *self.take_faults)
        self.shell = AndroidShell(handset, self.faults)
        self.trusted_keys: set[PublicKey] = set()
        self.sources = set(SOURCES)
        self.effects = {"noise_suppressor": "off", "automatic_gain_control": "absent"}
        self._max_payload = max_payload
        self._app: RecorderApp | None = None
        self._app_channel: Channel | None = None
        self._refused_socket: str | None = None
        self._server = LoopbackServer(self._serve)
        self.port = self._server.port

    @property
    def recording(self) -> bool:
        """Whether the screen shows RECORDING."""
        return self._app is not None and self._app.recording

    @property
    def microphone_is_open(self) -> bool:
        """Whether the screen shows RECORDING or MIC IS ON."""
        return self._app is not None and self._app.microphone_is_open

    def close(self) -> None:
        self._server.close()

    def status(self) -> dict[str, str]:
        if not self.shell.may_record:
            return {"state": "no_permission"}
        return {"state": "hidden" if self.shell.app_is_behind_lock_screen else "ready"}

    def settings(self, source: str) -> dict[str, str] | None:
        if self.faults.strikes("offline"):
            raise ConnectionError("offline")
        encoding = "f32le" if source == "unprocessed" else "s16le"
        return {"encoding": encoding, "input": "built_in", **self.effects} if source in self.sources else None

    def break_off(self, fault: str) -> None:
        if fault == "app_closed":
            self._quit_app()
            return
        if fault == "rebooted":
            self.shell.reboot()
        self._server.drop_connections()

    def _serve(self, link: socket.socket) -> None:
        if not self.faults.strikes("offline"):
            AdbConnection(
                link,
                self._find_service,
                banner="device::ro.product.name=simulated;ro.product.model=simulated;features=cmd",
                trusted_keys=self.trusted_keys,
                faults=self.faults,
                max_payload=self._max_payload,
            ).serve()

    def _find_service(self, name: str) -> Callable[[Channel], Service | None] | None:
        kind, _, argument = name.partition(":")
        if kind in ("shell", "exec"):
            return lambda channel: self._run(argument, channel)
        if name == "sync:":
            return lambda channel: SyncService(channel, self.shell.files)
        if kind == "localabstract" and argument == self.shell.app_socket:
            if self._refused_socket == argument:
                return self._start_app
            self._refused_socket = argument  # `am start` returns before the app listens.
        return None

    def _run(self, command: str, channel: Channel) -> None:
        socket_before = self.shell.app_socket
        output = self.shell.run(command)
        if self.shell.app_socket != socket_before:
            self._quit_app()
        if output is not None:
            channel.send(output.encode())
            channel.finish()

    def _start_app(self, channel: Channel) -> RecorderApp:
        self._app_channel = channel
        self._app = RecorderApp(self, channel.send, channel.connection.lock)
        return self._app

    def _quit_app(self) -> None:
        channel, self._app_channel = self._app_channel, None
        if channel:
            with contextlib.suppress(OSError):  # Its host may be long gone.
                channel.finish()
