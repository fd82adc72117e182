import pytest

from micbench.doctor.depth import measure_depth
from micbench.errors import HardwareError
from micbench.runner.benches import Embedded, open_bench
from micbench.sim.bench import SimBench
from micbench.sim.phones import compressing
from tests.doctor.benches import MOTO, OTHER


@pytest.mark.parametrize(
    "model", [MOTO, OTHER, compressing(MOTO, by_db=4)], ids=["plain", "agc", "compressing"]
)
def test_depth_is_what_the_cards_voltage_gives(model, tmp_path):
    with SimBench([model]) as sim, open_bench(Embedded(sim), tmp_path, show_progress=False) as rig:
        assert measure_depth(rig, 26_500, 0.3) == pytest.approx(1.2 * 2**0.5 / 5, rel=0.02)


def test_depth_is_refused_without_demodulation(tmp_path):
    with SimBench([MOTO]) as sim, open_bench(Embedded(sim), tmp_path, show_progress=False) as rig:
        sim.room.faults.inject("amplifier_off")
        with pytest.raises(HardwareError, match="no phone demodulates"):
            measure_depth(rig, 26_500, 0.3)
