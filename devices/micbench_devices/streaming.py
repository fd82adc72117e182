"""What the Android and browser recorders share: a session that is dropped on any error, and set up again."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, Self

from micbench_devices.deadline import Timeouts
from micbench_devices.protocol import Session
from micbench_devices.recorder import PhoneError, PhoneInfo, Recording


class StreamingRecorder(ABC):
    """A `Recorder`. Use it from one thread at a time."""

    timeouts = Timeouts()
    closed_by_phone: ClassVar[tuple[str, str]]  # Status and message.
    link_cure: ClassVar[str]

    def __init__(self, name: str, source: str, timeouts: Timeouts | None) -> None:
        self.name = name
        self.source = source
        self.timeouts = timeouts or self.timeouts
        self._session: Session | None = None
        self._info: PhoneInfo | None = None

    @abstractmethod
    def _set_up(self) -> PhoneInfo:
        """Leave a session that is ready to record in `_session`."""

    def connect(self) -> PhoneInfo:
        with contextlib.suppress(PhoneError):
            if self._info and self._in_session(_is_ready):
                return self._info
        self._drop()
        with self._explaining_failures():
            self._info = self._set_up()
            return self._info

    def live_s(self) -> float:
        return self._in_session(lambda session: session.live_s(self.source))

    def start(self) -> None:
        self._in_session(lambda session: session.start(self.source))

    def is_live(self) -> bool:
        """Whether the microphone has delivered sound since `start`."""
        return self._in_session(Session.is_live)

    def peek(self) -> Recording:
        return self._in_session(Session.peek)

    def stop(self) -> Recording:
        return self._in_session(Session.stop)

    def close(self) -> None:
        self._drop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _drop(self) -> None:
        if self._session:
            self._session.close()
        self._session = self._info = None

    def _in_session[Result](self, action: Callable[[Session], Result]) -> Result:
        with self._explaining_failures():
            if not self._session:
                raise PhoneError("not connected", "call connect() first, and again after any error")
            return action(self._session)

    @contextlib.contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._drop()  # After Ctrl-C too, which may leave a record half read.
            if not isinstance(error, PhoneError | EOFError | OSError):
                raise
            status, message = self._explain(error)
            raise PhoneError(status, f"{self.name}: {message}.") from error

    def _explain(self, error: Exception) -> tuple[str, str]:
        if isinstance(error, PhoneError):
            return error.status, str(error)
        if isinstance(error, EOFError):
            return self.closed_by_phone
        if isinstance(error, TimeoutError):
            return "no answer", f"the phone did not answer in time. {self.link_cure}"
        return "disconnected", f"the link was lost ({error}). {self.link_cure}"


def _is_ready(session: Session) -> bool:
    session.discard_take()
    return session.status().get("state") == "ready"
