import numpy as np
import pandas as pd
import pytest

from micbench.lab import Report, run_experiment
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.physics.emitter import Emitter
from tests.benches import phone


@pytest.mark.pictures
def test_the_least_drive_for_a_phones_own_reach_is_the_usual_drive(tmp_path):
    with SimBench([phone("Mi 8 Lite"), phone("Pocophone")], room="free") as sim:
        truth = sim.truth()[0]
        options = {
            "carriers_hz": f"25k,{truth['best_khz']}kHz",
            "distances_m": (0.3, truth["max_distance_m"]),
        }
        report = run_experiment("power", Embedded(sim), tmp_path, options | {"drives_vpp": "350mVpp,0.7,1.4"})

    rows = pd.read_csv(tmp_path / "tables" / "power.csv").set_index(["phone", "distance_m"])
    assert rows.least_drive_vpp["Mi 8 Lite", 1.65] == pytest.approx(1.0, rel=0.03)
    assert rows.slope["Mi 8 Lite"].tolist() == pytest.approx([2, 2], abs=0.1)
    assert rows.note["Pocophone", 1.65] == "not reached at 1.4 Vpp"
    assert not report.failed
    assert len(list((tmp_path / "plots").glob("*.png"))) == 3


def test_a_weak_carrier_does_not_bend_a_plot_and_a_deaf_phone_is_a_result(tmp_path, monkeypatch):
    plotted = {}
    monkeypatch.setattr(Report, "plot", lambda _, name, rows, **__: plotted.update({name: rows}))
    options = {"carriers_hz": "25.2k,28k", "distances_m": "0.3", "drives_vpp": "0.25,2"}
    with SimBench(
        [phone("iPhone X"), phone("Pocophone", k2_per_pa=1e-12)],
        room="free",
        emitter=Emitter(distortion_db_spl=-40),
    ) as sim:
        report = run_experiment("power", Embedded(sim), tmp_path, options)

    line_db = plotted["drive"].query("phone == 'iPhone X'").groupby("drive_vpp").level_db_spl.median()
    assert np.diff(line_db) == pytest.approx([36], abs=1)
    assert report.tables["power"].rows.status.tolist() == ["ok", "no demodulation"] and not report.failed
