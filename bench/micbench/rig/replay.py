"""Replay: a resumed script asks for the same things in the same order, and gets the stored ones back."""

from collections import defaultdict, deque
from dataclasses import replace

from micbench.errors import InputError
from micbench.rig.events import notify
from micbench.runs.records import Entry
from micbench.runs.run import Run


class Replay:
    """Hands a run's stored entries back, and numbers the new ones.

    A request that differs from the stored one is refused, unless the script `may_differ`. Then the rest of
    the stored entries are set aside: they stay on disk, and each counts again once it is asked for.
    """

    def __init__(self, run: Run, may_differ: bool = False) -> None:
        self._run, self._may_differ = run, may_differ
        self._ahead = deque(run.entries)
        self._set_aside: dict[str, deque[Entry]] = defaultdict(deque)
        for entry in (set_aside := run.set_aside):
            self._set_aside[entry.request].append(entry)
        self.stored = [*self._ahead, *set_aside]
        self._last_number = max((entry.number for entry in self.stored), default=0)
        self._position = 0

    def next(self, request: str, label: str) -> Entry | None:
        """The stored entry for the script's next request, or None if it has yet to be made."""
        if self._ahead and self._ahead[0].request == request:
            self._position += 1
            return self._ahead.popleft()
        if self._ahead and not self._may_differ:
            raise InputError(
                f"step {self._position + 1} ({label}) differs from the stored one ({self._ahead[0].label}): "
                "the script has changed, "
                "or it depends on something besides its options, rig.seed and the takes so far"
            )
        self.finish()
        if self._set_aside[request]:
            return self.store(replace(self._set_aside[request].popleft(), is_set_aside=False))
        return None

    @property
    def next_number(self) -> int:
        return self._last_number + 1

    def store[Kind: Entry](self, entry: Kind) -> Kind:
        """Store the entry as the script's next."""
        position = self._position + 1
        entry = replace(entry, position=0 if position == entry.number else position)
        self._run.store(entry)
        self._position, self._last_number = position, max(self._last_number, entry.number)
        return entry

    def finish(self) -> None:
        """Set aside what the script has not asked for, so that it stays out of the results."""
        if self._ahead and self._may_differ:
            notify(
                f"From step {self._position + 1} on, the experiment asks for other takes than the run holds. "
                "Stored takes are kept, and used wherever they fit."
            )
            while self._ahead:  # From the end, so that a crash leaves no gap.
                entry = replace(self._ahead.pop(), is_set_aside=True)
                self._run.store(entry)
                self._set_aside[entry.request].appendleft(entry)
