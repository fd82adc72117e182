"""Every fault ends in the right figure or a stated reason, with the output off."""

import errno
import math
import os
import socket
from functools import partial

import pandas as pd
import pytest

from micbench.lab import HardwareError, InputError, Run, resume_run, run_experiment
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench_devices import AndroidPhone, Timeouts
from tests.benches import SHORT_SWEEP, pair, settings_with, table3
from tests.truth import against_truth, assert_rows_right

VICTIM = "Mi 8 Lite"
GENERATOR_FAULTS = ["dropped_link", "late_reply", "clamped_value", "overload"]
PHONE_FAULTS = {
    "unplugged": "disconnected",
    "rebooted": "disconnected",
    "muted": "silent",
    "microphone_taken": "microphone taken",
    "app_closed": "app closed",
    "lost_block": "lost samples",
}


def striking(part, fault, times=1, after_s=1.0, sounds=1):
    """Inject it that long into the run's nth sound.

    1 is the pilot's reading, 2 the sweep, 3 its check, 4 to 7 the calibration, and 8 to 10 the positions.
    """

    def prepare(sim):
        faults = (sim.phones[VICTIM] if part == "phone" else getattr(sim, part)).faults
        reseed, began_s, pending = sim.reseed, [], [fault]

        def strike_when_due():
            if pending and len(began_s) >= sounds and sim.clock.monotonic() >= began_s[sounds - 1] + after_s:
                faults.inject(pending.pop(), times)

        def count(number):
            reseed(number)
            began_s.append(sim.clock.monotonic())
            strike_when_due()

        sim.reseed = count
        sim.clock.on_advance(strike_when_due)

    return prepare


@pytest.mark.parametrize(
    "prepare",
    [
        *(pytest.param(striking("generator", fault, sounds=2), id=fault) for fault in GENERATOR_FAULTS),
        *(pytest.param(striking("phone", fault, after_s=0, sounds=2), id=fault) for fault in PHONE_FAULTS),
        *(pytest.param(striking("meter", fault, after_s=0), id=fault) for fault in ("over_range", "hold")),
        pytest.param(striking("meter", "wrong_weighting", math.inf, after_s=0), id="wrong_weighting"),
        pytest.param(striking("card", "dropout", after_s=0, sounds=2), id="dropout"),
        pytest.param(striking("rail", "alarm"), id="alarm"),
    ],
)
def test_a_passing_fault_is_retried(tmp_path, prepare):
    assert_rows_right(table3(tmp_path, pair(), prepare=prepare))


@pytest.mark.parametrize(("fault", "status"), [*PHONE_FAULTS.items(), ("offline", "offline")])
def test_a_lasting_phone_fault_costs_that_phone_alone(tmp_path, fault, status):
    rows = table3(tmp_path, pair(), prepare=lambda sim: sim.phones[VICTIM].faults.inject(fault))

    assert_rows_right(rows.drop(VICTIM))
    assert rows.status[VICTIM] == status and rows.note[VICTIM]
    assert rows.loc[VICTIM, ["low_khz", "high_khz", "best_khz", "max_distance_m"]].isna().all()


def test_an_unauthorised_phone_is_told_how_to_allow_the_key(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "micbench.rig.drivers.phones.AndroidPhone", partial(AndroidPhone, timeouts=Timeouts(person_s=0.5))
    )
    rows = table3(tmp_path, pair(), prepare=lambda sim: sim.phones[VICTIM].faults.inject("unauthorised"))

    assert_rows_right(rows.drop(VICTIM))
    assert rows.status[VICTIM] == "unauthorised"


@pytest.mark.parametrize(
    ("changes", "status"),
    [({"noise_suppression": True}, "noise suppression"), ({"full_scale_db_spl": 70}, "clipping")],
)
def test_a_phone_that_spoils_its_audio_is_not_scored(tmp_path, changes, status):
    rows = table3(tmp_path, pair(**changes))
    assert_rows_right(rows.drop(VICTIM))
    assert rows.status[VICTIM] == status and pd.isna(rows.low_khz[VICTIM])


