"""`micbench merge`. tests/study/test_manual.py merges twelve phones."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest

from micbench.lab import Run, analyze_run, merge_runs
from tests.benches import command
from tests.study.runs import STORED, copy_of


def table3(folder):
    return pd.read_csv(folder / "tables" / "table3.csv", dtype={"phone": str}).set_index("phone")


def with_rows(folder, change):
    change(table3(folder)).to_csv(folder / "tables" / "table3.csv")
    return folder


def test_the_newest_row_wins_whatever_the_order_given(runs, tmp_path):
    old = copy_of(runs / "before", tmp_path / "old", day=1)
    new = with_rows(copy_of(runs / "after", tmp_path / "new", day=2), lambda rows: rows[:1])
    assert command("merge", new, old, new, "--out", tmp_path / "out").exit_code == 0
    merged = table3(tmp_path / "out")
    assert merged.run.to_dict() == {"'=Moto": str(new), "007": str(old)}
    assert list(merged.max_distance_m) == [
        table3(new).max_distance_m.iloc[0],
        table3(old).max_distance_m.iloc[1],
    ]
    assert set(pd.read_csv(tmp_path / "out" / "plots" / "response.csv", dtype=str).series) == {
        "'=Moto",
        "007",
    }


def test_one_run_merges_to_its_own_shared_carrier_with_or_without_curves(runs, tmp_path):
    run = copy_of(runs / "before", tmp_path / "run")
    own = analyze_run(run).outcome.sentence
    assert merge_runs([run], tmp_path / "out").outcome.sentence == own
    (run / "tables" / "curves.csv").unlink()
    sketched = merge_runs([run], tmp_path / "out").outcome.sentence
    assert float(sketched.split()[3]) == pytest.approx(float(own.split()[3]), abs=0.3)


def test_a_run_in_which_a_phone_failed_to_record_does_not_cost_it_its_row(runs, tmp_path):
    old = copy_of(runs / "before", tmp_path / "old", day=1)
    new = copy_of(runs / "after", tmp_path / "new", day=2)
    with_rows(new, lambda rows: rows.assign(status=["ok", "offline"], best_khz=[27, None]))
    result = command("merge", old, new, "--out", tmp_path / "out")
    assert list(table3(tmp_path / "out").run) == [str(new), str(old)]
    assert "007 has no result in the newer run new (offline)" in result.output


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"options": {"drive_vpp": 0.5}}, "drive_vpp was 1.0, is 0.5"),
        ({"options": {"band_db": 6}}, "band_db was 10.0, is 6.0"),
        ({"options": {"margin_db": 10}}, "margin_db"),
        ({"options": {"stop_hz": 40_000}}, "--any-sweep"),
        ({"origin": "measured"}, "origin was simulated, is measured"),
        ({"emitter_name": "B"}, "emitter was A, is B"),
    ],
)
def test_setups_that_differ_are_refused_by_name(runs, tmp_path, changes, words):
    first = copy_of(runs / "before", tmp_path / "first", day=1, emitter_name="A")
    other = copy_of(runs / "before", tmp_path / "other", day=2, **changes)
    result = command("merge", first, other, "--out", tmp_path / "out")
    assert result.exit_code == 2 and words in result.output and not (tmp_path / "out").exists()


def test_another_phone_of_the_same_name_is_refused(runs, tmp_path):
    phones = tuple(replace(phone, serial="other") for phone in Run(runs / "before").phones)
    other = copy_of(runs / "before", tmp_path / "other", day=1, phones=phones)
    assert "=Moto's serial was" in command("merge", runs / "before", other, "--out", tmp_path / "out").output


def test_what_has_no_table3_is_refused_and_no_run_is_overwritten(runs, tmp_path):
    assert "no Table III" in command("merge", runs / "suite", "--out", tmp_path).output
    assert "already holds a run" in command("merge", runs / "before", "--out", runs / "after").output


@pytest.mark.parametrize(
    "change", [lambda rows: rows.drop(columns="status"), lambda rows: rows.assign(best_khz="27,2")]
)
def test_a_table_that_was_edited_is_refused(runs, tmp_path, change):
    result = command(
        "merge", with_rows(copy_of(runs / "before", tmp_path / "run"), change), "--out", tmp_path / "out"
    )
    assert result.exit_code == 2 and "is damaged (its " in result.output


def test_a_run_of_the_first_release_merges_with_a_wider_sweep(runs, tmp_path):
    shutil.unpack_archive(STORED, tmp_path)
    arguments = "merge", tmp_path / "table3", runs / "before", "--out", tmp_path / "out", "--any-sweep"
    assert command(*arguments).exit_code == 0
    merged, stored = table3(tmp_path / "out"), table3(tmp_path / "table3")
    assert set(merged.index) == {"Mi 8 Lite", "'=Moto", "007"}
    pd.testing.assert_frame_equal(merged.loc[stored.index, stored.columns], stored, check_dtype=False)
