"""The experiment scan, and `micbench hear`."""

import itertools

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from micbench.lab import InputError, Run, levels, resume_run, run_experiment
from micbench.rig.rig import Rig
from micbench.rig.stack import Beam
from micbench.runner.benches import Embedded
from micbench.runs.records import Conditions
from micbench.sim.bench import SimBench
from micbench.study.scan.grid import snake
from tests.benches import command, phone, settings_with
from tests.study.scans import cells_with_truth

CARRIERS = "24kHz:30kHz:1kHz"


def scan(folder, phones, sections=None, bench=None, **options):
    with SimBench(phones, room="free", **bench or {}) as sim:
        source = Embedded(sim, settings_with(sim, **sections or {}))
        run_experiment("scan", source, folder, {"carriers_hz": CARRIERS} | options, show_progress=False)
        return cells_with_truth(folder, sim)


def assert_levels_true(cells, within_db):
    heard = cells[cells.status == "ok"]
    assert heard.miss_db.abs().max() < within_db
    assert (heard.miss_db.abs() < heard.level_error_db).mean() >= 0.95
    assert cells[cells.status != "ok"].level_db_spl.isna().all()


@given(st.lists(st.integers(1, 4), max_size=4))
def test_a_snake_visits_every_position_with_one_move_each(sizes):
    axes = [list(range(size)) for size in sizes]
    route = snake(axes)
    assert sorted(route) == list(itertools.product(*axes))
    assert all(np.abs(np.subtract(here, there)).sum() == 1 for here, there in itertools.pairwise(route))
    assert [position[:1] for position in route] == sorted(position[:1] for position in route)


@pytest.mark.parametrize(
    ("bench", "moves"),
    [({}, {"angle_deg": 1, "distance_m": 2}), ({"rail": "operator"}, {"angle_deg": 2, "distance_m": 1})],
)
def test_every_cell_has_its_true_level_or_a_status_and_hands_move_least(tmp_path, bench, moves):
    grid = {"carriers_hz": "20kHz:35kHz:1kHz", "drives_vpp": "0.125,0.25,0.5,1", "angles_deg": "0,90"}
    cells = scan(tmp_path, [phone("Mi 8 Lite")], bench=bench, distances_m="0.3,1.2", **grid)

    assert len(cells) == 16 * 4 * 2 * 2 and set(cells.status) == {"ok", "under the noise"}
    assert_levels_true(cells, within_db=3)
    assert set(cells.status[cells.true_db > cells.noise_db + 20]) == {"ok"}
    takes = cells.drop_duplicates("take").sort_values("take")
    assert {axis: np.count_nonzero(takes[axis].diff()[1:]) for axis in moves} == moves
    # The same at each of 20 positions, for 1,280 cells, must stay under 128 s.
    entries = Run(tmp_path).entries
    assert sum(entry.moved for entry in entries) == 4
    assert sum(entry.bench_s for entry in entries) + 16 * entries[-1].bench_s < 128


def test_a_phone_that_suppresses_noise_gives_no_wrong_cell(tmp_path):
    cells = scan(
        tmp_path, [phone("Mi 8 Lite", settled_suppression=True)], drives_vpp="0.25,1", distances_m="0.3,0.9"
    )
    assert (cells.status == "ok").sum() >= 10
    assert_levels_true(cells, within_db=1.5)


def test_a_voice_on_one_step_does_not_pass_for_a_tone(tmp_path, monkeypatch):
    def with_a_voice(*takes):
        """As in the office: 25 dB over the noise on the probe, but only 9 dB over it beside the probe."""
        rows = levels(*takes)
        hit = rows.carrier_hz == 35_000
        return rows.assign(
            level_db=rows.level_db.mask(hit, rows.noise_db + 25),
            step_noise_db=rows.step_noise_db.mask(hit, rows.noise_db + 9),
        )

    monkeypatch.setattr("micbench.study.scan.cells.levels", with_a_voice)
    cells = scan(tmp_path, [phone("iPhone SE2")], carriers_hz="25kHz:35kHz:2kHz", distances_m="0.9")
    assert list(cells.status.iloc[[0, -1]]) == ["ok", "under the noise"]


