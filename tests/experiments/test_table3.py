from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from micbench.lab import Run, Simulator, run_experiment
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.phones import compressing
from micbench.sim.physics.emitter import Emitter
from micbench.sim.truth import true_row
from tests.benches import command, pair, phone, table3
from tests.truth import against_truth, assert_carriers_right, assert_rows_right


@pytest.mark.pictures
def test_the_demo_gives_eight_rows_marked_simulated_within_its_cost(tmp_path):
    result = command("demo", "--out", tmp_path)

    assert result.exit_code == 0
    assert "Galaxy S9" in result.stdout and "Best shared carrier: 27." in result.stdout
    rows = against_truth(tmp_path)
    assert len(rows) == 8
    assert_rows_right(rows, "lab")
    for path in [tmp_path / "report.html", *(tmp_path / "tables").iterdir()]:
        assert "simulated" in path.read_text("utf-8"), path
    assert "(simulated)" in result.stdout
    assert (tmp_path / "report.html").read_text("utf-8").count('src="data:image/png;base64,iVBOR') == 2
    cost = pd.read_csv(tmp_path / "tables" / "cost.csv").iloc[0]
    assert cost.sweep_s <= 6 and cost.bench_s <= 60 and cost.positions <= 6


@pytest.mark.parametrize(("room", "seed"), [("free", 1), ("free", 2), ("lab", 3)])
def test_random_phones_match_the_truth(tmp_path, room, seed):
    run_experiment("table3", Simulator(4, seed, room), tmp_path, show_progress=False)
    assert_rows_right(against_truth(tmp_path), room)


@pytest.mark.parametrize(
    "awkward",
    [compressing(phone("Galaxy S9"), by_db=4), phone("Galaxy S9", full_scale_db_spl=90)],
    ids=["compressing", "clipping"],
)
def test_an_overdriven_phone_is_swept_again_lower(tmp_path, awkward):
    rows = table3(tmp_path, [phone("iPhone SE2"), awkward])

    assert_rows_right(rows)
    assert rows.linear_drive_vpp["Galaxy S9"] < 1 == rows.linear_drive_vpp["iPhone SE2"]
    assert "scaled up" in rows.note["Galaxy S9"]


def test_a_phone_beside_the_beam_takes_its_own_turn(tmp_path):
    assert_rows_right(table3(tmp_path, pair(offset_m=0.11)))


@pytest.mark.parametrize("room", ["free", "lab"])
def test_a_phone_off_the_axis_unannounced_gets_a_reason(tmp_path, room):
    rows = table3(tmp_path, pair(undeclared_offset_m=0.07), room=room)

    assert rows.status.tolist() == ["ok", "off the distance law"]
    assert "off the axis" in rows.note["Mi 8 Lite"]
    assert rows.max_distance_m.isna().tolist() == [False, True] and rows.best_khz.notna().all()


@pytest.mark.parametrize(
    ("meter", "status"), [("dt8852", "emitter distortion"), ("operator", "off the distance law")]
)
def test_an_audible_emitter_is_not_taken_for_demodulation(tmp_path, meter, status):
    rows = table3(tmp_path, pair(), emitter=Emitter(distortion_db_spl=70), meter=meter)
    assert (rows.status == status).all() and rows.low_khz.isna().all()


@pytest.mark.parametrize(
    "bench",
    [{"wiring": "sound_card"}, {"meter": "operator", "rail": "operator"}, {"meter": "microphone"}],
    ids=str,
)
def test_other_wirings_give_the_same_rows(tmp_path, bench):
    assert_rows_right(table3(tmp_path, pair(), **bench))


def test_android_and_browser_phones_share_a_take(tmp_path):
    assert_rows_right(table3(tmp_path, pair(kind="browser")))


def test_without_a_meter_there_is_no_distance(tmp_path):
    rows = table3(tmp_path, pair(), sections={"meter": None})
    assert_carriers_right(rows)
    assert rows.max_distance_m.isna().all()


def test_what_lies_beyond_the_sweep_or_the_rail_is_a_bound(tmp_path):
    rows = table3(tmp_path, [phone("Mi 8 Lite")], {"stop_hz": "30kHz"}, {"rail": {"max_distance_m": 1.0}})

    row = rows.iloc[0]
    assert (row.high_khz, row.high_bound) == (30, "at least") and pd.isna(row.low_bound)
    assert (row.max_distance_m, row.distance_bound) == (1.0, "at least") and pd.isna(row.distance_high_m)
    assert "≥ 30.00" in (tmp_path / "tables" / "table3.md").read_text("utf-8")


def test_a_reach_inside_the_reference_distance_is_measured_too(tmp_path):
    weak = phone("Pocophone")
    rows = table3(tmp_path, [replace(weak, k2_per_pa=weak.k2_per_pa / 3.5)], {"start_hz": "21kHz"})
    assert_rows_right(rows)
    assert rows.max_distance_m.iloc[0] < 0.25


def test_a_phone_near_the_noise_is_swept_again_more_slowly(tmp_path):
    rows = table3(tmp_path, [phone("Galaxy S9"), phone("Mi 8 Lite")], {"drive_vpp": 0.13}, {"meter": None})

    assert_carriers_right(rows)
    sweeps = [take for take in Run(tmp_path).takes if take.label == "sweep"]
    assert [list(take.clips) for take in sweeps[2:]] == [["Mi 8 Lite"]]
    assert sweeps[2].entry.own_s > 2 * sweeps[0].entry.own_s


def test_a_run_puts_the_stack_back_for_the_next(tmp_path):
    seen = []
    table3(tmp_path, [phone("Mi 8 Lite", offset_m=0.3)], {"step_hz": 1000}, {"meter": None}, seen.append)
    assert Run(tmp_path).takes[-1].placement.aim_m == 0.3 and seen[0].room.placement.aim_m == 0


def test_repeats_reseat_the_phones(tmp_path):
    seen = []
    rows = table3(tmp_path, pair(), {"repeats": 2}, room="lab", prepare=seen.append)

    assert_rows_right(rows, "lab")
    assert (rows.repeats == 2).all() and seen[0].room.placement.seating == 1


def test_a_measured_emitter_curve_is_taken_out_of_the_carrier_columns(tmp_path):
    emitter, model = Emitter(peak_hz=24_000, q=1.5), phone("Mi 8 Lite")
    with SimBench([model], room="free", emitter=emitter, meter="microphone") as sim:
        run_experiment("emitter", Embedded(sim), tmp_path / "curve", {"step_hz": 500}, show_progress=False)
    path = tmp_path / "curve" / "tables" / "emitter.csv"
    curve = pd.read_csv(path)
    true_db = 20 * np.log10(abs(emitter.response(curve.frequency_hz.to_numpy())) / 20e-6)
    np.testing.assert_allclose(curve.sensitivity_db_spl, true_db, atol=0.3)

    table3(
        tmp_path / "run", [model], {"stop_hz": "35kHz"}, {"emitter": {"response": str(path)}}, emitter=emitter
    )
    assert_carriers_right(against_truth(tmp_path / "run", [true_row(model, Emitter(q=1e-3))]))
    assert "taken out" in (tmp_path / "run" / "tables" / "table3.md").read_text("utf-8")
