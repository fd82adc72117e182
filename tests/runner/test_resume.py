import shutil
import sqlite3
from dataclasses import replace

import pytest

from micbench.lab import InputError, Run, analyze_run, open_bench, resume_run, run_experiment
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from tests.benches import command, pair, phone, settings_with, wait_for
from tests.runner.resume_checks import DEMO, kill_and_resume, result_tables

SCRIPT = '''
"""Raise the drive until the weakest phone passes 75 dB."""
from pathlib import Path
from micbench.lab import Probe, levels

def measure(rig, start_vpp=0.125):
    drive_vpp = start_vpp
    while levels(rig.take(Probe(26_000, drive_vpp), 0.4, seating=1)).level_db_spl.min() < 70:
        drive_vpp *= 2
        if drive_vpp == 0.5 and Path(__file__).with_name("stop").exists():
            raise KeyboardInterrupt

def analyze(run, report):
    report.per_phone("top", levels(*run.takes).groupby("phone").level_db_spl.max())
'''


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    assert command(*DEMO, "--out", folder).exit_code == 0
    return folder


@pytest.mark.parametrize("sign", ["journal.sqlite", "takes/00003", "takes/00008", "tables"])
def test_a_killed_run_resumes_to_the_same_tables(whole, tmp_path, sign):
    kill_and_resume(tmp_path, lambda: wait_for((tmp_path / sign).exists, sign), result_tables(whole))


@pytest.fixture
def interrupted(tmp_path):
    """A lab's own adaptive script, stopped after two takes."""
    (tmp_path / "ladder.py").write_text(SCRIPT)
    (tmp_path / "stop").touch()
    with SimBench(pair(), rail="operator") as sim, pytest.raises(KeyboardInterrupt):
        run_experiment(tmp_path / "ladder.py", Embedded(sim, settings_with(sim)), tmp_path / "run")
    (tmp_path / "stop").unlink()
    return tmp_path / "run"


def test_an_interrupted_run_has_tables_marked_partial(interrupted):
    assert len(Run(interrupted).takes) == 2
    for path in [interrupted / "report.html", *(interrupted / "tables").iterdir()]:
        assert "partial" in path.read_text("utf-8"), path


def test_resume_asks_for_the_position_again_and_equals_an_unbroken_run(interrupted, tmp_path):
    with SimBench(pair(), rail="operator") as sim:
        act, actions = sim.operator._act, []
        sim.operator._act = lambda request: (actions.append(request["action"]), act(request))[1]
        resume_run(interrupted, Embedded(sim, settings_with(sim)))
    with SimBench(pair(), rail="operator") as sim:
        run_experiment(tmp_path / "ladder.py", Embedded(sim), tmp_path / "unbroken")

    assert actions == ["reseat", "move"]
    assert result_tables(interrupted) == result_tables(tmp_path / "unbroken")
    assert "partial" not in (interrupted / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("phones", "sections", "words"),
    [
        (pair(), {"amplifier": {"gain_db": 26}}, "amplifier.gain_db was 20.0, is 26.0"),
        (pair(offset_m=0.01), {}, r"phones\[2\].offset_m"),
        (pair()[:1], {}, "phones: there were 2, there are 1"),
        ([pair()[0], replace(phone("Galaxy S9"), name="Mi 8 Lite")], {}, "Mi 8 Lite.model was"),
    ],
)
def test_resume_refuses_a_changed_bench_by_name(interrupted, phones, sections, words):
    with SimBench(phones, rail="operator") as sim, pytest.raises(InputError, match=words):
        resume_run(interrupted, Embedded(sim, settings_with(sim, **sections)))
    assert len(Run(interrupted).takes) == 2


