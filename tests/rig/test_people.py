"""What the bench tells the person who runs it."""

from functools import partial

import pytest

from micbench.lab import Probe, open_bench
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench_devices import Timeouts
from micbench_devices.browser import BrowserHub
from tests.benches import noting_prompts, pair, settings_with, wait_for

OTHER = "Mi 8 Lite"


@pytest.mark.parametrize("room", ["protected", "empty"])
def test_a_closed_tab_stops_nobody_and_can_rejoin(tmp_path, monkeypatch, capsys, room):
    monkeypatch.setattr("micbench.rig.recorders.LONG_WAIT_S", 0)
    monkeypatch.setattr("micbench.rig.recorders.REST_PER_WAIT", 1e4)
    monkeypatch.setattr(
        "micbench_devices.browser.BrowserHub", partial(BrowserHub, timeouts=Timeouts(person_s=1))
    )
    with SimBench(pair(kind="browser"), room="free") as sim:
        prompts = noting_prompts(sim)
        settings = settings_with(sim, safety={"room": room}, browser={"certificates": str(tmp_path)})
        with open_bench(Embedded(sim, settings), tmp_path / "run", show_progress=False) as rig:
            take, url = partial(rig.take, Probe(27_000, 0.5), 0.3), prompts[0]["url"]
            capsys.readouterr()
            sim.phones[OTHER].faults.inject("app_closed", times=1)
            assert take().valid_phones == take().valid_phones == ["iPhone SE2"]
            told = capsys.readouterr().err
            sim.phones[OTHER].open(url)
            wait_for(lambda: take().valid_phones == rig.phones, "the phone to rejoin", seconds=20)

    assert len(prompts) == 1 and told.count(f"{OTHER} has no page open") == 1
    assert (url in told, "Stay out of the room" in told) == (room != "empty", room == "empty")


def test_a_phones_own_app_is_started_before_the_run(tmp_path):
    with SimBench(pair(kind="app")) as sim:
        prompts = noting_prompts(sim)
        with open_bench(Embedded(sim), tmp_path):
            assert [each["prompt"] for each in prompts] == [
                f"Start the recorder app on {OTHER}, then press Enter."
            ]


def test_a_run_says_where_it_left_a_hand_moved_emitter(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("builtins.input", lambda prompt: "1.21 m")
    with SimBench(pair(), rail="operator") as sim:
        settings = settings_with(sim, operator={"address": None})
        with open_bench(Embedded(sim, settings), tmp_path) as rig:
            rig.read_meter(None, 1.2)
    assert "The emitter stands at 1.21 m" in capsys.readouterr().err
