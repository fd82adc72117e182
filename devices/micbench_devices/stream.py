"""A byte stream to a phone. A link's thread fills it, so a phone never waits for the bench to read."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable

from micbench_devices.deadline import Deadline

MAX_UNREAD_BYTES = 2**30  # Above the longest take: 20 minutes of four channels of floats.


class Stream(ABC):
    """Raises EOFError once the far end has closed it, and OSError when the link is lost or late."""

    def __init__(self) -> None:
        self._unread = bytearray()
        self._ending: Exception | None = None
        self._changed = threading.Condition()

    @abstractmethod
    def write(self, data: bytes, deadline: Deadline) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def feed(self, data: bytes) -> None:
        with self._changed:
            if len(self._unread) + len(data) > MAX_UNREAD_BYTES:
                self.end(ConnectionError("the phone sent more than a take can hold"))
            if not self._ending:
                self._unread += data
                self._changed.notify_all()

    def end(self, ending: Exception) -> None:
        """What has arrived can still be read."""
        with self._changed:
            self._ending = self._ending or ending
            self._changed.notify_all()

    def read(self, size: int, deadline: Deadline) -> bytes:
        with self._changed:
            self._wait_for(lambda: len(self._unread) >= size, deadline)
            data = bytes(self._unread[:size])
            del self._unread[:size]
            return data

    def read_to_end(self, deadline: Deadline) -> bytes:
        with self._changed:
            self._wait_for(lambda: isinstance(self._ending, EOFError), deadline)
            return self.read(len(self._unread), deadline)

    def _wait_for(self, condition: Callable[[], object], deadline: Deadline) -> None:
        with self._changed:
            self._changed.wait_for(lambda: condition() or self._ending, deadline.left_s)
            if not condition():
                raise self._ending or TimeoutError("timed out")
