"""ADB straight to a phone, on adb-shell's messages and keys.

adb-shell's `AdbDevice` cannot open an app's socket, waits out a refused stream, and blocks or loses messages
when two streams share a link. Here one thread reads the link and hands each packet to its stream.
"""

import contextlib
import itertools
import queue
import struct
import threading
from pathlib import Path
from typing import NamedTuple, Protocol

from adb_shell import constants as adb
from adb_shell.adb_message import AdbMessage, checksum

from micbench_devices.adb.key import load_key
from micbench_devices.adb.link import Link, ServiceRefusedError, unauthorised
from micbench_devices.deadline import Deadline, Timeouts
from micbench_devices.recorder import PhoneError
from micbench_devices.stream import Stream

VERSION = 0x01000001  # Lets a newer phone leave out checksums.
STLS = b"STLS"
HEADER = struct.Struct("<4s5I")
TOKEN_BYTES = 20


class Wire(Protocol):
    def read(self, size: int) -> bytes:
        """Up to `size` bytes; none if the phone stays quiet for a while."""

    def write(self, header: bytes, payload: bytes) -> None: ...

    def close(self) -> None: ...


class Packet(NamedTuple):
    command: bytes
    arg0: int
    arg1: int
    payload: bytes


def read_packet(wire: Wire) -> Packet:
    command, arg0, arg1, size, total, magic = HEADER.unpack(_read_exactly(wire, HEADER.size))
    if magic != int.from_bytes(command, "little") ^ 0xFFFFFFFF or size > adb.MAX_ADB_DATA:
        raise ConnectionError("what answered does not speak ADB")
    payload = _read_exactly(wire, size)
    if total and total != checksum(payload):
        raise ConnectionError("a packet was damaged")
    return Packet(command, arg0, arg1, payload)


def _read_exactly(wire: Wire, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        data += wire.read(size - len(data))
    return bytes(data)


class DirectLink(Link):
    def __init__(self, wire: Wire, key_path: Path, timeouts: Timeouts) -> None:
        self._wire = wire
        self._sending = threading.Lock()
        self._ids = itertools.count(1)
        self._streams: dict[int, _AdbStream] = {}
        self._greetings: queue.SimpleQueue[Packet | OSError] = queue.SimpleQueue()
        self.max_payload_bytes = 0
        threading.Thread(target=self._receive, daemon=True).start()
        try:
            self.max_payload_bytes = self._authenticate(key_path, timeouts)
        except BaseException:
            self.close()
            raise

    def open(self, service: str, deadline: Deadline) -> Stream:
        stream = _AdbStream(self, next(self._ids))
        self._streams[stream.local_id] = stream
        try:
            self.send(adb.OPEN, stream.local_id, 0, service.encode() + b"\0")
            stream.wait_for_okay(deadline)
        except EOFError:
            raise ServiceRefusedError(f"the phone refused {service}") from None
        return stream

    def close(self) -> None:
        self._wire.close()

    def send(self, command: bytes, arg0: int, arg1: int, payload: bytes = b"") -> None:
        with self._sending:
            self._wire.write(AdbMessage(command, arg0, arg1, payload).pack(), payload)

    def close_stream(self, stream: _AdbStream) -> None:
        if self._streams.pop(stream.local_id, None):
            with contextlib.suppress(OSError):
                self.send(adb.CLSE, stream.local_id, stream.remote_id)

    def _authenticate(self, key_path: Path, timeouts: Timeouts) -> int:
        key = load_key(key_path)
        try:
            answer = self._greet(timeouts.reply_s, adb.CNXN, VERSION, adb.MAX_ADB_DATA, b"host::\0")
        except OSError as error:
            raise PhoneError(
                "offline", f"no ADB answer ({error}). Check the address, or replug the phone and unlock it"
            ) from error
        if answer.command == STLS:
            raise PhoneError(
                "needs TLS",
                "this is Android's Wireless debugging port, which needs TLS. Pair with 'adb pair' and go "
                "through the adb server, or run 'adb tcpip 5555' over a cable and use port 5555",
            )
        if answer.command == adb.AUTH and len(answer.payload) == TOKEN_BYTES:
            answer = self._greet(timeouts.reply_s, adb.AUTH, adb.AUTH_SIGNATURE, 0, key.Sign(answer.payload))
        if answer.command == adb.AUTH:
            with contextlib.suppress(TimeoutError):
                public_key = key.GetPublicKey() + b"\0"
                answer = self._greet(timeouts.person_s, adb.AUTH, adb.AUTH_RSAPUBLICKEY, 0, public_key)
        if answer.command != adb.CNXN:
            raise unauthorised()
        return min(max(answer.arg1, adb.MAX_LEGACY_ADB_DATA), adb.MAX_ADB_DATA)

    def _greet(self, timeout_s: float, command: bytes, arg0: int, arg1: int, payload: bytes) -> Packet:
        self.send(command, arg0, arg1, payload)
        try:
            answer = self._greetings.get(timeout=timeout_s)
        except queue.Empty:
            raise TimeoutError("timed out") from None
        if isinstance(answer, OSError):
            raise answer
        return answer

    def _receive(self) -> None:
        try:
            while True:
                self._dispatch(read_packet(self._wire))
        except OSError as error:
            self.close()  # Later calls fail at once.
            self._greetings.put(error)
            for stream in list(self._streams.values()):
                stream.end(error)

    def _dispatch(self, packet: Packet) -> None:
        if packet.command in (adb.CNXN, adb.AUTH, STLS):
            self._greetings.put(packet)
        elif not (stream := self._streams.get(packet.arg1)):
            return  # Sent before the phone learnt that we had closed the stream.
        elif packet.command == adb.OKAY:
            stream.acknowledge(packet.arg0)
        elif packet.command == adb.WRTE:
            stream.feed(packet.payload)
            self.send(adb.OKAY, stream.local_id, stream.remote_id)
        elif packet.command == adb.CLSE:
            self._streams.pop(stream.local_id, None)
            stream.end(EOFError())


class _AdbStream(Stream):
    def __init__(self, link: DirectLink, local_id: int) -> None:
        super().__init__()
        self._link = link
        self.local_id = local_id
        self.remote_id = 0
        self._acknowledged = False

    def acknowledge(self, remote_id: int) -> None:
        with self._changed:
            self.remote_id = remote_id
            self._acknowledged = True
            self._changed.notify_all()

    def wait_for_okay(self, deadline: Deadline) -> None:
        self._wait_for(lambda: self._acknowledged, deadline)

    def write(self, data: bytes, deadline: Deadline) -> None:
        step = self._link.max_payload_bytes
        for start in range(0, len(data), step):
            self.wait_for_okay(deadline)  # ADB allows one packet in flight.
            if self._ending:
                return  # Reading gives the phone's last words, then the reason.
            self._acknowledged = False
            self._link.send(adb.WRTE, self.local_id, self.remote_id, data[start : start + step])

    def close(self) -> None:
        self._link.close_stream(self)
