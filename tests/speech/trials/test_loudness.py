import numpy as np
import pytest

from micbench.errors import HardwareError, InputError
from micbench.lab import Audio, open_bench, speech
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.physics.sound_level import SoundLevelMeter
from tests.benches import phone


@pytest.fixture(scope="module")
def voice():
    return speech.open_corpus().speakers["cori"].split(6)[0]


def true_level_db_spl(sim, sound):
    """Of the speech itself, as the meter would integrate it, less the background."""
    meter, began_s = SoundLevelMeter(sim.room), sim.clock.monotonic() + 2
    sim.room.play(np.column_stack([sound.samples, 0 * sound.samples]), sound.rate_hz, began_s)
    sim.clock.sleep(sound.duration_s + 6)
    ended_s = began_s + sound.duration_s
    total, background = (
        10 ** (meter.level_db(*span, "A") / 10) for span in ((began_s, ended_s), (ended_s + 1, ended_s + 3))
    )
    return 10 * np.log10(total - background)


@pytest.mark.parametrize(("wanted_db", "talker"), [(70, False), (41, False), (58, True)])
def test_a_level_is_set_within_half_a_decibel_in_three_readings(tmp_path, voice, wanted_db, talker):
    with SimBench([phone("Moto Z4")], seed=2) as sim, open_bench(Embedded(sim), tmp_path) as rig:
        gain = speech.set_level(rig, voice, wanted_db, 0.3, talker=talker)
        assert len(rig.run.readings) <= 3
        reached_db = true_level_db_spl(sim, voice.scaled(gain))
        assert reached_db == pytest.approx(wanted_db, abs=0.5)


def test_levels_that_cannot_be_set_are_refused(tmp_path, voice):
    with SimBench([phone("Moto Z4")], room="free") as sim, open_bench(Embedded(sim), tmp_path) as rig:
        with pytest.raises(InputError, match="more than the sound card has"):
            speech.set_level(rig, voice, 100)
        with pytest.raises(InputError, match="silent"):
            speech.set_level(rig, Audio(np.zeros(16_000), 16_000), 60)
        sim.card._on_play = lambda *_: None
        with pytest.raises(HardwareError, match="Is it on"):
            speech.set_level(rig, voice, 60)
