"""Analysing a stored run: with which code, with which options, and with what is left of it."""

import shutil

import pandas as pd
import pytest

from micbench.lab import (
    InputError,
    Probe,
    Run,
    Simulator,
    analyze_run,
    open_bench,
    resume_run,
    run_experiment,
)
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from tests.benches import command, pair, settings_with

SCRIPT = """
from pathlib import Path
from typing import Annotated
from micbench.lab import ANALYSIS_ONLY, Decibels, Probe, levels

def measure(rig, drive_vpp=0.5, offset_db: Annotated[Decibels, "Added to each level", ANALYSIS_ONLY] = 0):
    take = rig.take(Probe(26_000, drive_vpp, 0.05), 0.3)
    if Path(__file__).with_name("stop").exists():
        raise KeyboardInterrupt
    rig.take(Probe(26_000, drive_vpp, 0.05), 0.3, phones=take.valid_phones)

def analyze(run, report):
    report.per_phone("top", levels(*run.takes).groupby("phone").level_db_spl.max() + run.options.offset_db)
"""
BENCH = Simulator(2, 3, "free")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A script beside a whole run of it, and an interrupted one."""
    folder = tmp_path_factory.mktemp("made")
    (folder / "mine.py").write_text(SCRIPT)
    run_experiment(folder / "mine.py", BENCH, folder / "whole")
    (folder / "stop").touch()
    with pytest.raises(KeyboardInterrupt):
        run_experiment(folder / "mine.py", BENCH, folder / "partial")
    (folder / "stop").unlink()
    return folder


@pytest.fixture
def script(made):
    yield made / "mine.py"
    (made / "mine.py").write_text(SCRIPT)


@pytest.fixture
def whole(made, tmp_path):
    return shutil.copytree(made / "whole", tmp_path / "whole")


@pytest.fixture
def partial(made, tmp_path):
    return shutil.copytree(made / "partial", tmp_path / "my partial")


def top(folder):
    return pd.read_csv(folder / "tables" / "top.csv", index_col="phone")


def test_analyze_runs_the_copy_unless_a_script_is_named(whole, script):
    script.write_text(SCRIPT.replace('"top"', '"edited"'))

    assert "top" in analyze_run(whole).tables
    assert command("analyze", whole, "--script", script).exit_code == 0
    assert (whole / "tables" / "edited.csv").exists() and not (whole / "tables" / "top.csv").exists()


@pytest.mark.parametrize("verb", ["analyze", "resume"])
def test_code_that_came_with_a_run_runs_only_when_asked(whole, verb):
    copy, sign = whole / "experiment.py", whole / "ran"
    copy.write_text(f"open({str(sign)!r}, 'w').close()\n{SCRIPT}")

    refused = command(verb, whole)
    assert refused.exit_code == 2 and f"--script {copy}" in refused.stderr and not sign.exists()
    assert command(verb, whole, "--script", copy).exit_code == 0 and sign.exists()
    assert command(verb, whole).exit_code == 0


def test_a_mended_script_finishes_its_run_and_becomes_the_copy(partial, script):
    script.write_text(SCRIPT.replace('"top"', '"mended"'))
    resume_run(partial)
    assert "mended" in analyze_run(partial).tables


def test_other_options_go_to_another_folder(whole, tmp_path):
    before = {path: path.read_bytes() for path in whole.rglob("*") if path.is_file()}

    assert command("analyze", "--offset", "-6", "dB", whole, "--out", tmp_path / "less").exit_code == 0
    assert (top(whole).level_db_spl - top(tmp_path / "less").level_db_spl).tolist() == pytest.approx([6, 6])
    assert {path: path.read_bytes() for path in whole.rglob("*") if path.is_file()} == before
    helped = command("analyze", whole, "--help").stdout
    assert "Added to each level" in helped and "--drive" not in helped


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--offset-db", "6"), "need --out"),
        (("--drive", "1", "--out", "new"), "The options that can: --offset-db"),
        (("--offset-db", "6", "--out", "whole"), "holds a run"),
    ],
)
def test_other_options_never_change_the_run(whole, monkeypatch, arguments, words):
    monkeypatch.chdir(whole.parent)
    result = command("analyze", "whole", *arguments)
    assert result.exit_code == 2 and words in result.stderr


def test_an_option_that_an_older_run_lacks_has_its_default(whole, script):
    script.write_text(
        SCRIPT.replace("drive_vpp=0.5,", "drive_vpp=0.5, gain=7,") + "    report.note(str(run.options.gain))"
    )
    assert analyze_run(whole, script).notes == ["7"]


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("not audio")])
def test_a_lost_recording_costs_only_its_phone(partial, damage):
    damage(partial / Run(partial).takes[0].clips["Phone 2"].file)

    result = command("resume", partial)

    assert result.exit_code == 1 and "missing or damaged" in result.stdout and not Run(partial).is_partial
    assert top(partial).status.tolist() == ["ok", "file damaged"]


def test_analyze_fails_a_run_that_has_lost_a_recording(whole):
    for take in Run(whole).takes:
        (whole / take.clips["Phone 1"].file).unlink()

    assert command("analyze", whole).exit_code == 1
    assert top(whole).status.tolist() == ["file damaged", "ok"]


def test_a_scripts_error_is_not_put_down_to_missing_takes(partial, script):
    script.write_text(SCRIPT + "    run.takes[1]\n")
    report = analyze_run(partial, script)
    assert (
        report.failed
        and "line 14 of mine.py with IndexError" in report.notes[0]
        and "lacks" in report.notes[0]
    )

    script.write_text(SCRIPT + "    tpyo\n")
    with pytest.raises(NameError):
        analyze_run(partial, script)
    assert "NameError" in (page := (partial / "report.html").read_text("utf-8")) and "lacks" not in page


def test_the_hint_to_resume_can_be_pasted(partial, script):
    script.write_text(SCRIPT.replace('Path(__file__).with_name("stop").exists()', "True"))
    result = command("resume", partial)
    assert result.exit_code == 130 and f"micbench resume '{partial}'" in result.stderr


def test_a_run_that_cannot_be_written_is_refused(partial, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    result = command("resume", partial)
    assert result.exit_code == 2 and "Permission denied. Copy the run" in result.stderr


def test_a_notebooks_run_can_be_analysed(tmp_path):
    with open_bench(BENCH, str(tmp_path)) as rig:
        rig.take(Probe(26_000, 0.5, 0.05), 0.3)

    assert command("analyze", tmp_path).exit_code == 0
    assert pd.read_csv(tmp_path / "tables" / "levels.csv").level_db_spl.notna().tolist() == [True, True]


def test_resume_takes_a_calibration_file_that_has_moved_but_not_one_that_has_changed(tmp_path):
    for name, ending in (("first", "\n"), ("moved", "\r\n")):
        (tmp_path / name).write_text("20 0\n1000 0\n48000 1\n", newline=ending)
    with SimBench(pair()[:1], meter="microphone") as sim:

        def go_on(run, name):
            settings = settings_with(sim, meter={"calibration": str(tmp_path / name)})
            with open_bench(Embedded(sim, settings), run) as rig:
                return rig.run

        run = go_on(go_on(tmp_path / "run", "first"), "moved")
        (tmp_path / "first").write_text("20 0\n1000 0\n48000 9\n")
        with pytest.raises(InputError, match="calibration file"):
            go_on(run, "first")
