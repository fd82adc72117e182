"""A phone's end of the ADB wire protocol. It hangs up on anything that adbd would not take."""

import base64
import itertools
import secrets
import socket
import struct
import threading
from collections.abc import Callable
from typing import Protocol

from micbench.sim.emulators.faults import Faults

HEADER = struct.Struct("<4s5I")
VERSION_WITHOUT_CHECKSUMS = 0x01000001
TOKEN, SIGNATURE, PUBLIC_KEY = 1, 2, 3
KEY = struct.Struct("<II256s256sI")
SHA1_DIGEST_INFO = bytes.fromhex("3021300906052b0e03021a05000414")

PublicKey = tuple[int, int]  # Modulus and exponent.


class ProtocolError(ConnectionError):
    pass


class Service(Protocol):
    def receive(self, data: bytes) -> None: ...

    def close(self) -> None: ...


def parse_public_key(payload: bytes) -> PublicKey:
    try:
        encoded = payload.rstrip(b"\0").split(b" ")[0]
        words, inverse, modulus, r_squared, exponent = KEY.unpack(base64.b64decode(encoded, validate=True))
    except (ValueError, struct.error) as error:
        raise ProtocolError("not a public key") from error
    n = int.from_bytes(modulus, "little")
    if words != 64 or (inverse * n + 1) % 2**32 or int.from_bytes(r_squared, "little") != 2**4096 % n:
        raise ProtocolError("inconsistent public key")
    return n, exponent


def _signed_by(key: PublicKey, signature: bytes, token: bytes) -> bool:
    """PKCS #1 v1.5, with the token standing in for a SHA-1 digest."""
    modulus, exponent = key
    expected = b"\0\1" + (b"\0" + SHA1_DIGEST_INFO + token).rjust(254, b"\xff")
    return pow(int.from_bytes(signature), exponent, modulus) == int.from_bytes(expected)


class Channel:
    """One stream, as its service sees it. What it sends goes out a packet at a time, each after an OKAY."""

    def __init__(self, connection: AdbConnection, own_id: int, host_id: int) -> None:
        self.connection = connection
        self.ids = (own_id, host_id)
        self.service: Service | None = None
        self._unsent = bytearray()
        self._may_send = self._finished = False

    def send(self, data: bytes) -> None:
        with self.connection.lock:
            self._unsent += data
            self._flush()

    def finish(self) -> None:
        with self.connection.lock:
            self._finished = True
            self._flush()

    def resume(self) -> None:
        self._may_send = True
        self._flush()

    def _flush(self) -> None:
        if self._unsent and self._may_send:
            size = self.connection.max_payload - 1  # Odd, so that packets split samples and records.
            self.connection.send(b"WRTE", *self.ids, bytes(self._unsent[:size]))
            del self._unsent[:size]
            self._may_send = False
        if self._finished and not self._unsent:  # Like adbd, it does not wait for the last OKAY.
            self.connection.close_channel(self)


