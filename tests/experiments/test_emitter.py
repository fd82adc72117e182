"""The exposure check rests on the emitter's curve, so a doubtful one must not come out."""

import math

import pytest

from micbench.lab import HardwareError, InputError, run_experiment
from micbench.rig.config.emitter_curve import read_emitter_curve
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from tests.benches import phone, settings_with


@pytest.fixture
def sim():
    with SimBench([phone("Mi 8 Lite")], room="free", meter="microphone") as bench:
        yield bench


def measure(sim, folder, **sections):
    source = Embedded(sim, settings_with(sim, **sections))
    return run_experiment("emitter", source, folder / "run", {"step_hz": "3kHz"}, show_progress=False)


@pytest.mark.pictures
def test_noise_does_not_pass_for_a_quiet_emitter(sim, tmp_path):
    sim.room.faults.inject("amplifier_off")
    report = measure(sim, tmp_path)
    assert report.failed and "amplifier is on" in report.terminal()
    assert not (tmp_path / "run" / "tables" / "emitter.csv").exists()


def test_an_interrupted_runs_curve_is_refused(sim, tmp_path):
    sim.reseed = lambda number: number > 9 and sim.generator.faults.inject("overload", math.inf)
    with pytest.raises(HardwareError):
        measure(sim, tmp_path)
    with pytest.raises(InputError, match="interrupted"):
        read_emitter_curve(tmp_path / "run" / "tables" / "emitter.csv")


def test_a_calibration_that_ends_below_the_carriers_is_bad_input(sim, tmp_path):
    (tmp_path / "microphone.txt").write_text("20 0\n1000 0\n20000 -1\n")
    with pytest.raises(InputError, match=r"ends at 20000 Hz.*meter\.calibration"):
        measure(sim, tmp_path, meter={"calibration": str(tmp_path / "microphone.txt")})
