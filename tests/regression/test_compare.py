"""`micbench compare` and the trends, over runs of each kind."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner

from micbench.cli import micbench
from micbench.lab import InputError, compare_runs, import_recordings, run_experiment, trends, write_stimulus
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.phones import built_in_phones
from tests.testing.benches import weakened

# Names that a CSV file could turn into a formula and a number.
PHONES = [replace(built_in_phones()[index], name=name) for index, name in ((0, "=Moto"), (7, "007"))]
SWEEP = {"start_hz": 22_000, "stop_hz": 32_000, "step_hz": 250}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for name, experiment, phones, options in (
        ("before", "table3", PHONES, SWEEP),
        ("after", "table3", [weakened(PHONES[0]), PHONES[1]], SWEEP),
        ("suite", "regression", PHONES, SWEEP),
        ("quiet", "regression", PHONES, SWEEP | {"drive_vpp": 0.9}),
    ):
        with SimBench(phones, rail="operator") as sim:
            run_experiment(experiment, Embedded(sim), folder / name, options, show_progress=False)
    return folder


def command(*arguments):
    return CliRunner().invoke(micbench, ["compare", *map(str, arguments)])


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
        run_experiment(script, Embedded(sim), tmp_path / "idle")
    result = command(runs / "before", tmp_path / "idle")
    assert result.exit_code == 2 and "no carrier sweep" in result.output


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
    with pytest.raises(InputError, match="no folder"):
        trends(tmp_path / "nowhere")
