"""Runs that release 0.1.0 left interrupted, and its stimulus folder. The archive is never rewritten."""

import shutil
import sqlite3
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

from micbench.lab import InputError, Probe, Run, analyze_run, import_recordings, resume_run
from micbench.runner.experiments import find_experiment
from micbench.runs.run import FORMAT_VERSION
from micbench_experiments import table3
from tests.benches import command
from tests.truth import against_truth, assert_rows_right


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("interrupted-0.1.0.zip"), tmp_path)
    return tmp_path


def recordings(folder):
    return {path: path.read_bytes() for path in folder.glob("takes/*/*")}


def test_table3_resumes_to_a_whole_right_table(released):
    folder = released / "table3"
    before = recordings(folder)

    assert command("resume", folder).exit_code == 0
    assert_rows_right(against_truth(folder))
    assert not Run(folder).is_partial and len(before) == 6 and before.items() <= recordings(folder).items()


def test_a_script_gets_every_stored_take_and_reading_back(released):
    folder = released / "script"
    before = Run(folder).entries

    report = resume_run(folder, script=folder / "experiment.py", show_progress=False)

    assert Run(folder).entries[:6] == before and len(Run(folder).entries) == 7
    assert report.tables["levels"].rows["take"].tolist() == [2, 3, 3, 7] and not report.failed


def test_a_changed_script_is_still_refused(released):
    script = released / "changed.py"
    script.write_text(
        (released / "script" / "experiment.py").read_text("utf-8").replace("0.4,", "0.5,"), "utf-8"
    )

    with pytest.raises(InputError, match="script has changed"):
        resume_run(released / "script", script=script)
    assert len(Run(released / "script").entries) == 6


def test_a_speech_run_resumes_with_the_options_that_it_lacks(released):
    folder = released / "table4"
    before = recordings(folder)

    report = resume_run(folder, show_progress=False)

    assert not report.failed and not report.run.is_partial and before.items() <= recordings(folder).items()
    assert find_experiment("table4").options.keys() <= vars(report.run.options).keys()
    assert len(pd.read_csv(folder / "tables" / "trials.csv").query("shadow == 'overshadow'")) == 2


def test_a_recording_of_its_stimulus_file_imports(released):
    """The recording is of a square law whose response is 10 dB down at 24 and 30 kHz."""
    report = import_recordings(
        released / "stimulus", [released / "stimulus" / "phone.flac"], released / "run"
    )

    row = report.tables["table3"].rows.iloc[0]
    assert (row.status, row.low_khz, row.high_khz) == (
        "ok",
        pytest.approx(24, abs=0.3),
        pytest.approx(30, abs=0.3),
    )


@pytest.fixture
def another_method(monkeypatch):
    """As a later table3: something new first, then a stored take out of its order, then something new."""
    stop = []

    def measure(rig):
        rig.read_meter(None, 0.3, seconds=0.6, label="quiet")
        rig.read_meter(None, 0.3, seconds=0.6, label="background")
        if stop:
            raise stop.pop()
        rig.take(Probe(26_000, 0.5), 0.3)

    monkeypatch.setattr(table3, "measure", measure)
    monkeypatch.setattr(table3, "analyze", lambda run, report: None)
    return stop


def test_a_newer_method_keeps_everything_and_reuses_what_fits(released, another_method):
    folder = released / "table3"
    before = recordings(folder)
    another_method.append(KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        resume_run(folder, show_progress=False)

    run = resume_run(folder, show_progress=False).run

    in_order = [(entry.label, entry.number) for entry in run.entries]
    assert in_order == [("quiet", 7), ("background", 4), ("pilot", 1), ("probe", 8)]
    assert [entry.number for entry in run.set_aside] == [2, 3, 5, 6]
    assert before.items() <= recordings(folder).items() and not analyze_run(folder).failed


def test_within_one_release_a_built_in_experiment_must_ask_for_the_same(released, another_method):
    run = Run(released / "table3")
    journal = sqlite3.connect(run.folder / "journal.sqlite")
    journal.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    journal.close()
    run.amend(replace(run.header, versions={"micbench": version("micbench")}))

    with pytest.raises(InputError, match="differs from the stored one"):
        resume_run(run.folder)