def test_resume_takes_an_emitter_curve_that_has_moved_but_not_one_that_has_changed(tmp_path):
    for name, peak_db in (("first", 0), ("moved", 0), ("changed", 3)):
        (tmp_path / name).write_text(f"frequency_khz,response_db\n18,-9\n27,{peak_db}\n")
    with SimBench(pair()) as sim:

        def go_on(run, curve):
            settings = settings_with(sim, emitter={"response": str(tmp_path / curve)})
            with open_bench(Embedded(sim, settings), run) as rig:
                return rig.run

        run = go_on(go_on(tmp_path / "run", "first"), "moved")
        with pytest.raises(InputError, match="response curve"):
            go_on(run, "changed")


def test_resume_refuses_another_generator(interrupted):
    run = Run(interrupted)
    run.amend(replace(run.header, instruments={"generator": "Agilent Technologies,33521B,MY1,5.0"}))
    with (
        SimBench(pair(), rail="operator") as sim,
        pytest.raises(InputError, match=r"the generator was .*33521B"),
    ):
        resume_run(interrupted, Embedded(sim, settings_with(sim)))


def test_resume_refuses_a_changed_script(interrupted, tmp_path):
    (tmp_path / "ladder.py").write_text(SCRIPT.replace("26_000", "26_500.0"))
    with SimBench(pair(), rail="operator") as sim, pytest.raises(InputError, match="script has changed"):
        resume_run(interrupted, Embedded(sim, settings_with(sim)))
    assert len(Run(interrupted).takes) == 2


def test_a_moved_run_is_analysed_with_its_own_copy_of_the_script(interrupted, tmp_path):
    (tmp_path / "ladder.py").unlink()
    assert "top" in analyze_run(shutil.move(interrupted, tmp_path / "moved")).tables


def test_out_never_overwrites(whole, tmp_path):
    before = result_tables(whole)
    (tmp_path / "notes.txt").write_text("mine")
    for folder, words in (
        (whole, "already holds a run"),
        (tmp_path, "not an empty"),
        (tmp_path / "notes.txt", "not an empty"),
    ):
        result = command("demo", "--out", folder)
        assert result.exit_code == 2 and words in result.stderr
    assert result_tables(whole) == before and (tmp_path / "notes.txt").read_text() == "mine"


def test_analyze_rebuilds_the_same_tables(whole, tmp_path):
    copy = shutil.copytree(whole, tmp_path / "copy", ignore=shutil.ignore_patterns("tables", "report.html"))
    assert command("analyze", copy).exit_code == 0
    assert result_tables(copy) == result_tables(whole)


def test_a_damaged_or_newer_run_is_refused_with_the_cause(whole, tmp_path):
    copy = shutil.copytree(whole, tmp_path / "copy")
    take = Run(copy).takes[0]
    first, second, _ = take.clips
    shutil.copy(copy / take.clips[first].file, copy / take.clips[second].file)
    with pytest.raises(InputError, match="has changed since it was recorded"):
        take.recording(second)

    journal = sqlite3.connect(copy / "journal.sqlite")
    journal.execute("PRAGMA user_version = 99")
    journal.close()
    assert "needs a newer micbench" in command("analyze", copy).stderr
    (copy / "journal.sqlite").write_text("not a database" * 99)
    assert command("analyze", copy).exit_code == command("resume", tmp_path).exit_code == 2


def test_a_run_from_a_bench_file_keeps_it_and_resumes_in_real_time(served, tmp_path):
    (tmp_path / "ladder.py").write_text(SCRIPT.replace("< 70", "< 999 and drive_vpp < 0.5"))
    (tmp_path / "stop").touch()
    stopped = command(
        "run", tmp_path / "ladder.py", "--bench", served, "--out", tmp_path / "run", "--start", "0.25"
    )
    assert stopped.exit_code == 130 and "micbench resume" in stopped.stderr
    (tmp_path / "stop").unlink()

    assert command("resume", tmp_path / "run").exit_code == 0
    assert (tmp_path / "run" / "bench.toml").read_text() == served.read_text()
    assert Run(tmp_path / "run").header.origin == "simulated"
