"""A VISA connection on which every exchange has a deadline and no reply is ever taken for another's."""

import contextlib
import socket
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from .errors import InstrumentError, LinkError, SettingError
from .traffic import FAILED, RECEIVED, SENT, log_traffic
from .visa_library import PYTHONS, open_resource

# Above this, some PyVISA-py releases garble a USB write.
SAFE_MESSAGE_BYTES = 480
BROKEN_USB_RELEASES = ((0, 7, 2), (0, 8, 1))
HANG_UP_S = 0.25
UPLOAD_BYTES_PER_S = 100_000


class VisaLink:
    """A connection to a VISA address. `connect` first, and again whenever `in_step` is false."""

    def __init__(self, resource: str, visa_library: str | None, timeout_s: float) -> None:
        self.resource = resource
        self._named_library, self._library = visa_library, visa_library or ""
        self._timeout_s = timeout_s
        self._session: Any = None
        self._socket: socket.socket | None = None
        self.in_step = False  # False after a failure or Ctrl-C, when a late reply may still come.

    def connect(self) -> None:
        self.close()
        with self._exchange():
            self._session, self._library = open_resource(self.resource, self._named_library, self._timeout_s)
            self._session.timeout = round(1000 * self._timeout_s)
            self._session.read_termination = self._session.write_termination = "\n"
            self._session.encoding = "latin-1"
            # PyVISA-py cannot switch Nagle's delay off or time a write out, so do both on its socket.
            backend = getattr(self._session.visalib, "sessions", {}).get(self._session.session)
            if isinstance(interface := getattr(backend, "interface", None), socket.socket):
                self._socket = interface
                interface.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                interface.settimeout(self._timeout_s)

    def write(self, message: str) -> None:
        with self._exchange():
            self._send(message)

    def query(self, message: str) -> str:
        with self._exchange():
            self._send(message)
            # PyVISA-py would spin on a closed socket until the timeout.
            if self._socket and not self._socket.recv(1, socket.MSG_PEEK):
                raise ConnectionError("it closed the connection")
            reply = self._session.read().strip()
            log_traffic(self.resource, RECEIVED, reply)
            if "Welcome" in reply or "33500>" in reply:
                raise SettingError(f"{self.resource} is the generator's telnet port. Use port 5025")
        return reply

    def upload(self, command: str, payload: bytes, then: str) -> str:
        """Send a command that ends in a binary block, then the query that confirms it."""
        size = str(len(payload))
        message = f"{command}#{len(size)}{size}".encode() + payload + b"\n"
        self._refuse_broken_usb(len(message))
        with self._exchange():
            log_traffic(self.resource, SENT, f"{command}<{size} bytes>")
            self._set_timeout(self._timeout_s + len(payload) / UPLOAD_BYTES_PER_S)
            (self._socket.sendall if self._socket else self._session.write_raw)(message)
        reply = self.query(then)
        self._set_timeout(self._timeout_s)
        return reply

    def close(self) -> None:
        session, self._session = self._session, None
        connection, self._socket = self._socket, None
        if connection and not self.in_step:
            # Let a message still under way take effect now: it could be OUTP ON, and must not
            # overtake an OUTP OFF on the next connection.
            with contextlib.suppress(OSError):
                connection.settimeout(HANG_UP_S)
                connection.shutdown(socket.SHUT_WR)
                for _ in range(4):
                    connection.recv(65536)
        self.in_step = False
        if session is not None:
            with contextlib.suppress(Exception):
                session.close()

    def _send(self, message: str) -> None:
        log_traffic(self.resource, SENT, message)
        self._session.write(message)

    def _set_timeout(self, seconds: float) -> None:
        self._session.timeout = round(1000 * seconds)
        if self._socket:
            self._socket.settimeout(seconds)

    def _refuse_broken_usb(self, message_bytes: int) -> None:
        if self._is_usb and self._library.endswith(PYTHONS) and message_bytes > SAFE_MESSAGE_BYTES:
            release = version("pyvisa-py")
            first, last = BROKEN_USB_RELEASES
            if first <= tuple(int(part) for part in release.split(".")[:3] if part.isdigit()) <= last:
                raise SettingError(
                    f"PyVISA-py {release} garbles long USB writes, so it cannot upload a waveform. "
                    "Connect the generator by LAN, or use the maker's VISA library"
                )

    @property
    def _is_usb(self) -> bool:
        return self.resource.upper().startswith("USB")

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[None]:
        self.in_step = False
        try:
            yield
        except InstrumentError:
            raise
        except Exception as error:  # PyVISA-py also raises OSError, RPC errors and bare Exception.
            cure = (
                "Check its power and its cable, and that no other program has it open. Or connect it by LAN"
                if self._is_usb
                else "Check its power, its LAN cable and its address"
            )
            cause = str(error) or type(error).__name__
            log_traffic(self.resource, FAILED, cause)
            raise LinkError(f"no answer from the generator at {self.resource} ({cause}). {cure}") from error
        self.in_step = True
