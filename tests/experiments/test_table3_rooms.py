"""Table III where the room, the phone or the sweep's options are awkward."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from micbench.lab import Run, run_experiment
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.physics.emitter import Emitter
from micbench.sim.physics.rooms import ROOMS, Conditions
from micbench.sim.truth import true_row
from tests.benches import pair, phone, settings_with, table3
from tests.truth import against_truth, assert_carriers_right, assert_rows_right

FINE = {"step_hz": 100}


def notes(folder):
    return (folder / "tables" / "table3.md").read_text("utf-8")


def test_the_office_gives_right_rows_with_a_hand_moved_emitter(tmp_path):
    phones = [phone("Mi 8 Lite"), phone("iPhone SE2", settled_suppression=True)]
    rows = table3(tmp_path, phones, FINE, room="office", seed=1, rail="operator")

    assert (rows.status == "ok").all() and rows.is_right.all() and rows.is_covered.all()
    assert rows.noise_suppression.tolist() == [False, True]
    assert "measured in bursts" in rows.note["iPhone SE2"]
    assert (rows.speech_distance_m < rows.max_distance_m / 2).all()
    cost = pd.read_csv(tmp_path / "tables" / "cost.csv").iloc[0]
    assert cost.bench_s <= 90 and cost.positions <= 7


def test_an_echo_is_reported_by_its_strength_and_lateness(tmp_path):
    rows = table3(tmp_path, [phone("Mi 8 Lite")], FINE, room=Conditions(standing_wave=(0.6, 0.6)))

    assert_rows_right(rows, "lab")
    assert rows.echo_delay_ms.iloc[0] == pytest.approx(1.75, abs=0.03)
    assert rows.echo_db.iloc[0] == pytest.approx(20 * np.log10(0.6 / 3) - 0.5, abs=2)
    assert "path is 60 cm longer" in notes(tmp_path)


def test_a_table_close_under_the_beam_is_averaged_over_positions(tmp_path):
    rows = table3(tmp_path, [phone("Mi 8 Lite")], room=Conditions(table_below_m=(0.12, 0.12)))

    assert_carriers_right(rows, "lab")
    assert rows[["low_is_covered", "high_is_covered", "is_covered"]].all(axis=None)
    assert "A surface is very near the beam" in notes(tmp_path)


def test_a_wide_emitters_near_field_is_in_the_law(tmp_path):
    room, emitter = Conditions(near_field=True), Emitter(diameter_m=0.1)
    assert_rows_right(table3(tmp_path, [phone("Mi 8 Lite")], room=room, emitter=emitter))


def test_a_bump_in_the_phones_own_response_does_not_move_its_distance(tmp_path):
    rows = table3(tmp_path, [phone("Pocophone", bump_db=2.0, bump_hz=1_000)], {"start_hz": "21kHz"})
    assert rows.distance_error.iloc[0] < 0.06  # It would be 20 %.


def test_a_peak_beyond_the_sweep_makes_every_figure_a_bound(tmp_path):
    rows = table3(
        tmp_path, [phone("iPad Air 3"), phone("iPhone 7 P")], {"start_hz": "20kHz", "stop_hz": "26kHz"}
    )

    assert (rows[["low_bound", "best_bound", "high_bound", "distance_bound"]].dropna() == "at least").all(
        axis=None
    )
    assert (rows.best_bound == "at least").all() and (rows.distance_bound == "at least").all()
    assert rows.note.str.contains("widen the sweep with --stop").all()
    played_hz = [step.carrier_hz for take in Run(tmp_path).takes for step in take.entry.attempts[0].steps]
    assert max(played_hz) <= 26_000


def test_a_peak_over_the_exposure_limits_is_swept_lower_and_scaled_up(tmp_path):
    emitter, model = Emitter(sensitivity_db_spl=105), phone("Galaxy S9")
    model = replace(model, k2_per_pa=model.k2_per_pa / 10**1.5, saturation_pa=1e5)
    sections = {
        "emitter": {"sensitivity_db_spl": 105},
        "safety": {"room": "protected", "operator_distance_m": 1},
    }
    rows = table3(tmp_path, [model], {"start_hz": "23kHz"}, sections, emitter=emitter)

    assert Run(tmp_path).takes[0].entry.skipped_hz
    assert_rows_right(rows)


@pytest.mark.parametrize("q", [6, 10])
def test_a_sharp_emitters_sidebands_are_taken_out_with_its_curve(tmp_path, q):
    emitter, model = (
        Emitter(q=q, sensitivity_db_spl=100),
        phone("Galaxy S9", saturation_pa=1e5, full_scale_db_spl=140),
    )
    curve_hz = np.arange(18_000, 40_001, 100.0)
    curve = pd.DataFrame(
        {"frequency_hz": curve_hz, "response_db": 20 * np.log10(abs(emitter.response(curve_hz)))}
    )
    curve.to_csv(tmp_path / "curve.csv", index=False)
    sections = {"emitter": {"response": str(tmp_path / "curve.csv")}, "meter": None}
    table3(tmp_path / "run", [model], FINE, sections, emitter=emitter)
    assert_carriers_right(against_truth(tmp_path / "run", [true_row(model, Emitter(q=1e-3))]), "lab")


def test_coarse_steps_still_test_the_distance_law(tmp_path):
    rows = table3(tmp_path, pair(undeclared_offset_m=0.11), {"step_hz": "2kHz"})
    assert rows.status.tolist() == ["ok", "off the distance law"]


def test_what_no_check_could_tell_from_the_emitters_own_sound_is_unconfirmed(tmp_path):
    sections = {"meter": None, "rail": {"min_distance_m": 0.3, "max_distance_m": 0.3}}
    deaf = phone("Pocophone", k2_per_pa=1e-12)
    rows = table3(tmp_path, [deaf], None, sections, emitter=Emitter(distortion_db_spl=70))
    assert rows.status.tolist() == ["unconfirmed"]


def test_a_weak_phone_does_not_cost_a_healthy_one_its_row(tmp_path):
    weak = phone("Pocophone")
    rows = table3(
        tmp_path,
        [phone("Mi 8 Lite", offset_m=0.012), replace(weak, k2_per_pa=weak.k2_per_pa / 5)],
        room="lab",
    )

    nearest = min(Run(tmp_path).takes, key=lambda take: take.placement.distance_m)
    assert nearest.placement.distance_m < 0.2 and list(nearest.clips) == ["Pocophone"]
    assert rows.status["Mi 8 Lite"] == "ok" and rows.is_right["Mi 8 Lite"]


def test_a_phone_that_does_not_demodulate_is_a_result_with_its_floor(tmp_path):
    with SimBench(pair(k2_per_pa=1e-12), room="office", seed=2) as sim:
        report = run_experiment("table3", Embedded(sim), tmp_path, {"step_hz": 200}, show_progress=False)

    rows = report.tables["table3"].rows
    assert rows.status.tolist() == ["ok", "no demodulation"] and not report.failed
    assert 30 < rows.floor_db.iloc[1] < 48 and "stays under" in notes(tmp_path)


def test_an_amplifier_that_changes_in_mid_run_is_noticed(tmp_path):
    def turn_up_once_moved(sim):
        def watch():
            if sim.room.placement.distance_m > 0.5:
                sim.room.amplifier_gain_error_db = 0.5

        sim.clock.on_advance(watch)

    rows = table3(tmp_path, pair(), prepare=turn_up_once_moved, room="lab")
    assert (rows.status == "bench changed").all() and rows.max_distance_m.isna().all()
    assert rows.carriers_right.all()


def test_shuffled_seatings_widen_the_interval_to_hold_the_neighbours_echoes(tmp_path):
    room = replace(ROOMS["free"], neighbour_echoes=3)
    rows = table3(tmp_path, pair(), {"repeats": 3}, {"meter": None}, room=room)

    assert (rows.low_error_khz + rows.high_error_khz > 0.4).all()
    assert rows.low_is_covered.all() and rows.high_is_covered.all()
    assert "3 seatings, with the stack shuffled" in notes(tmp_path)


def test_a_dead_amplifier_in_one_batch_is_no_result(tmp_path):
    with SimBench(pair(k2_per_pa=1e-12), room="free") as sim:
        bench = Embedded(sim, settings_with(sim, stack={"places": 1}, meter=None))
        report = run_experiment("table3", bench, tmp_path, {"step_hz": 1_000}, show_progress=False)
    assert report.failed and "is the amplifier on" in notes(tmp_path)
