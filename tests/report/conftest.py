from dataclasses import replace

import numpy as np
import pytest

from micbench.lab import Audio, Playback, Run, Step, Steps, Ultrasound, open_bench
from micbench.runner.benches import Embedded
from micbench.runs.records import Conditions, Header, Phone
from micbench.signals.modulation import oscillator
from micbench.sim.bench import SimBench
from tests.benches import pair


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Two phones: a grid of steps at two distances, then a tone with a shadow off and on."""
    folder = tmp_path_factory.mktemp("report") / "a run #1"
    grid = Steps([Step(carrier_hz, drive_vpp) for carrier_hz in (25e3, 27e3) for drive_vpp in (0.2, 0.4)])
    talker, shadow = (Audio(0.1 * oscillator(np.full(16_000, hz), 16_000), 16_000) for hz in (500, 3000))
    with SimBench(pair(), room="free") as sim, open_bench(Embedded(sim), folder, show_progress=False) as rig:
        for distance_m in (0.3, 0.6):
            rig.take(grid, distance_m)
        off = rig.take(Playback(talker), 0.3, label="shadow off", tags={"shadow": "off"})
        cast = Playback(talker, Ultrasound(shadow.scaled(9), 27e3, 0.5))
        rig.take(cast, 0.3, label="shadow tone", tags={"shadow": "tone", "control": off.number})
    return Run(folder)


@pytest.fixture
def empty_run(tmp_path):
    """Makes a finished run with these phones and no takes."""

    def make(names=("A", "B"), folder="run", **changes):
        phones = tuple(Phone(name, "browser") for name in names)
        header = Header("trial", {}, 0, "simulated", Conditions(), phones, finished="2027-01-04")
        return Run.create(tmp_path / folder, replace(header, **changes))

    return make
