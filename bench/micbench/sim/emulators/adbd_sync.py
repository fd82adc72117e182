"""adbd's file transfer service, on files kept in memory."""

import stat
import struct
from collections.abc import Generator

from micbench.sim.emulators.adbd import Channel

HEADER = struct.Struct("<4sI")
MAX_PATH_BYTES = 1024
MAX_DATA_BYTES = 64 * 1024
WRITABLE = ("/data/local/tmp/", "/sdcard/")

Reader = Generator[int, bytes]  # Yields how many bytes it needs next, and is sent them.


class _RefusedError(Exception):
    pass


class SyncService:
    def __init__(self, channel: Channel, files: dict[str, bytes]) -> None:
        self._channel = channel
        self._files = files
        self._unread = bytearray()
        self._reader = self._serve()
        self._needed: int | None = next(self._reader)

    def receive(self, data: bytes) -> None:
        self._unread += data
        while self._needed is not None and len(self._unread) >= self._needed:
            piece = bytes(self._unread[: self._needed])
            del self._unread[: self._needed]
            try:
                self._needed = self._reader.send(piece)
            except StopIteration:
                self._needed = None
                self._channel.finish()

    def close(self) -> None:
        self._needed = None

    def _serve(self) -> Reader:
        try:
            while True:
                request, size = HEADER.unpack((yield HEADER.size))
                if request == b"QUIT":
                    return
                if size > MAX_PATH_BYTES:
                    raise _RefusedError("path too long")
                path = (yield size).decode(errors="replace")
                if request == b"SEND":
                    yield from self._store(path.rpartition(",")[0])
                elif request == b"RECV":
                    self._send_file(path)
                elif request == b"STAT":
                    mode_size_time = (
                        (stat.S_IFREG | 0o644, len(self._files[path]), 1)
                        if path in self._files
                        else (0, 0, 0)
                    )
                    self._channel.send(b"STAT" + struct.pack("<3I", *mode_size_time))
                else:
                    raise _RefusedError("unknown command")
        except _RefusedError as refusal:
            self._reply(b"FAIL", str(refusal).encode())

    def _store(self, path: str) -> Reader:
        if not path.startswith(WRITABLE):
            raise _RefusedError("couldn't create file: Permission denied")
        content = bytearray()
        while True:
            kind, size = HEADER.unpack((yield HEADER.size))
            if kind == b"DONE":
                break
            if kind != b"DATA" or size > MAX_DATA_BYTES:
                raise _RefusedError("invalid data message")
            content += yield size
        self._files[path] = bytes(content)
        self._reply(b"OKAY")

    def _send_file(self, path: str) -> None:
        if path not in self._files:
            raise _RefusedError("open failed: No such file or directory")
        content = self._files[path]
        for start in range(0, len(content), MAX_DATA_BYTES):
            self._reply(b"DATA", content[start : start + MAX_DATA_BYTES])
        self._reply(b"DONE")

    def _reply(self, kind: bytes, data: bytes = b"") -> None:
        self._channel.send(HEADER.pack(kind, len(data)) + data)
