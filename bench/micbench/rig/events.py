"""What happens on an open bench, as one stream that progress, the live report and scripts subscribe to."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from micbench.runs.records import Entry
from micbench.runs.run import Run
from micbench_instruments import Operator

_log = logging.getLogger("micbench")


@dataclass(frozen=True)
class Started:
    """The bench is open, and `run` is ready for its takes."""

    run: Run


@dataclass(frozen=True)
class Expected:
    """The script expects about this many more takes."""

    takes: int


@dataclass(frozen=True)
class Stored:
    """A take, a reading or an answer is on disk. One that a resume hands back is not new."""

    run: Run
    entry: Entry
    is_new: bool


@dataclass(frozen=True)
class Prompt:
    """The operator is about to be asked `text`. The run waits until `Answered`."""

    text: str
    action: str


@dataclass(frozen=True)
class Answered:
    """The last prompt is over."""


@dataclass(frozen=True)
class Notice:
    """Something that the operator should read, but need not answer."""

    text: str


@dataclass(frozen=True)
class Finished:
    """Nothing more will be taken. If it stopped early, `run.is_partial` is true."""

    run: Run


Event = Started | Expected | Stored | Prompt | Answered | Notice | Finished
Subscriber = Callable[[Event], object]


class Events:
    """One bench's stream. Subscribers are called in order, on the thread that measures, between takes."""

    def __init__(self) -> None:
        self._subscribers: list[Subscriber] = []

    def subscribe(self, subscriber: Subscriber) -> None:
        """Have `subscriber` called with every event from now on."""
        self._subscribers.append(subscriber)

    def publish(self, event: Event) -> None:
        for subscriber in self._subscribers:
            try:
                subscriber(event)
            except Exception:  # A broken display must not cost the run.
                _log.exception("A subscriber to the bench's events failed. The run goes on.")


_open_stream: ContextVar[Events | None] = ContextVar("events", default=None)


@contextlib.contextmanager
def event_stream() -> Iterator[Events]:
    """A new stream, which also carries the notices and prompts that arise within the block."""
    outer, events = _open_stream.get(), Events()
    _open_stream.set(events)
    try:
        yield events
    finally:
        _open_stream.set(outer)


def notify(text: str) -> None:
    """Publish a notice. With no bench open there is no stream, so it goes straight to stderr."""
    if events := _open_stream.get():
        events.publish(Notice(text))
    else:
        with contextlib.suppress(OSError):  # The terminal may be gone.
            print(text, file=sys.stderr, flush=True)


class _AnnouncedOperator(Operator):
    def __init__(self, operator: Operator, events: Events) -> None:
        self._operator, self._events, self.identity = operator, events, operator.identity

    def ask(self, prompt: str, action: str, **details: object) -> str:
        self._events.publish(Prompt(prompt, action))
        try:
            return self._operator.ask(prompt, action, **details)
        finally:
            self._events.publish(Answered())

    def close(self) -> None:
        self._operator.close()


def announced(operator: Operator) -> Operator:
    """The same operator, with its prompts published on the open bench's stream."""
    events = _open_stream.get()
    return _AnnouncedOperator(operator, events) if events else operator
