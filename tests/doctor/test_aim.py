import contextlib
import signal

import pytest

from micbench.doctor.aim import aim
from micbench.errors import InputError
from micbench.rig.safety.guard import Interrupted
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench_instruments import RemoteOperator
from tests.doctor.benches import MOTO, changed


def test_aiming_in_an_empty_room_asks_before_every_burst(events):
    with SimBench([MOTO]) as sim:
        aim(Embedded(sim), None, print, lambda readout: events.append("reading"), readings=3)
    assert events[0] == "confirm"
    burst_vpp = events[-2]
    assert events[-7:] == ["reading", *["confirm", burst_vpp, "reading"] * 2]
    assert burst_vpp <= 0.5


def test_aiming_ends_at_q_before_any_ultrasound(events, monkeypatch):
    monkeypatch.setattr(RemoteOperator, "ask", lambda *_: "Q")
    with SimBench([MOTO]) as sim:
        aim(Embedded(sim), None, print, events.append)
    assert events == []


def test_live_aiming_follows_the_beam_and_ends_at_ctrl_c(events):
    levels_db = []
    with SimBench([MOTO]) as sim:

        def show(level_db):
            levels_db.append(level_db)
            sim.room.place(aim_m=0.11)
            if len(levels_db) == 2:
                signal.raise_signal(signal.SIGINT)

        with pytest.raises(Interrupted):
            aim(changed(sim, safety={"room": "protected"}), None, print, show)
        assert not sim.generator.output_on
    assert levels_db[0] - levels_db[1] == pytest.approx(11, abs=2)
    assert events.count("confirm") == 1


@pytest.mark.parametrize(("sensitivity_db_spl", "most_vpp"), [(120, 0.05), (150, 0)])
def test_aiming_holds_exposure_at_the_emitter_not_at_the_desk(events, sensitivity_db_spl, most_vpp):
    with SimBench([MOTO]) as sim:
        bench = changed(
            sim,
            safety={"room": None, "operator_distance_m": 20},
            emitter={"sensitivity_db_spl": sensitivity_db_spl},
        )
        with contextlib.nullcontext() if most_vpp else pytest.raises(InputError, match="exposure"):
            aim(bench, None, print, print, readings=1)
    assert max((event for event in events if isinstance(event, float)), default=0) <= most_vpp
