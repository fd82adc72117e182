import os
import re
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pandas as pd
import pytest
import tomli_w

from micbench.cli import COMMANDS
from micbench.sim.bench import SimBench
from tests.benches import command, pair, settings_with
from tests.truth import against_truth, assert_rows_right


def modules_loaded_by(*arguments):
    code = (
        "import sys, atexit; from micbench.cli import main; atexit.register(lambda: "
        "print(*sys.modules)); main()"
    )
    output = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return output.stdout, set(output.stdout.splitlines()[-1].split())


def test_help_lists_every_command_and_loads_nothing_heavy():
    text, modules = modules_loaded_by("--help")
    assert all(f"  {name} " in text for name in COMMANDS)
    assert not modules & {"numpy", "pandas", "pydantic", "pyvisa"}


def test_the_demo_needs_neither_portaudio_nor_torch(tmp_path):
    _, modules = modules_loaded_by("demo", "--phones", 1, "--out", tmp_path)
    assert not modules & {"sounddevice", "torch", "onnxruntime", "scipy.signal"}


def test_table3_against_the_served_simulator_in_real_time(served, tmp_path):
    result = command("run", "table3", "--bench", served, "--out", tmp_path / "run", "--step", "200Hz")

    assert result.exit_code == 0 and "(simulated)" in result.stdout
    assert re.search(r"\d+ to go, about \d+ (s|min)", result.stderr)
    assert_rows_right(against_truth(tmp_path / "run", pd.read_csv(served.with_name("truth.csv"))))


def test_serve_does_not_overwrite_a_labs_bench_file(tmp_path):
    (tmp_path / "bench.toml").write_text("mine")
    assert command("sim", "serve", tmp_path).exit_code == 2
    assert (tmp_path / "bench.toml").read_text() == "mine"


def test_a_dry_run_touches_no_instrument_and_keeps_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SimBench(pair()) as sim:
        settings = settings_with(sim, generator={"max_vpp": 8, "drive_vpp": 6})
        Path("bench.toml").write_text(tomli_w.dumps(settings))
        result = command("run", "table3", "--bench", "bench.toml", "--dry-run", "--step", "500")
        assert sim.clock.monotonic() == 0

    assert result.exit_code == 0 and "sweep, 6 Vpp, 0.30 m" in result.stdout
    places = len(list(groupby(re.findall(r"\d\.\d\d m\b", result.stdout))))
    assert 3 < places < 7
    assert re.search(
        rf"Time: \d+ s on the bench and {places} positions.*\nHighest drive: 6 Vpp", result.stdout
    )
    assert os.listdir() == ["bench.toml"]  # noqa: PTH208


def test_a_refused_dry_run_offers_nothing_to_resume(tmp_path):
    script = "def measure(rig):\n    rig.read_meter()\n    rig.check(drives_vpp=[9])\n"
    (tmp_path / "loud.py").write_text(script)
    result = command("run", tmp_path / "loud.py", "--bench", "sim", "--dry-run")
    assert result.exit_code == 2 and "max_vpp" in result.stderr and "resume" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("tabel3",), "did you mean table3"),
        (("table3", "--start", "20"), "did you mean 20kHz"),
        (("table3", "--distance", "30"), "did you mean 30cm"),
        (("table3", "--distance", "9m"), "rail limits"),
        (("table3", "--step", "1e-3"), "a sweep takes 5 to 5000"),
        (("table3", "--dwell", "10s"), "must last between 0 and 300 s"),
        (("table3", "--drive", "3Vpp"), "above the bench file's max_vpp"),
        (("table3", "--repeats", "0"), "--repeats"),
        (("power", "--drives", "1,3"), "above the bench file's max_vpp"),
    ],
)
def test_bad_options_are_refused_and_leave_no_run(tmp_path, arguments, words):
    result = command("run", *arguments, "--bench", "sim", "--out", tmp_path / "run")
    assert result.exit_code == 2 and words in result.stderr
    assert not (tmp_path / "run").exists()


def test_list_describes_each_experiment():
    assert re.search(r"table3 +Each phone's carrier range", command("list").stdout)
