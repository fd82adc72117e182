"""A line per take, with the time left. Lines leave room for prompts, and read well in a log."""

import sys

from micbench.rig.events import Event, Expected, Notice, Started, Stored
from micbench.runs.records import OK, Answer, Entry, Reading, TakeEntry
from micbench_instruments import Clock


def describe_time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def describe(entry: Entry) -> str:
    words = [entry.label]
    if entry.peak_drive_vpp:
        words.append(f"{entry.peak_drive_vpp:.3g} Vpp")
    if entry.placement.distance_m:
        words.append(f"{entry.placement.distance_m:.2f} m")
    words += [
        f"{name} {value:g}" if isinstance(value, float) else value
        for name, value in entry.placement.axes.items()
    ]
    if isinstance(entry, Answer):
        words.append(f"{entry.prompt} {entry.answer}".strip())
    if entry.skipped_hz:
        words.append(f"{len(entry.skipped_hz)} carriers skipped for exposure")
    if isinstance(entry, Reading) and entry.level_db_spl is not None:
        words.append(f"{entry.level_db_spl:.1f} dB{entry.weighting}")
    if isinstance(entry, TakeEntry):
        words += [f"{phone}: {clip.status}" for phone, clip in entry.clips.items() if clip.status != OK]
    return ", ".join(words)


class Progress:
    """The subscriber that writes to the terminal. Notices are shown even when the takes are not."""

    def __init__(self, clock: Clock, is_shown: bool) -> None:
        self._clock, self._is_shown = clock, is_shown
        self._began_s = clock.monotonic()
        self._new_takes = 0
        self.takes_left = 0

    def __call__(self, event: Event) -> None:
        match event:
            case Started():
                self._began_s = self._clock.monotonic()
            case Expected(takes):
                self.takes_left = takes
            case Stored(_, entry, is_new):
                self.note(entry, is_new)
            case Notice(text):
                print(text, file=sys.stderr, flush=True)

    def note(self, entry: Entry, is_new: bool) -> None:
        if isinstance(entry, TakeEntry):
            self.takes_left = max(self.takes_left - 1, 0)
            self._new_takes += is_new
        if is_new and self._is_shown:
            line = f"{entry.number:4}  {describe(entry)}"
            if self.takes_left and self._new_takes:
                each_s = (self._clock.monotonic() - self._began_s) / self._new_takes
                line += f"  ({self.takes_left} to go, about {describe_time(each_s * self.takes_left)})"
            print(line, file=sys.stderr, flush=True)
