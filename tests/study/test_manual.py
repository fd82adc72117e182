"""Every command in docs/studies.md does what the page says, on benches with fewer phones."""

import contextlib
import re

import pandas as pd
import pytest
import soundfile

from micbench.lab import Run
from micbench.sim.phones import random_phones
from tests.benches import phone
from tests.study.manual import DOCS, LOUDER_DB, commands, run_manual, sections

SWEEP = "--start", "21kHz", "--stop", "33kHz", "--step", "300Hz"


def test_each_request_has_its_command_and_its_picture():
    requests = [text for text in list(sections().values())[1:] if commands(text)]
    assert len(requests) == 10
    for text in requests:
        (picture,) = re.findall(r"!\[.*simulated\]\((.*)\)", text)
        assert (DOCS / picture).stat().st_size < 100_000


@pytest.mark.pictures
def test_the_commands_work(tmp_path):
    def table(folder, name):
        return pd.read_csv(tmp_path / folder / "tables" / f"{name}.csv")

    galaxy = phone("Galaxy S9")
    with contextlib.chdir(tmp_path):
        results = run_manual([galaxy], random_phones(3, seed=2), SWEEP)
    assert [result.output for own in results.values() for result in own if result.exit_code] == []

    assert Run(tmp_path / "results" / "again").header.note == "after its repair"
    merged = table("merged", "table3")
    assert dict(zip(merged.phone, merged.run, strict=True)) == {
        "Galaxy S9": "results/again",
        "Phone 9": "results/ninth",
    }
    assert [known.batch for known in Run(tmp_path / "results" / "twelve").phones] == [1, 2, 3]
    assert list(table("results/twelve", "table3").status) == ["ok"] * 3

    assert (
        len(pd.read_csv(tmp_path / "results" / "map" / "plots" / "carrier-distance-galaxy-s9.csv")) == 16 * 5
    )
    polar = (
        pd.read_csv(tmp_path / "results" / "angles" / "plots" / "angle.csv")
        .set_index("angle_deg")
        .level_db_spl
    )
    assert polar[0] - polar[90] == pytest.approx(2 * galaxy.side_loss_db, abs=0.5)
    change_db = table("results/case", "scan_conditions").median_change_db.item()
    assert change_db == pytest.approx(-2 * galaxy.case_loss_db, abs=0.5)

    changes = table("emitters", "comparison").set_index("check")
    assert changes.change.peak_db == pytest.approx(2 * LOUDER_DB, abs=0.3)
    assert list(table("emitters", "table3").label) == ["Usual emitter", "Louder emitter"]

    assert table("paper", "table3").low_khz.item() > table("results/monday", "table3").low_khz.item() + 0.3
    assert (tmp_path / "paper" / "plots" / "response.pdf").read_bytes().startswith(b"%PDF")
    assert soundfile.info(tmp_path / "cell.wav").duration > 1
    assert len(table("trends", "runs")) == 8
