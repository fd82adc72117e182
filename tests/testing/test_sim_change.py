"""`micbench sim change`, against a simulator that this process serves."""

import pandas as pd
import pytest
import tomli_w

from micbench.cli.sim import HEADING
from micbench.lab import Probe, levels, open_bench
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from tests.benches import command, pair


@pytest.fixture
def sim(tmp_path):
    with SimBench(pair(), room="free") as sim:
        (tmp_path / "bench.toml").write_text(HEADING + tomli_w.dumps(sim.bench_file()))
        yield sim


def measured(sim, folder):
    with open_bench(Embedded(sim), folder, show_progress=False) as rig:
        return levels(rig.take(Probe(26_000, 1.0), 0.3)).level_db.to_numpy(), rig.run


def test_only_the_named_phone_changes_and_it_stays_simulated(sim, tmp_path):
    before_db, _ = measured(sim, tmp_path / "before")
    result = command("sim", "change", tmp_path, "Mi 8 Lite", "--level", "-3dB", "--os-build", "15")
    after_db, run = measured(sim, tmp_path / "after")

    assert result.exit_code == 0
    assert after_db - before_db == pytest.approx([0, -3], abs=0.1)
    assert run.phones[1].os_build == "micbench/simulated/15"


def test_the_truth_follows_a_shifted_resonance(sim, tmp_path):
    best_khz = sim.truth()[1]["best_khz"]
    command("sim", "change", tmp_path, "Mi 8 Lite", "--shift", "-1kHz")
    assert -1 <= pd.read_csv(tmp_path / "truth.csv").best_khz[1] - best_khz < -0.3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Mi 8 Lit", "--level", "1"], "did you mean Mi 8 Lite"),
        (["Mi 8 Lite"], "say what to change"),
        (["Mi 8 Lite", "--level", "1e9"], "at most 120 dB"),
    ],
)
def test_a_bad_change_is_refused(sim, tmp_path, arguments, message):
    result = command("sim", "change", tmp_path, *arguments)
    assert result.exit_code == 2 and message in result.output
