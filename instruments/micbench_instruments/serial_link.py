"""A serial port, or any pyserial URL, whose failures name the instrument."""

import contextlib
import time
from collections.abc import Iterator

import serial
from serial.urlhandler import protocol_socket

from .errors import LinkError, SettingError
from .traffic import FAILED, RECEIVED, SENT, log_traffic

WRITE_TIMEOUT_S = 2
POLL_S = 0.2
LOGGED_BYTES = 64  # To an entry of the log.


class SerialLink:
    def __init__(self, what: str, port: str, baud_rate: int) -> None:
        self.name = f"{what} on {port}"
        self._unlogged = b""
        with self._failures():
            try:
                self._port = serial.serial_for_url(port, baud_rate, write_timeout=WRITE_TIMEOUT_S)
            except ValueError as error:
                raise SettingError(
                    f"cannot open {self.name} ({error}). Name it like COM3 or /dev/ttyUSB0"
                ) from error

    def write(self, data: bytes) -> None:
        self._log_received()
        log_traffic(self.name, SENT, data)
        with self._failures():
            self._port.write(data)

    def read_byte(self, timeout_s: float) -> bytes:
        """Empty after the timeout."""
        with self._failures():
            if self._port.timeout != timeout_s:
                self._port.timeout = timeout_s
            byte = self._port.read(1)
        self._unlogged += byte
        if byte == b"\n" or len(self._unlogged) >= LOGGED_BYTES:
            self._log_received()
        return byte

    def lines(self, timeout_s: float) -> Iterator[str]:
        """The lines that arrive within that time."""
        deadline = time.monotonic() + timeout_s
        line = b""
        while time.monotonic() < deadline:
            line += self.read_byte(min(POLL_S, timeout_s))
            if line.endswith(b"\n"):
                yield line.decode("latin-1").strip()
                line = b""

    def close(self) -> None:
        self._log_received()
        if isinstance(self._port, protocol_socket.Serial) and self._port.is_open:
            # Its own close() sleeps for 0.3 s.
            self._port.is_open = False
            self._port._socket.close()
        with contextlib.suppress(OSError):
            self._port.close()

    def _log_received(self) -> None:
        if self._unlogged:
            log_traffic(self.name, RECEIVED, self._unlogged)
        self._unlogged = b""

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            log_traffic(self.name, FAILED, str(error))
            raise LinkError(
                f"cannot reach {self.name} ({error}). Check its cable, that no other program has the port "
                "open and, on Linux, that you are in the dialout group"
            ) from error
