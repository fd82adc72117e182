"""What a released version stored still opens whole. The archive is never rewritten."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from micbench.lab import Run, analyze_run
from micbench.regression.baseline_files import Baselines
from tests.truth import against_truth, assert_rows_right


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


def test_a_stored_sweep_gives_the_true_row_again(stored):
    shutil.rmtree(stored / "table3" / "tables")
    analyze_run(stored / "table3")

    truth = pd.read_csv(stored / "table3" / "truth.csv")  # It has only the narrower range of best carriers.
    truth = truth.assign(good_low_khz=truth.best_low_khz, good_high_khz=truth.best_high_khz)
    assert_rows_right(against_truth(stored / "table3", truth))
    run = Run(stored / "table3")
    assert (len(run.takes), len(run.readings), run.is_partial) == (4, 3, False)
    assert (run.header.origin, run.options.step_hz) == ("simulated", 400)


def test_stored_speech_takes_score_as_they_did(stored):
    trials = stored / "table4" / "tables" / "trials.csv"
    then = pd.read_csv(trials)
    trials.unlink()
    analyze_run(stored / "table4")

    pd.testing.assert_frame_equal(pd.read_csv(trials)[then.columns], then, atol=0.01)


def test_a_stored_baseline_opens(stored):
    profile = Baselines(stored / "baselines").profiles["Mi 8 Lite"]

    assert (profile.figures["low_khz"].value, profile.figures["low_khz"].limit) == (24.028, 0.3)
    assert (profile.setup.drive_vpp, profile.model) == (1, "Xiaomi Mi 8 Lite")
    assert profile.curve_khz_db[0][0] == 22
