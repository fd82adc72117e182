"""ADB through an adb server that is already running. It is never started or stopped from here.

A request is its length in four hex digits and its text. The answer is OKAY, or FAIL and a text of that form.
Client libraries start a server when none answers, and that server would seize every USB phone.
"""

import contextlib
import socket

from micbench_devices.adb.link import Link, ServiceRefusedError, unauthorised
from micbench_devices.adb.tcp import SocketStream, split_address
from micbench_devices.deadline import Deadline
from micbench_devices.recorder import PhoneError
from micbench_devices.stream import Stream

SHORTEST_TIMEOUT_S = 0.001  # Zero would make the socket non-blocking.


class ServerLink(Link):
    """The link to the phone that the server at "HOST:PORT" knows by this serial."""

    def __init__(self, server: str, serial: str) -> None:
        self._server = server
        self._serial = serial

    def open(self, service: str, deadline: Deadline) -> Stream:
        stream = self._connect(deadline)
        with contextlib.ExitStack() as unless_opened:
            unless_opened.callback(stream.close)
            if (refusal := _request(stream, f"host:transport:{self._serial}", deadline)) is not None:
                if "unauthorized" in refusal or "authorizing" in refusal:
                    raise unauthorised()
                raise PhoneError(
                    "offline",
                    f"the adb server says: {refusal}. Use a serial that 'adb devices' lists as 'device'",
                )
            if (refusal := _request(stream, service, deadline)) is not None:
                raise ServiceRefusedError(f"the phone refused {service}: {refusal}")
            unless_opened.pop_all()
        return stream

    def close(self) -> None:
        """Each stream is a connection of its own."""

    def _connect(self, deadline: Deadline) -> Stream:
        try:
            connection = socket.create_connection(
                split_address(self._server), max(deadline.left_s, SHORTEST_TIMEOUT_S)
            )
        except OSError as error:
            raise PhoneError(
                "no adb server", f"no adb server answers at {self._server}. Start one with 'adb start-server'"
            ) from error
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return SocketStream(connection)


def _request(stream: Stream, request: str, deadline: Deadline) -> str | None:
    """Returns the server's reason if it refuses."""
    text = request.encode()
    stream.write(b"%04x%b" % (len(text), text), deadline)
    try:
        verdict = stream.read(4, deadline)
        if verdict == b"OKAY":
            return None
        if verdict == b"FAIL":
            return stream.read(int(stream.read(4, deadline), 16), deadline).decode(errors="replace")
    except (EOFError, ValueError) as error:
        raise ConnectionError("the adb server broke off its answer") from error
    raise ConnectionError("what answered is no adb server")
