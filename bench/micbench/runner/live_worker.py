"""The process behind the live report: `python -m micbench.runner.live_worker RUN EXPERIMENT`."""

import contextlib
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from micbench.report.report import Report
from micbench.runner.experiments import Experiment, find_experiment
from micbench.runs.run import JOURNAL, Run

POLL_S = 0.3
RELOAD_S = 3


class Snapshot(Run):
    """A run read from a copy of its journal. A reader of the real one would lock it, and hold up a take."""

    def __init__(self, folder: Path, journal: bytes) -> None:
        self._journal_bytes = journal
        super().__init__(folder)

    @contextlib.contextmanager
    def _journal(self) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(sqlite3.connect(":memory:")) as journal:
            journal.deserialize(self._journal_bytes)
            yield journal


def refresh(run: Run, experiment: Experiment) -> None:
    report = Report(run, experiment.description)
    try:
        getattr(experiment.module, "analyze", lambda run, report: None)(run, report)
    except Exception as error:
        report.note(f"The analysis cannot use the takes so far ({type(error).__name__}: {error}).")
    report.write_page_alone(RELOAD_S)


def follow(folder: Path, experiment: Experiment) -> None:
    """Refresh whenever the journal has changed. Takes that come during one refresh share the next."""
    journal, shown = folder / JOURNAL, None
    while True:
        time.sleep(POLL_S)
        with contextlib.suppress(OSError):  # The disk may be full. The next round tries again.
            changed_ns = journal.stat().st_mtime_ns
            if changed_ns == shown:
                continue
            copy = journal.read_bytes()
            is_being_written = journal.with_name(f"{JOURNAL}-journal").exists()
            if not is_being_written and journal.stat().st_mtime_ns == changed_ns:
                refresh(Snapshot(folder, copy), experiment)
                shown = changed_ns


def main(folder: str, experiment_name: str) -> None:
    threading.Thread(target=_end_with_controller, daemon=True).start()
    follow(Path(folder), find_experiment(experiment_name))


def _end_with_controller() -> None:
    """At once, even in a long analysis, since a resumed run may be writing the page by then."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