def test_a_clipping_phone_does_not_take_the_drive_below_the_generators_least(tmp_path):
    def strengthen(sim):
        sim.room.amplifier_gain_error_db = 40

    rows = table3(tmp_path, pair(full_scale_db_spl=70), {"drive_vpp": "10mVpp"}, prepare=strengthen)
    assert_rows_right(rows.drop(VICTIM))
    assert rows.status[VICTIM] == "clipping"
    with pytest.raises(InputError, match="below the generator's least"):
        table3(tmp_path / "faint", pair(), {"drive_vpp": "0.1mVpp"})


def test_a_phone_lost_between_positions_gets_its_reason_not_a_bound(tmp_path):
    rows = table3(tmp_path, pair(), prepare=striking("phone", "muted", math.inf, after_s=0, sounds=9))
    assert rows.status.tolist() == ["ok", "silent"]


@pytest.mark.parametrize(
    ("sounds", "status"),
    [(1, "no demodulation"), (3, "not square law"), (8, "bench changed"), (9, "off the distance law")],
)
def test_an_amplifier_that_goes_off_never_gives_a_figure(tmp_path, sounds, status):
    rows = table3(
        tmp_path, pair(), prepare=striking("room", "amplifier_off", math.inf, after_s=0, sounds=sounds)
    )
    assert (rows.status == status).all() and rows.max_distance_m.isna().all()


@pytest.mark.parametrize(
    ("part", "fault", "words"),
    [
        ("generator", "clamped_value", "-222"),
        ("generator", "overload", "verload"),
        ("generator", "dropped_link", "by hand"),
        ("card", "dropout", "drop|skip"),
        ("meter", "over_range", "over range"),
        ("meter", "hold", "(?i)hold"),
        ("rail", "alarm", "(?i)alarm"),
    ],
)
def test_a_lasting_bench_fault_stops_the_run_and_resume_finishes_it(tmp_path, part, fault, words):
    with SimBench(pair(), room="free") as sim:
        source = Embedded(sim, settings_with(sim))
        striking(part, fault, math.inf, after_s=1.0 if part == "generator" else 0, sounds=3)(sim)
        with pytest.raises(HardwareError, match=words):
            run_experiment("table3", source, tmp_path, SHORT_SWEEP)
        assert sim.generator.output_on == (fault == "dropped_link")
        assert "partial" in (tmp_path / "tables" / "table3.csv").read_text("utf-8")

        getattr(sim, part).faults.inject(fault, 0)
        resume_run(tmp_path, source)
        assert not sim.generator.output_on
    assert_rows_right(against_truth(tmp_path))


def test_a_full_disk_loses_no_finished_take(tmp_path, monkeypatch):
    real_fsync = os.fsync

    def fsync_until_full(descriptor):
        if (tmp_path / "takes" / "00003").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real_fsync(descriptor)

    with SimBench(pair(), room="free") as sim:
        with monkeypatch.context() as patch, pytest.raises(HardwareError, match="No space left"):
            patch.setattr(os, "fsync", fsync_until_full)
            run_experiment("table3", Embedded(sim), tmp_path, SHORT_SWEEP)
        assert not sim.generator.output_on and len(Run(tmp_path).takes) == 1
        resume_run(tmp_path, Embedded(sim))
    assert_rows_right(against_truth(tmp_path))


def test_a_slow_generator_gets_longer_steps(tmp_path):
    def slow_down(sim):
        execute = sim.generator._execute
        sim.generator._execute = lambda message: (sim.clock.sleep(0.025), execute(message))[1]

    assert_rows_right(table3(tmp_path, pair(), prepare=slow_down))


def test_a_taken_browser_address_is_a_hardware_fault(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(HardwareError):
        table3(
            tmp_path,
            pair(kind="browser"),
            sections={"browser": {"address": f"127.0.0.1:{taken.getsockname()[1]}"}},
        )


def test_a_pilot_lost_in_the_background_is_refused(tmp_path):
    with pytest.raises(HardwareError, match="is the loudspeaker on"):
        table3(tmp_path, pair(), sections={"sound_card": {"level_dbfs": -60}})
