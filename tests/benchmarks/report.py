"""What the report of a long run costs to write and to open.

python -m tests.benchmarks.report
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

from micbench.lab import Report, Sweep, carriers_between, open_bench
from tests.report.browser import chromium, wait_for_spectrograms

TAKES = 2000


def long_run(folder):
    """One sweep of 151 carriers by eight phones, entered in the journal again and again."""
    with open_bench("sim", folder, show_progress=False) as rig:
        entry = rig.take(Sweep(carriers_between(20e3, 35e3, 100), 0.5), 0.3).entry
    for number in range(entry.number + 1, entry.number + TAKES):
        rig.run.store(replace(entry, number=number, position=0))
    return rig.run


def measure(run, rows, browser):
    began_s = time.process_time()
    report = Report(run)
    report.table("levels", rows)
    report.write()
    write_s = time.process_time() - began_s
    tab = browser.open(report.path.as_uri())
    tab.call("Performance.enable", timeDomain="threadTicks")
    tab.call("Page.reload")
    tab.wait_until(
        "performance.getEntriesByType('navigation')[0]?.type === 'reload' && !!window.onbeforeprint"
    )
    open_s = busy_s(tab)
    tab.evaluate("document.querySelector('[data-link]').click()")
    wait_for_spectrograms(tab, 1)
    audio_mb = sum(path.stat().st_size for path in run.folder.glob("report-audio/*")) / 1e6
    print(
        f"{len(rows)} rows: written in {write_s:.1f} s, opened in {open_s:.2f} s, first spectrogram in "
        f"{busy_s(tab) - open_s:.2f} s (processor time). Page {report.path.stat().st_size / 1e6:.2f} MB, "
        f"player's files {audio_mb:.0f} MB"
    )
    tab.close()


def busy_s(tab):
    metrics = tab.call("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, chromium(Path(name)) as browser:
        run = long_run(Path(name) / "run")
        clips = [(take.number, phone, 60.0) for take in run.takes for phone in take.clips]
        rows = pd.DataFrame(clips, columns=["take", "phone", "level_db"])
        measure(run, rows.groupby("phone", as_index=False).level_db.max(), browser)
        measure(run, rows, browser)
