"""`micbench compare`, over runs of each kind."""

import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

from micbench.lab import analyze_run, compare_runs, import_recordings, run_experiment, write_stimulus
from micbench.sim.bench import SimBench
from tests import benches
from tests.study.runs import PHONES, STORED, SWEEP, copy_of


def command(*arguments):
    return benches.command("compare", *arguments)


@pytest.mark.pictures
def test_a_loss_shows_in_level_and_reach(runs, tmp_path):
    result = command(runs / "before", runs / "after", "--out", tmp_path)
    assert result.exit_code == 1
    assert "=Moto (simulated): fail: demodulated level; maximum distance" in result.output
    rows = pd.read_csv(tmp_path / "comparison.csv", dtype={"phone": str})
    assert set(rows[rows.phone == "007"].verdict) == {"pass"}
    assert rows[rows.check == "peak_db"].change.iloc[0] == pytest.approx(-3, abs=0.3)
    assert [path.name for path in tmp_path.glob("*.png")] == ["overlay-01-moto.png"]


def test_the_suites_sweep_agrees_with_table3s(runs):
    assert command(runs / "before", runs / "suite").exit_code == 0
    for phone in compare_runs(runs / "before", runs / "suite").phones.values():
        assert abs(phone.checks["peak_db"].change) < 0.35  # The hand's miss of up to 5 mm.


def test_another_drive_does_not_pass(runs):
    result = command(runs / "suite", runs / "quiet")
    assert result.exit_code == 1 and "drive_vpp was 1.0, is 0.9" in result.output


def test_labelled_runs_of_different_setups_stand_side_by_side_unjudged(runs, tmp_path):
    labels = "--label", "1 Vpp", "--label", "0.9 | Vpp"
    result = command(runs / "suite", runs / "quiet", *labels, "--out", tmp_path)
    assert result.exit_code == 0 and "fail" not in result.output
    changes = pd.read_csv(tmp_path / "comparison.csv")
    assert set(changes.verdict) == {"not judged"}
    assert list(changes.change[changes.check == "peak_db"]) == pytest.approx([-1.83] * 2, abs=0.2)
    rows = pd.read_csv(tmp_path / "tables" / "regression.csv", dtype={"phone": str})
    assert list(zip(rows.phone, rows.label, strict=True)) == [
        (phone, label) for phone in ("'=Moto", "007") for label in labels[1::2]
    ]
    assert list(pd.read_csv(tmp_path / "tables" / "runs.csv").drive_vpp) == [1, 0.9]


def test_each_of_many_runs_is_judged_against_the_first(runs):
    result = command(runs / "before", runs / "suite", runs / "after")
    assert result.exit_code == 1
    assert "after: =Moto (simulated): fail" in result.output and "suite: =Moto" not in result.output


def test_a_named_emitter_is_a_label_and_part_of_the_setup(runs, tmp_path):
    named = [
        copy_of(runs / run, tmp_path / run, emitter_name=name)
        for run, name in (("before", "A"), ("after", "B"))
    ]
    result = command(*named)
    assert result.exit_code == 0 and "emitter was A, is B" in result.output
    assert command(runs / "before", named[0]).exit_code == 0  # Giving it a name changes nothing.


@pytest.mark.pictures
def test_table4_runs_stand_side_by_side(tmp_path):
    shutil.unpack_archive(STORED, tmp_path)
    analyze_run(tmp_path / "table4")
    other = copy_of(tmp_path / "table4", tmp_path / "other", label="white noise")
    assert command(tmp_path / "table4", other, "--out", tmp_path / "out").exit_code == 0
    own, both = (pd.read_csv(tmp_path / folder / "tables" / "table4.csv") for folder in ("table4", "out"))
    assert list(both.label) == ["table4", "white noise"] * len(own)
    assert list(both.at_least_1[1::2]) == list(own.at_least_1)
    assert (tmp_path / "out" / "plots" / "target_change_db.pdf").exists()


def test_imported_recordings_compare_too(runs, tmp_path):
    stimulus, rate_hz = soundfile.read(write_stimulus(tmp_path / "stimulus", **SWEEP), dtype="float32")
    spectrum, frequency_hz = np.fft.rfft(stimulus[:, 1]), np.fft.rfftfreq(len(stimulus), 1 / rate_hz)
    for name, resonance_hz in (("old", 27_000), ("new", 27_500)):
        heard = np.fft.irfft(spectrum / (1 + ((frequency_hz - resonance_hz) / 3000) ** 2), len(stimulus))
        noise = np.random.default_rng(0).normal(0, 1e-4, len(heard))
        soundfile.write(tmp_path / "007.wav", stimulus[:, 0] + 0.2 * heard**2 + noise, rate_hz, "FLOAT")
        import_recordings(tmp_path / "stimulus", [tmp_path / "007.wav"], tmp_path / name)
    checks = compare_runs(tmp_path / "old", tmp_path / "new").phones["007"].checks
    assert (
        checks["centre_khz"].change == pytest.approx(0.5, abs=0.05) and checks["centre_khz"].verdict == "fail"
    )
    assert command(tmp_path / "old", tmp_path / "old").exit_code == 0
    mixed = command(runs / "before", tmp_path / "old")
    assert mixed.exit_code == 1 and "origin was simulated, is imported" in mixed.output


def test_what_is_no_sweep_is_refused(runs, tmp_path):
    assert "holds no run" in command(runs / "before", tmp_path).output
    (script := tmp_path / "idle.py").write_text("def measure(rig): pass")
    with SimBench(PHONES[:1]) as sim:
        run_experiment(script, sim, tmp_path / "idle")
    result = command(runs / "before", tmp_path / "idle")
    assert result.exit_code == 2 and "no carrier sweep" in result.output
