import pytest

from micbench.lab import run_experiment
from micbench.sim.bench import SimBench
from tests.study.runs import PHONES, SWEEP
from tests.testing.benches import weakened


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """A folder of four runs on two phones. In "after", the first has lost 3 dB."""
    folder = tmp_path_factory.mktemp("results")
    for name, experiment, phones, options in (
        ("before", "table3", PHONES, SWEEP),
        ("after", "table3", [weakened(PHONES[0]), PHONES[1]], SWEEP),
        ("suite", "regression", PHONES, SWEEP),
        ("quiet", "regression", PHONES, SWEEP | {"drive_vpp": 0.9}),
    ):
        with SimBench(phones, rail="operator") as sim:
            run_experiment(experiment, sim, folder / name, options, show_progress=False)
    return folder
