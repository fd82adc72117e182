"""`micbench trends`, and the DataFrame of the same name."""

import shutil

import pandas as pd
import pytest

from micbench.lab import InputError, Run, analyze_run, trends
from micbench.regression.baseline_files import Baselines
from micbench.regression.profiles import profiles
from tests.benches import command
from tests.study.runs import copy_of


def test_trends_hold_every_runs_rows(runs):
    rows = trends(runs)
    assert list(rows.phone) == ["=Moto", "007"] * 4
    assert rows.started.is_monotonic_increasing and set(rows.origin) == {"simulated"}
    assert sorted(rows.drive_vpp) == [0.9] * 2 + [1.0] * 6
    assert rows.peak_db.notna().all() and rows.os_build.str.contains("SIM1").all()
    assert rows.groupby("experiment").max_distance_m.count().to_dict() == {"regression": 0, "table3": 4}
    assert len(trends(runs, "cost")) == 4


def test_one_damaged_run_does_not_cost_the_others_their_rows(runs, tmp_path):
    assert trends(tmp_path).empty
    shutil.copytree(runs / "suite", tmp_path / "good")
    (shutil.copytree(runs / "suite", tmp_path / "bad") / "journal.sqlite").write_text("not a journal")
    with pytest.warns(UserWarning, match="bad"):
        assert len(trends(tmp_path)) == 2
    assert "Left out: " in command("trends", tmp_path, "--out", tmp_path / "page").output
    with pytest.raises(InputError, match="no folder"):
        trends(tmp_path / "nowhere")


def page(folder):
    result = command("trends", folder, "--out", folder / "page")
    assert result.exit_code == 0
    history = pd.read_csv(folder / "page" / "tables" / "history.csv")
    return result.output, history[(history.phone == "'=Moto") & (history.check == "peak_db")]


@pytest.mark.pictures
def test_a_phone_is_held_to_its_first_run_under_each_setup(runs, tmp_path):
    for day, name in enumerate(("before", "quiet", "suite", "after"), 1):
        copy_of(runs / name, tmp_path / name, day=day, label=f"<b>{day}")
    output, levels = page(tmp_path)
    assert list(levels.verdict) == ["not judged", "not judged", "pass", "fail"] and list(levels.setup) == [
        1,
        2,
        1,
        1,
    ]
    assert "these phones fail: =Moto." in output
    html = (tmp_path / "page" / "report.html").read_text()
    assert 'href="../after/report.html"' in html and "&lt;b&gt;4" in html
    assert {path.stem for path in (tmp_path / "page" / "plots").glob("*.pdf")} == {"trend-moto", "trend-007"}


def test_the_limits_that_the_suite_used_stay_in_force(runs, tmp_path):
    suite = copy_of(runs / "suite", tmp_path / "suite", day=1)
    for profile in profiles(Run(suite)).values():
        Baselines(suite / "baselines").write(profile.model_copy(update={"own_limits": {"peak_db": 6}}))
    analyze_run(suite)
    copy_of(runs / "after", tmp_path / "after", day=2)
    _, levels = page(tmp_path)
    assert list(levels.limit) == [6, 6] and list(levels.verdict) == ["pass", "pass"]


def test_a_simulated_run_is_never_judged_against_a_measured_one(runs, tmp_path):
    table = copy_of(runs / "before", tmp_path / "before", day=1, origin="measured") / "tables" / "table3.csv"
    table.write_text(table.read_text().replace(",simulated", ",measured"))
    copy_of(runs / "after", tmp_path / "after", day=2)
    output, levels = page(tmp_path)
    assert list(levels.origin) == ["measured", "simulated"] and list(levels.value) == list(levels.baseline)
    assert "partly simulated" in output


def test_a_phone_without_a_result_fails_and_an_immune_one_does_not(runs, tmp_path):
    for name, status, floor_db in (("a", "offline", None), ("b", "no demodulation", 30)):
        table = copy_of(runs / "before", tmp_path / name / "run") / "tables" / "table3.csv"
        rows = pd.read_csv(table, dtype={"phone": str})
        lost = pd.DataFrame([{"phone": "007", "status": status, "floor_db": floor_db, "origin": "simulated"}])
        pd.concat([rows[:1], lost]).to_csv(table, index=False)
    offline, immune = page(tmp_path / "a")[0], page(tmp_path / "b")[0]
    assert "these phones fail: 007" in offline and "1 phone without a result" in offline
    assert "no phone is over a limit" in immune and "immune" in immune


def test_a_page_replaces_only_an_earlier_page(runs, tmp_path):
    copy_of(runs / "suite", tmp_path / "suite")
    assert [
        command("trends", tmp_path, "--out", tmp_path / out).exit_code for out in ("a", "a", "suite", ".")
    ] == [0, 0, 2, 2]
