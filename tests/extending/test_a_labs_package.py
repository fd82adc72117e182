"""A separate package, made of the code blocks in docs/extending.md, with no change to micbench."""

import contextlib
import os
import re
import signal
import tomllib
from pathlib import Path

import pytest
import tomli_w

from micbench.doctor.examine import examine
from micbench.lab import Run, run_experiment, speech
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.clock import RealClock
from micbench.sim.emulators import generator as emulators
from micbench_instruments import InstrumentError, Keysight33500B
from tests.benches import SHORT_SWEEP, command, pair, phone
from tests.extending.lab_instruments import Agilent33220A, NsrtEmulator
from tests.rig.safety_checks import long_take, seconds_until, watching
from tests.truth import against_truth, assert_rows_right

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"(?s)```(?:python|toml)\n# (\S+)[^\n]*\n(.*?)```", PAGE))
TABLES = tomllib.loads(FILES.pop("bench.toml"))


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    """The files as pip would leave them: the package, and its entry points beside it."""
    site = tmp_path_factory.mktemp("site")
    project = tomllib.loads(FILES["pyproject.toml"])["project"]
    entry_points = "".join(
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
        for group, entries in project["entry-points"].items()
    )
    metadata = {
        "my_lab-1.0.dist-info/METADATA": f"Name: {project['name']}\nVersion: {project['version']}\n",
        "my_lab-1.0.dist-info/entry_points.txt": entry_points,
    }
    for name, text in (FILES | metadata).items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setitem(emulators.FIRMWARES, "33220A", Agilent33220A)
        patch.setitem(emulators.USUAL_MODELS, "agilent33220a", "33220A")
        yield


@contextlib.contextmanager
def labs_bench(phones, **options):
    """Yields the simulator, and the page's two tables with the emulators' addresses among its settings."""
    with (
        SimBench(phones, room="free", generator="agilent33220a", **options) as sim,
        contextlib.closing(NsrtEmulator(sim)) as meter,
    ):
        settings = sim.bench_file()
        settings["generator"] = TABLES["generator"] | {"resource": settings["generator"]["resource"]}
        settings["meter"] = TABLES["meter"] | {"port": f"socket://127.0.0.1:{meter.port}"}
        yield sim, settings


def test_it_is_small_and_uses_only_the_documented_modules():
    code = "".join(FILES.values())
    assert len([line for line in code.splitlines() if line.strip()]) <= 150
    assert set(re.findall(r"(?:from|import) (micbench[\w.]*)", code)) == {
        "micbench.drivers",
        "micbench.lab",
        "micbench.lab.speech",
    }


def test_table3_runs_on_its_generator_and_meter(tmp_path):
    with labs_bench(pair()) as (sim, settings):
        run_experiment("table3", Embedded(sim, settings), tmp_path, SHORT_SWEEP, show_progress=False)
        assert not sim.generator.output_on
    assert_rows_right(against_truth(tmp_path))
    instruments = Run(tmp_path).header.instruments
    assert "33220A" in instruments["generator"] and "NSRT" in instruments["meter"]


def test_doctor_checks_them_without_knowing_them():
    with labs_bench([phone("iPhone SE2")]) as (sim, settings):
        diagnosis = examine(Embedded(sim, settings))
    identities = " ".join(check.identity for check in diagnosis.checks)
    assert diagnosis.faults == [] and "33220A" in identities and "NSRT" in identities


def test_its_defence_is_played_through_its_generator(tmp_path):
    options = {"shadow": "backwards", "carriers_hz": "27.2kHz", "mixtures": 1, "longest_s": 1.5}
    with labs_bench([phone("Moto Z4")]) as (sim, settings):
        run_experiment("table4", Embedded(sim, settings), tmp_path, options, show_progress=False)
    row = speech.compare_takes(Run(tmp_path).takes).iloc[-1]
    assert row.shadow == "backwards" and row.level_change_db > 1


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_the_watchdog_and_off_speak_its_dialect(tmp_path):
    with labs_bench([phone("iPhone SE2")], clock=RealClock()) as (sim, settings):
        (path := tmp_path / "bench.toml").write_text(tomli_w.dumps(settings))
        with watching(path) as is_on:
            sim.generator.press_output_key()
            with pytest.raises(InstrumentError):
                Keysight33500B.switch_off(settings["generator"]["resource"], timeout_s=0.1)
            assert is_on()
            assert command("off", "--bench", path).exit_code == 0 and not is_on()

            with long_take(path, tmp_path, is_on) as run:
                os.kill(run.pid, signal.SIGKILL)
                seconds_until(lambda: not is_on())
