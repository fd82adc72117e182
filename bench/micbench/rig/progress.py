"""A run's progress: a line for each take and, on a terminal, a bar with the time left."""

import sys
import time
from collections.abc import Callable
from statistics import mean, median

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from micbench.rig.events import Answered, Event, Expected, Finished, Notice, Prompt, Stored
from micbench.runs.describing import describe_entry
from micbench.runs.records import Entry, TakeEntry
from micbench.runs.status import Status

RECENT_TAKES = 50  # The time left follows the pace of these.


def describe_time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


class Pace:
    """How long takes have taken, with the waits for the operator counted apart."""

    def __init__(self, now_s: Callable[[], float]) -> None:
        self._now_s = now_s
        self._mark_s: float | None = None  # The first take starts the clock, since setting up happens once.
        self._asked_s = 0.0
        self._takes_s: list[float] = []
        self._waits_s: list[float] = []

    def __call__(self, event: Event) -> None:
        now_s = self._now_s()
        match event:
            case Prompt():
                self._asked_s = now_s
            case Answered() if self._mark_s is not None:
                self._waits_s.append(now_s - self._asked_s)
                self._mark_s += now_s - self._asked_s
            case Stored(entry=TakeEntry(), is_new=True):
                if self._mark_s is not None:
                    self._takes_s.append(now_s - self._mark_s)
                self._mark_s = now_s

    def seconds_for(self, takes: int) -> float | None:
        """None until a whole take has been timed. Waits count by their median: a break adds little."""
        if not self._takes_s:
            return None
        waits_per_take = len(self._waits_s) / len(self._takes_s)
        return takes * (mean(self._takes_s[-RECENT_TAKES:]) + waits_per_take * median(self._waits_s or [0]))


class Progress:
    """A subscriber to a bench's events. Notices are printed even if progress is not shown.

    The bar is drawn only when an event comes, which is between takes. No thread draws it while sound plays.
    """

    def __init__(self, is_shown: bool, now_s: Callable[[], float] = time.monotonic) -> None:
        self._is_shown = is_shown
        self._pace = Pace(now_s)
        self._takes_done = self._takes_left = 0
        self._bar: Bar | None = None

    def __call__(self, event: Event) -> None:
        self._pace(event)
        self._hide_bar()
        match event:
            case Expected(takes=takes):
                self._takes_left = takes
            case Stored(entry=entry, is_new=is_new):
                if isinstance(entry, TakeEntry):
                    self._takes_done += 1
                    self._takes_left = max(self._takes_left - 1, 0)
                if not is_new:
                    return
                if self._is_shown:
                    print(self._line(entry), file=sys.stderr, flush=True)
            case Notice(text=text):
                print(text, file=sys.stderr, flush=True)
        if self._has_bar and not isinstance(event, Prompt | Finished):
            self._show_bar()

    @property
    def _has_bar(self) -> bool:
        return (
            self._is_shown
            and sys.stderr is not None
            and sys.stderr.isatty()
            and Console(file=sys.stderr).is_interactive
        )

    def _line(self, entry: Entry) -> str:
        clips = entry.clips.items() if isinstance(entry, TakeEntry) else ()
        faults = [f"{phone}: {clip.status}" for phone, clip in clips if clip.status != Status.OK]
        line = f"{entry.number:4}  {', '.join([describe_entry(entry), *faults])}"
        if self._takes_left and not self._has_bar:
            line += f"  ({self._takes_left} to go{self._time_left()})"
        return line

    def _time_left(self) -> str:
        seconds = self._pace.seconds_for(self._takes_left)
        return f", about {describe_time(seconds)} left" if seconds else ""

    def _show_bar(self) -> None:
        total = self._takes_done + self._takes_left
        text = f"{self._takes_done} of {total} takes{self._time_left()}"
        self._bar = Bar(
            BarColumn(),
            TextColumn(text if self._takes_left else f"{self._takes_done} takes so far"),
            console=Console(file=sys.stderr),
            auto_refresh=False,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # What a script prints then goes above the bar.
        )
        self._bar.add_task("", total=total if self._takes_left else None, completed=self._takes_done)
        self._bar.start()
        self._bar.console.show_cursor()  # Or a run that is killed would leave the terminal without one.

    def _hide_bar(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
