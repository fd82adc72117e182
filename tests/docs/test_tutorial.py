"""The tutorial's commands, on a simulated bench with the first of its phones."""

import re
from pathlib import Path

import pytest

from micbench.sim import phones
from micbench.testing import session
from tests.benches import command
from tests.docs.pages import DOCS, code_blocks, shell_lines

TUTORIAL = DOCS / "tutorial.md"
PHONE = phones.built_in_phones()[0]
SHORT_SWEEP = ("--micbench-set", "step_hz=250Hz", "--micbench-set", "stop_hz=30kHz")


@pytest.fixture(autouse=True)
def small_bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(phones, "built_in_phones", lambda: [PHONE])


def lines(start):
    """The tutorial's lines that start so, without the program's name, and with `sim` as their bench file."""
    return [
        ["sim" if word.endswith(".toml") else word for word in words[1:]]
        for words in shell_lines(TUTORIAL)
        if " ".join(words).startswith(start)
    ]


def output_of(start):
    (words,) = lines(start)
    result = command(*words)
    assert result.exit_code == 0, result.output
    return result.stdout


def figures(row):
    """The edges and the best carrier in kHz, and the two distances in m."""
    return [float(figure) for figure in re.findall(r"([\d.]+) [±(]", row)]


def test_the_demo_prints_the_table_shown_and_can_be_analysed_again():
    heading, _, row, *_ = code_blocks(TUTORIAL, "text")[0].splitlines()
    printed, narrower = output_of("micbench demo"), output_of("micbench analyze")

    assert " ".join(heading.split()) in " ".join(printed.split())
    assert Path("results/demo/report.html").exists() and Path("results/demo/truth.csv").exists()
    now, at_6_db = (figures(re.search(f"{PHONE.name}  .*", text)[0]) for text in (printed, narrower))
    assert now[:3] == pytest.approx(figures(row)[:3], abs=0.3)
    assert now[3:] == pytest.approx(figures(row)[3:], rel=0.15)
    assert now[0] < at_6_db[0] < at_6_db[1] < now[1]


def test_the_practice_bench_has_no_fault():
    """tests/cli/test_commands.py measures on a bench that is really served."""
    assert "No fault found" in output_of("micbench doctor --bench practice")


def test_the_bench_file_passes_a_dry_run():
    Path("bench.toml").write_text(code_blocks(TUTORIAL, "toml")[0], "utf-8")
    assert "0.5 Vpp" in output_of("micbench run table3 --dry-run")


def test_a_baseline_is_stored_and_then_passes(monkeypatch):
    monkeypatch.setattr(session, "analyze_run", lambda run, experiment: None)  # The plots are slow.
    statuses = [
        pytest.main([*words, *SHORT_SWEEP, "-q", "-p", "no:cacheprovider"]) for words in lines("pytest")
    ]

    assert statuses == [0, 0]
    assert len(list(Path("baselines").iterdir())) == 1
