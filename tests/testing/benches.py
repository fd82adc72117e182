"""Simulated benches for the suite: phones that have changed, and one sweep of them."""

from micbench.runner.benches import Embedded
from micbench.runner.experiments import Experiment
from micbench.runner.running import measure
from micbench.sim.bench import SimBench
from micbench.sim.changes import changed
from micbench_experiments import regression


def weakened(phone, by_db=3):
    return changed(phone, level_db=-by_db)


def shifted(phone, by_hz=500):
    return changed(phone, shift_hz=by_hz)


def suite_run(folder, phones, *, seed=0, seating=0, amplifier_db=0, rail="operator", room="lab", **options):
    """The seed fixes the meter's error, so only `seating` may change between runs that are compared."""
    experiment = Experiment("regression", regression)
    with SimBench(phones, seed=seed, rail=rail, room=room) as sim:
        sim.room.place(seating=seating)
        sim.room.amplifier_gain_error_db = amplifier_db
        # The rig numbers takes from one in every run, which would give each run the same noise.
        reseed = sim.reseed
        sim.reseed = lambda number: reseed(number + 1000 * seating)
        return measure(
            experiment, experiment.parse(options), Embedded(sim), folder, seed, show_progress=False
        )
