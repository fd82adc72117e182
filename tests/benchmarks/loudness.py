"""How closely the bench sets a wanted level, through the real drivers on the simulated bench."""

import tempfile
from itertools import product
from pathlib import Path

import click
import pandas as pd

from micbench.lab import open_bench, speech
from micbench.runner.benches import Embedded
from micbench.signals.acoustics import power_difference_db
from micbench.sim.bench import SimBench
from micbench.sim.physics.sound_level import calibration_error_db
from tests.benches import phone
from tests.speech.trials.test_loudness import true_level_db_spl

SOUND_S = 4
# The loudspeaker by the phones, as in `real-world`; and beside the emitter, near the background.
CASES = [(50, False), (70, False), (45, True)]


def errors_db(room, seed, sounds):
    with (
        tempfile.TemporaryDirectory() as folder,
        SimBench([phone("Moto Z4")], room=room, seed=seed) as sim,
        open_bench(Embedded(sim), Path(folder), show_progress=False) as rig,
    ):
        for (name, sound), (wanted_db, talker) in product(sounds.items(), CASES):
            before = len(rig.run.readings)
            played = sound.scaled(speech.set_level(rig, sound, wanted_db, 0.5, talker=talker))
            readings = len(rig.run.readings) - before
            total, quiet = (
                rig.read_meter(each, 0.5, seconds=seconds, talker=talker).level_db_spl
                for each, seconds in ((played, SOUND_S), (None, 1))
            )
            true_db = true_level_db_spl(sim, played) - wanted_db
            yield {
                "room": room,
                "sound": name,
                "wanted_db": wanted_db,
                "readings": readings,
                "by_meter": power_difference_db(total, quiet) - wanted_db,
                "true_less_calibration": true_db,
                "true": true_db - calibration_error_db(sim.room),
            }


@click.command()
@click.option("--seeds", default=20)
def main(seeds):
    """Run it as python -m tests.benchmarks.loudness. It checks the sound itself, not the steady stand-in."""
    targets = speech.open_targets(None, 100)
    (generic,) = speech.open_noises(["generic"], targets)
    rows = []
    for seed in range(seeds):
        target = targets[seed % len(targets)]
        sounds = {
            "speech": target.enrolment.cut(seed % 25, SOUND_S),
            "babble": generic.make(target, SOUND_S, seed),
        }
        rows += [row for room in ("lab", "free") for row in errors_db(room, seed, sounds)]
    worst = pd.DataFrame(rows).set_index(["room", "sound", "wanted_db"]).abs()
    print(f"The most readings, and the worst errors in dB, over {seeds} seeds (simulated):")
    print(worst.groupby(level=[0, 1, 2]).max().round(2))
    print(worst.groupby("room").max().round(2))


if __name__ == "__main__":
    main()
