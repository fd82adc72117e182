"""Finding drivers, and reading what 0.1.0 wrote before there were any."""

from importlib.metadata import EntryPoint

import pytest

from micbench import drivers
from micbench.errors import InputError
from micbench.lab import Probe, open_bench
from micbench.rig.config.bench_reader import parse_bench
from micbench.rig.drivers import registry
from micbench.rig.identity import _differences
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from tests.benches import phone, settings_with

# Every key that 0.1.0 stored for a bench, whichever kind each device was.
STORED_BY_0_1_0 = {
    "generator": {
        "resource": "sound_card",
        "max_vpp": 2.0,
        "drive_vpp": None,
        "channel": 1,
        "visa_library": "@py",
        "timeout_s": 2.0,
    },
    "amplifier": {"gain_db": 20.0, "input_ohm": 10000.0},
    "sound_card": {"device": "Scarlett", "rate_hz": 192000, "full_scale_vrms": 1.0, "level_dbfs": -26.0},
    "phones": [
        {"name": "A", "kind": "adb", "adb": "usb:1", "offset_m": 0.0, "source": "mic", "reference": False},
        {"name": "B", "kind": "app", "adb": None, "offset_m": 0.0, "source": "mic", "reference": True},
    ],
    "safety": {"room": "empty", "operator_distance_m": None},
    "emitter": {"diameter_m": 0.025, "sensitivity_db_spl": None, "response": None},
    "meter": {
        "kind": "operator",
        "port": "COM3",
        "tolerance_db": 1.4,
        "full_scale_db_spl": 120.0,
        "calibration": None,
    },
    "rail": {
        "kind": "operator",
        "port": "COM4",
        "zero_m": 0.1,
        "direction": -1,
        "min_distance_m": 0.1,
        "max_distance_m": 5.0,
        "feed_m_per_s": 0.05,
    },
    "operator": {"address": None},
    "room": {"temperature_c": 20.0, "humidity_percent": 50.0},
    "adb": {"key": None, "server": None},
    "browser": None,
}


@pytest.mark.parametrize("resource", ["sound_card", "TCPIP0::127.0.0.1::1::SOCKET"])
def test_an_earlier_bench_reads_and_counts_as_unchanged(resource):
    stored = STORED_BY_0_1_0 | {"generator": STORED_BY_0_1_0["generator"] | {"resource": resource}}
    assert list(_differences(stored, parse_bench(stored).model_dump(mode="json"))) == []

    changed = parse_bench(stored | {"meter": {"kind": "dt8852", "port": "COM3"}}).model_dump(mode="json")
    assert list(_differences(stored, changed)) == ["meter.kind was 'operator', is 'dt8852'"]


class Lift(drivers.Axis):
    identity = "simulated lift"

    def __init__(self, step_m):
        self.step_m = step_m

    def move(self, value):
        return round(value / self.step_m) * self.step_m


class LiftSettings(drivers.AxisSettings):
    step_m: float

    def open(self, parts):
        return Lift(self.step_m)


class Unfinished(drivers.AxisSettings):
    pass


@pytest.fixture
def labs_axes(monkeypatch):
    values = {
        "lift": ["LiftSettings"],
        "absent": ["Absent"],
        "device": ["Lift"],
        "unfinished": ["Unfinished"],
        "twice": ["LiftSettings", "Unfinished"],
    }
    ours = registry.installed
    theirs = {
        kind: [EntryPoint(kind, f"{__name__}:{name}", "micbench.axes") for name in names]
        for kind, names in values.items()
    }
    monkeypatch.setattr(
        registry, "installed", lambda family: theirs if family is drivers.AxisSettings else ours(family)
    )


def test_a_labs_motor_moves_its_axis_and_says_where_it_got_to(labs_axes, tmp_path):
    with SimBench([phone("iPhone SE2")], room="free") as sim:
        settings = settings_with(sim, meter=None, axes={"height_m": {"kind": "lift", "step_m": 0.25}})
        with open_bench(Embedded(sim, settings), tmp_path) as rig:
            take = rig.take(Probe(27_000, 0.5, 0.1), 0.3, axes={"height_m": 0.6})
    assert take.placement.axes == {"height_m": 0.5}
    assert rig.run.header.instruments["height_m"] == "simulated lift"


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("lift", "axes.height_m.step_m: missing"),
        ("lifts", "did you mean lift?"),
        ("absent", "cannot be loaded"),
        ("device", "must be a subclass of AxisSettings"),
        ("unfinished", "lacks open"),
        ("twice", "both .* are installed"),
    ],
)
def test_a_driver_that_cannot_be_used_is_named(labs_axes, kind, words):
    with pytest.raises(InputError, match=words):
        parse_bench(STORED_BY_0_1_0 | {"axes": {"height_m": {"kind": kind}}})


def test_every_class_for_a_labs_driver_says_what_it_is():
    assert [name for name in drivers.__all__ if not getattr(drivers, name).__doc__] == []
