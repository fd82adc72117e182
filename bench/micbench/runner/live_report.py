"""Keeps report.html up to date while a run goes on, from another process, so that no take waits for it."""

import contextlib
import os
import signal
import subprocess
import sys

from micbench.report.files import UNBORN_PAGE
from micbench.report.report import Report
from micbench.rig.events import Event, Finished, Stored, notify
from micbench.runs.run import Run

SWITCH = "MICBENCH_LIVE_REPORT"  # Set to 0 for no live report.
NICENESS = 19  # The lowest priority.
_ONE_CORE = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1"
)


class LiveReport:
    """A subscriber that starts the process at the first new entry, and ends it when the run ends.

    A run on the built-in simulator has no bench file, and gets none: it would only be slowed.
    """

    def __init__(self, experiment: str) -> None:
        self._experiment = experiment
        self._is_wanted = os.environ.get(SWITCH) != "0"
        self._worker: subprocess.Popen | None = None

    def __call__(self, event: Event) -> None:
        match event:
            case Stored(run=run, is_new=True) if self._is_wanted and run.header.bench_path:
                self._is_wanted = False
                self._start(run)
            case Finished(run=run) if self._worker:
                self._stop(self._worker)
                (run.folder / UNBORN_PAGE).unlink(missing_ok=True)

    def _start(self, run: Run) -> None:
        self._worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "micbench.runner.live_worker", run.folder, self._experiment],
            stdin=subprocess.PIPE,  # It closes when this process dies, and so tells the worker.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_CORE,
            process_group=0 if sys.platform != "win32" else None,
            creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),
        )
        if sys.platform != "win32":
            os.setpriority(os.PRIO_PROCESS, self._worker.pid, NICENESS)
        notify(f"To watch the results come in, open {run.folder / Report.page_name}")

    @staticmethod
    def _stop(worker: subprocess.Popen) -> None:
        """With any helpers that its analysis started, and before the final report is written."""
        if sys.platform != "win32":
            with contextlib.suppress(OSError):  # It has ended already.
                os.killpg(worker.pid, signal.SIGKILL)
        worker.kill()
        worker.communicate()
