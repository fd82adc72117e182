"""Ways to reach an emulator: by address, by bare socket, through VXI-11 and through a pseudo-terminal."""

import contextlib
import importlib.util
import os
import select
import socket
import struct
import threading

from hypothesis import settings

from micbench.sim.emulators.server import HOST
from tests.needs import need

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def peer(package):
    need(importlib.util.find_spec(package), f'{package} (pip install ".[peers]")')


def visa(server):
    return f"TCPIP0::{HOST}::{server.port}::SOCKET"


def url(server):
    return f"socket://{HOST}:{server.port}"


class Wire:
    def __init__(self, server):
        self.socket = socket.create_connection((HOST, server.port), timeout=10)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")

    def send(self, message):
        self.socket.sendall((message if isinstance(message, bytes) else message.encode()) + b"\n")

    def read(self):
        return self.replies.readline().decode().strip()

    def ask(self, message):
        self.send(message)
        return self.read()

    def errors(self):
        return list(iter(lambda: int(self.ask("SYST:ERR?").split(",")[0]), 0))

    def close(self):
        self.replies.close()
        self.socket.close()


def relay(server, tamper):
    """A connection handler that passes on each query, and returns `tamper(query, forward)`."""

    def serve(connection):
        with contextlib.closing(Wire(server)) as wire, connection.makefile("r") as messages:
            for message in messages:
                connection.sendall(f"{tamper(message.strip(), wire.ask)}\n".encode())

    return serve


def vxi11_to(server):
    """A connection handler that offers a raw SCPI socket as a VXI-11 core channel."""
    create_link, write, read = 10, 11, 12
    max_write_bytes, end, timed_out = 16_384, 4, 15

    def results(wire, procedure, arguments):
        if procedure == create_link:
            return struct.pack(">4I", 0, 1, 0, max_write_bytes)
        if procedure == write:
            (size,) = struct.unpack_from(">I", arguments, 16)
            wire.socket.sendall(arguments[20 : 20 + size])
            return struct.pack(">2I", 0, size)
        if procedure != read:
            return bytes(4)
        line = wire.replies.readline()
        return struct.pack(">3I", 0 if line else timed_out, end, len(line)) + line + bytes(-len(line) % 4)

    def serve(connection):
        with contextlib.closing(Wire(server)) as wire, connection.makefile("rb") as calls:
            while header := calls.read(4):
                call = calls.read(int.from_bytes(header) & 0x7FFFFFFF)
                xid, *_, procedure = struct.unpack_from(">6I", call)
                reply = struct.pack(">2I", xid, 1) + bytes(16) + results(wire, procedure, call[40:])
                connection.sendall(struct.pack(">I", len(reply) | 1 << 31) + reply)

    return serve


@contextlib.contextmanager
def pty_to(server):
    """The name of a real serial device, whose far end is the emulator."""
    import tty

    master, slave = os.openpty()
    tty.setraw(slave)
    wire, done = Wire(server), threading.Event()

    def copy():
        while not done.is_set():
            ready = select.select([master, wire.socket], [], [], 0.05)[0]
            if master in ready:
                wire.socket.sendall(os.read(master, 4096))
            if wire.socket in ready:
                os.write(master, wire.socket.recv(4096))

    thread = threading.Thread(target=copy, daemon=True)
    thread.start()
    try:
        yield os.ttyname(slave)
    finally:
        done.set()
        thread.join(10)
        wire.close()
        os.close(master)
        os.close(slave)
