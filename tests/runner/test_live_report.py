import contextlib
import os
import sqlite3
from dataclasses import replace

import pytest

from micbench.lab import Run
from micbench.rig.events import Finished, Stored
from micbench.runner.live_report import SWITCH, LiveReport
from micbench.runner.live_worker import Snapshot
from micbench.runs.records import Conditions, Header, Placement, TakeEntry
from tests.benches import wait_for

SCRIPT = """
import os
import pandas as pd
from micbench.lab import Probe

def measure(rig):
    rig.take(Probe(27_200, 0.5), 0.3)

def analyze(run, report):
    report.table("second", pd.DataFrame({"label": [f"{run.takes[1].label} in process {os.getpid()}."]}))
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.delenv(SWITCH)
    (tmp_path / "script.py").write_text(SCRIPT)
    return str(tmp_path / "script.py")


@pytest.fixture
def run(script, tmp_path):
    return Run.create(
        tmp_path / "run", Header(script, {}, 0, "measured", Conditions(), (), bench_path="bench.toml")
    )


def stored(run, number):
    entry = TakeEntry(
        number=number, request="", label=f"take{number}", placement=Placement(), attempts=(), clips={}
    )
    run.store(entry)
    return Stored(run, entry, True)


def test_another_process_refreshes_the_page_after_each_take_until_the_run_ends(run, script, monkeypatch):
    niceness = min(os.nice(0) + 1, 19)  # At the lowest priority it would wait for all the other tests.
    monkeypatch.setattr("micbench.runner.live_report.NICENESS", niceness)
    live, page = LiveReport(script), run.folder / "report.html"
    try:
        live(stored(run, 1))
        wait_for(page.exists, "the first page", pause_s=0.1)
        html = page.read_text("utf-8")
        assert 'http-equiv="refresh"' in html and "cannot use the takes so far" in html
        live(stored(run, 2))
        wait_for(lambda: "take2 in process" in page.read_text("utf-8"), "the next", pause_s=0.1)
        worker = int(page.read_text("utf-8").split("in process ")[1].split(".")[0])
        assert worker != os.getpid() and os.getpriority(os.PRIO_PROCESS, worker) == niceness
    finally:
        live(Finished(run))
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
    assert {path.name for path in run.folder.iterdir()} == {"journal.sqlite", "report.html"}


def test_a_snapshot_needs_no_lock_on_the_journal(run):
    stored(run, 1)
    copy = (run.folder / "journal.sqlite").read_bytes()
    with contextlib.closing(sqlite3.connect(run.folder / "journal.sqlite")) as journal:
        journal.execute("BEGIN EXCLUSIVE")
        assert [take.label for take in Snapshot(run.folder, copy).takes] == ["take1"]


def test_the_built_in_simulator_gets_no_other_process(run, script, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: pytest.fail("a process was started"))
    run.header = replace(run.header, bench_path="")
    LiveReport(script)(stored(run, 1))
