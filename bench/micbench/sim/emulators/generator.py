"""A Keysight, Siglent or Rigol generator on a raw SCPI socket. Its channel 1 feeds the amplifier."""

import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from micbench.sim.emulators import scpi
from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.keysight import Keysight
from micbench.sim.emulators.rigol import Rigol
from micbench.sim.emulators.server import LoopbackServer
from micbench.sim.emulators.siglent import Siglent
from micbench.sim.ports import Clock, Drive

FIRMWARES = {model: firmware for firmware in (Keysight, Siglent, Rigol) for model in firmware.models}
USUAL_MODELS = {"keysight": "33522B", "siglent": "SDG1032X", "rigol": "DG1062Z"}
LATENCY_S = (0.002, 0.006)
UPLOAD_BYTES_PER_S = 1e6
HANG_UP_S = 0.2  # Real time, for noticing that the only client has just left.


@dataclass(frozen=True)
class Timing:
    """What the generator takes on top of the link's few milliseconds for each message."""

    command_s: float = 0.0  # For each command or query in a message.
    relay_s: float = 0.0  # For switching the output on or off.


LAB_TIMING = Timing()
OFFICE_TIMING = Timing(command_s=0.003, relay_s=0.020)


class GeneratorEmulator:
    """A fault's chance is a message, except a frequency for `clamped_value` and OUTP ON for `overload`."""

    def __init__(
        self,
        clock: Clock,
        on_drive: Callable[[Drive], None],
        *,
        model: str = "33522B",
        seed: int = 0,
        timing: Timing = LAB_TIMING,
        one_connection: bool = False,
    ) -> None:
        self.one_connection = one_connection  # As over USB: a second client is turned away.
        self._claim = threading.Lock()
        self.faults = Faults("dropped_link", "late_reply", "clamped_value", "overload", "unreachable")
        self._clock, self._on_drive, self._timing = clock, on_drive, timing
        self._relay_closed = False
        self.firmware = FIRMWARES[model](model, self.faults, clock.monotonic)
        self._channel = self.firmware.channels[0]
        self._published = self._fingerprint(Drive())
        self._lock = threading.Lock()
        self.reseed(seed)
        self._server = LoopbackServer(self._serve)
        self.port = self._server.port
        if isinstance(self.firmware, Rigol):
            clock.on_advance(self._publish_late_settings)

    @property
    def output_on(self) -> bool:
        return self._channel.values["output"]

    def press_output_key(self) -> None:
        """The front panel's key, which toggles the output and queues no error."""
        with self._lock:
            self._channel.set("output", not self.output_on)
            self._relay_closed = self.output_on
            self._publish()

    def reseed(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def close(self) -> None:
        self._server.close()

    def _serve(self, connection: socket.socket) -> None:
        if not self.one_connection:
            self._converse(connection)
        elif self._claim.acquire(timeout=HANG_UP_S):
            try:
                self._converse(connection)
            finally:
                self._claim.release()

    def _converse(self, connection: socket.socket) -> None:
        overdue = b""
        with connection.makefile("rb") as stream:
            while True:
                message = scpi.read_message(stream)
                if self.faults.strikes("unreachable") or self.faults.strikes("dropped_link"):
                    return
                answer = self._execute(message)
                reply, overdue = overdue + (f"{answer}\n".encode() if answer else b""), b""
                if reply and self.faults.strikes("late_reply"):
                    overdue = reply  # It comes after the next message, and looks like the answer to that.
                else:
                    connection.sendall(reply)

    def _execute(self, message: scpi.Message) -> str | None:
        with self._lock:
            latency_s = self._random.uniform(*LATENCY_S)
            before_s = latency_s * self._random.uniform(0.3, 0.9)
            self._clock.sleep(before_s + sum(map(len, message.blocks)) / UPLOAD_BYTES_PER_S)
            answer = self.firmware.execute(message, self._finish_command)
            self._publish()
            self._clock.sleep(latency_s - before_s)
        return answer

    def _finish_command(self) -> None:
        switched, self._relay_closed = self.output_on != self._relay_closed, self.output_on
        if busy_s := self._timing.command_s + switched * max(self._timing.relay_s, self.firmware.relay_s):
            self._clock.sleep(busy_s)
            self._publish()

    def _publish_late_settings(self) -> None:
        if self._lock.acquire(blocking=False):  # Otherwise a message is under way, which ends by publishing.
            try:
                self._publish()
            finally:
                self._lock.release()

    def _publish(self) -> None:
        drive = self.firmware.drive()
        if (fingerprint := self._fingerprint(drive)) != self._published:
            self._published = fingerprint
            self._on_drive(drive)

    def _fingerprint(self, drive: Drive) -> dict:
        """Publishing a waveform restarts it, so that happens only on a change or a trigger."""
        start = None if drive.waveform is None else (id(drive.waveform), self.firmware.started_s())
        return vars(drive) | {"waveform": start}
