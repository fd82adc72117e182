from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pytest

from micbench.lab import Audio, InputError, Run, run_experiment, speech
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.speech import defences
from tests.benches import phone


class Silence(speech.Defence):
    cancels = True

    def shadow(self, mix, references, key):
        return mix.scaled(-1).at_rate(44_100)


class Broken(speech.Defence):
    def shadow(self, mix, references, key):
        return Audio(np.full(10, np.nan), 16_000)


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    values = {"silence": "Silence", "broken": "Broken", "other": "installed", "absent": "Absent"}
    listed = EntryPoints(
        EntryPoint(name, f"{__name__}:{value}", defences.ENTRY_POINTS) for name, value in values.items()
    )
    monkeypatch.setattr(defences, "entry_points", listed.select)


def test_a_labs_cancelling_defence_is_calibrated_like_ours(tmp_path):
    options = {"shadow": "silence", "carriers_hz": "27.2kHz", "mixtures": 1, "longest_s": 1.5, "drive_vpp": 2}
    with SimBench([phone("Moto Z4")]) as sim:
        run_experiment("table4", Embedded(sim), tmp_path, options, show_progress=False)
    row = speech.compare_takes(Run(tmp_path).takes).iloc[-1]
    assert (row.shadow, row.corrected_for) == ("silence", "Moto Z4")
    assert row.level_change_db < -12


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("broken", "must return Audio"),
        ("other", "must be a subclass of Defence"),
        ("absent", "cannot be loaded"),
        ("unheard of", "Choose from: absent, broken"),
    ],
)
def test_a_faulty_plug_in_is_named(name, message):
    with pytest.raises(InputError, match=message):
        defences.shadow(Audio(np.ones(100), 16_000), [], name)
