"""The programs on the manual's page on experiments."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from micbench import lab
from tests.benches import command, phone

PAGE = (Path(__file__).parents[2] / "docs" / "experiments.md").read_text("utf-8")
LEAST_DRIVE, ANGLES, NOTEBOOK, OWN_BENCH = re.findall(r"```python\n(.*?)```", PAGE, re.S)
COMMANDS = [shlex.split(line)[1:] for line in re.findall(r"```sh\n(.*?)\n```", PAGE, re.S)]


@pytest.fixture(autouse=True)
def scripts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("least_drive.py").write_text(LEAST_DRIVE, "utf-8")
    Path("angles.py").write_text(ANGLES, "utf-8")


def test_the_least_drive():
    assert command(*COMMANDS[0], "--out", "run").exit_code == 0

    rows = pd.read_csv("run/tables/least_drive.csv", index_col="phone")
    assert rows.drive_vpp[["iPad Air 3", "Mi 8 Lite", "Pocophone"]].tolist() == [0.5, 1, 2]
    assert rows.note["iPhone X"] == "not reached"
    assert lab.Run("run").options.carrier_hz == 27_200


def test_the_angles():
    result = command(*COMMANDS[1])

    level_db = {place: float(level) for place, level in re.findall(r"^(.+)°: (\S+) dB", result.stdout, re.M)}
    assert result.exit_code == 0 and "The cases are silicone." in result.stdout
    assert list(level_db) == ["bare, 0", "bare, 60", "in its case, 0", "in its case, 60"]


def test_a_bench_of_ones_own(capsys):
    exec(OWN_BENCH, names := {})

    assert "Stored: probe" in capsys.readouterr().out
    assert names["report"].tables["least_drive"].rows.status.tolist() == ["ok"]


def test_the_notebook(monkeypatch, capsys):
    monkeypatch.setattr("micbench.sim.phones.built_in_phones", lambda: [phone("Galaxy S9")])
    exec(NOTEBOOK, names := {})

    assert names["table"].status.tolist() == ["ok"]
    assert "Galaxy S9" in capsys.readouterr().out and len(lab.Run("results/by-hand").takes) == 1