class AdbConnection:
    """`open_service` says whether a name exists, by returning what starts it on a channel."""

    def __init__(
        self,
        link: socket.socket,
        open_service: Callable[[str], Callable[[Channel], Service | None] | None],
        *,
        banner: str,
        trusted_keys: set[PublicKey],
        faults: Faults,
        max_payload: int,
    ) -> None:
        self._link = link
        self._reader = link.makefile("rb")
        self._open_service = open_service
        self._banner = banner
        self._trusted_keys = trusted_keys
        self._faults = faults
        self.max_payload = max_payload
        self.lock = threading.RLock()
        self._checksums = True
        self._ids = itertools.count(1001)  # Unlike the host's, so that swapping the two fails.
        self._channels: dict[int, Channel] = {}

    def serve(self) -> None:
        try:
            self._handshake()
            while True:
                packet = self._read()
                with self.lock:
                    self._dispatch(*packet)
        finally:
            self._reader.close()
            with self.lock:
                for channel in self._channels.values():
                    if channel.service:
                        channel.service.close()
                self._channels.clear()

    def send(self, command: bytes, arg0: int, arg1: int, payload: bytes = b"") -> None:
        checksum = sum(payload) if self._checksums else 0
        self._link.sendall(
            HEADER.pack(command, arg0, arg1, len(payload), checksum, _magic(command)) + payload
        )

    def close_channel(self, channel: Channel) -> None:
        if self._channels.pop(channel.ids[0], None):
            if channel.service:
                channel.service.close()
            self.send(b"CLSE", *channel.ids)

    def _read(self) -> tuple[bytes, int, int, bytes]:
        command, arg0, arg1, size, checksum, magic = HEADER.unpack(self._read_exactly(HEADER.size))
        if magic != _magic(command) or size > self.max_payload:
            raise ProtocolError("bad header")
        payload = self._read_exactly(size)
        if command == b"CNXN":
            self._checksums = arg0 < VERSION_WITHOUT_CHECKSUMS
        if (checksum or self._checksums) and checksum != sum(payload):
            raise ProtocolError("bad checksum")
        return command, arg0, arg1, payload

    def _read_exactly(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def _await(self, wanted: bytes) -> tuple[int, int, bytes]:
        while True:  # Before authentication everything else is ignored.
            command, arg0, arg1, payload = self._read()
            if command == wanted:
                return arg0, arg1, payload

    def _handshake(self) -> None:
        _, host_max_payload, _ = self._await(b"CNXN")
        if host_max_payload < 4096:
            raise ProtocolError("payload limit below the protocol's least")
        if self._faults.strikes("wireless_debugging"):
            self.send(b"STLS", 0x01000000, 0)
            self._await(b"STLS")
            raise ProtocolError("TLS is not emulated")
        self._authenticate(owner_accepts=not self._faults.strikes("unauthorised"))
        self.max_payload = min(self.max_payload, host_max_payload)
        self.send(b"CNXN", VERSION_WITHOUT_CHECKSUMS, self.max_payload, self._banner.encode())

    def _authenticate(self, owner_accepts: bool) -> None:
        if not owner_accepts:
            self._trusted_keys.clear()
        while True:
            token = secrets.token_bytes(20)
            self.send(b"AUTH", TOKEN, 0, token)
            kind, _, payload = self._await(b"AUTH")
            while kind == PUBLIC_KEY:
                key = parse_public_key(payload)
                if owner_accepts:
                    self._trusted_keys.add(key)
                    return
                kind, _, payload = self._await(b"AUTH")  # The dialog stays up, and the phone silent.
            if kind == SIGNATURE and any(_signed_by(key, payload, token) for key in list(self._trusted_keys)):
                return

    def _dispatch(self, command: bytes, host_id: int, own_id: int, payload: bytes) -> None:
        channel = self._channels.get(own_id)
        if command == b"OPEN":
            self._open(host_id, own_id, payload.rstrip(b"\0").decode(errors="replace"))
        elif command not in (b"OKAY", b"WRTE", b"CLSE"):
            raise ProtocolError(f"unexpected {command!r}")
        elif not channel or channel.ids[1] != host_id:
            if command == b"OKAY":
                self.send(b"CLSE", own_id, host_id)
        elif command == b"OKAY":
            channel.resume()
        elif command == b"CLSE":
            self.close_channel(channel)
        else:
            self.send(b"OKAY", *channel.ids)
            if channel.service:
                channel.service.receive(payload)

    def _open(self, host_id: int, delayed_ack: int, name: str) -> None:
        start = self._open_service(name) if host_id and not delayed_ack else None
        if not start:
            self.send(b"CLSE", 0, host_id)
            return
        channel = Channel(self, next(self._ids), host_id)
        self._channels[channel.ids[0]] = channel
        self.send(b"OKAY", *channel.ids)
        channel.resume()
        channel.service = start(channel)


def _magic(command: bytes) -> int:
    return int.from_bytes(command, "little") ^ 0xFFFFFFFF