def test_a_phone_at_the_beams_edge_stays_in_it_for_the_highest_carriers(tmp_path, monkeypatch):
    monkeypatch.setattr("micbench.study.scan.taking.LONGEST_STEPS_S", 1)
    beam = Beam(Conditions(), 27_500, 0.3)
    edge_m = max(filter(beam.covers, np.arange(0, 0.1, 0.001).tolist()))
    cells = scan(tmp_path, [phone("Mi 8 Lite", offset_m=edge_m)])
    assert cells["take"].nunique() > 1 and "off axis" not in set(cells.status)


def test_a_drive_that_clips_costs_no_other(tmp_path):
    cells = scan(tmp_path, [phone("Galaxy S9", full_scale_db_spl=86, agc=False)], drives_vpp="0.25,1")
    assert set(cells.status[cells.drive_vpp == 1]) == {"clipping"} and (cells.status == "ok").sum() >= 5
    assert_levels_true(cells, within_db=1.5)


def test_clipping_that_automatic_gain_hides_gives_no_wrong_cell(tmp_path):
    cells = scan(tmp_path, [phone("Galaxy S9", full_scale_db_spl=86, agc=True)])
    assert set(cells.status) == {"ok", "not square law"}
    assert_levels_true(cells, within_db=1.5)


def test_cells_over_the_exposure_limits_are_skipped_and_the_default_drive_is_the_usual_one(tmp_path):
    sections = {
        "safety": {"room": None, "operator_distance_m": 1},
        "emitter": {"sensitivity_db_spl": 80},
        "generator": {"drive_vpp": 0.5},
    }
    cells = scan(tmp_path, [phone("Galaxy S9")], sections, carriers_hz="17kHz,27kHz")
    assert list(cells.status) == ["skipped", "ok"] and set(cells.drive_vpp) == {0.5}


def test_an_interrupted_scan_has_every_row_and_resumes(tmp_path, monkeypatch):
    take = Rig.take

    def stop_in_the_case(rig, *arguments, **details):
        if details.get("axes", {}).get("condition") == "in its case":
            raise KeyboardInterrupt
        return take(rig, *arguments, **details)

    options = {"carriers_hz": "27kHz", "conditions": "bare,in its case"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Rig, "take", stop_in_the_case)
        run_experiment("scan", "sim", tmp_path, options, only=["Galaxy S9"], show_progress=False)
    before = pd.read_csv(tmp_path / "tables" / "scan.csv")
    resume_run(tmp_path, show_progress=False)
    after = pd.read_csv(tmp_path / "tables" / "scan.csv")
    assert list(before.status) == ["ok", "not measured"] and list(after.status) == ["ok", "ok"]
    assert after.level_db[0] == before.level_db[0]

    assert (
        "one of the scan's: bare, in its case"
        in command("hear", tmp_path, "--out", tmp_path / "a.wav").output
    )
    assert command("hear", tmp_path, "--condition", "in its case", "--out", tmp_path / "a.wav").exit_code == 0
    sound, rate_hz = soundfile.read(tmp_path / "a.wav")
    assert abs(np.fft.rfft(sound)).argmax() * rate_hz / len(sound) == pytest.approx(1000, abs=45)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drives_vpp": "1,5"}, "max_vpp"),
        ({"carriers_hz": "20kHz:35kHz:10Hz", "distances_m": "0.3:3:0.01"}, "at most 100,000 cells"),
    ],
)
def test_a_grid_that_cannot_be_measured_is_refused_before_any_sound(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run_experiment("scan", "sim", tmp_path / "run", options, only=["Galaxy S9"], show_progress=False)
    assert not (tmp_path / "run").exists()
