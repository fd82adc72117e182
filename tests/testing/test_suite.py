"""The shipped suite and the plugin, run as a lab runs them."""

import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import pandas as pd
import pytest

from micbench.lab import Run, Simulator, analyze_run
from micbench.sim import phones as sim_phones
from micbench.sim.bench import SimBench
from micbench.testing import session
from tests.testing.benches import shifted, weakened

MOTO, IPAD, GALAXY = PHONES = [sim_phones.built_in_phones()[index] for index in (0, 4, 7)]
SUITE = ("--pyargs", "micbench.testing")
QUICK = (
    "--micbench-set",
    "step_hz=250Hz",
    "--micbench-set",
    "start_hz=21kHz",
    "--micbench-set",
    "stop_hz=33kHz",
)


def run_pytest(folder, *arguments, phones=PHONES, prepare=lambda sim: None, rail="operator", reports=False):
    """With `--bench sim` standing for these phones. Results are read from the JUnit report."""

    def build(simulator):
        sim = SimBench(phones, rail=rail)
        prepare(sim)
        return sim

    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sim_phones, "built_in_phones", lambda: phones)
        patch.setattr(Simulator, "build", build)
        if not reports:  # Its plots take as long as the sweep.
            patch.setattr(session, "analyze_run", lambda run, experiment: None)
        status = pytest.main(
            [
                "-q",
                "-p",
                "no:cacheprovider",
                "--import-mode=importlib",
                "--junitxml=junit.xml",
                *map(str, arguments),
            ]
        )
    cases = (
        ElementTree.parse(folder / "junit.xml").iter("testcase") if (folder / "junit.xml").exists() else ()
    )
    tests = {
        case.get("name"): SimpleNamespace(
            outcome=next((part.tag for part in case if part.tag != "properties"), "passed"),
            text="".join(case.itertext()),
            properties={each.get("name"): each.get("value") for each in case.iter("property")},
        )
        for case in cases
    }
    failed = {name for name, test in tests.items() if test.outcome in ("failure", "error")}
    return SimpleNamespace(
        status=status, tests=tests, failed=failed, run=next(folder.glob("results/*"), None)
    )


def run_suite(folder, baselines, *arguments, **bench):
    return run_pytest(folder, *SUITE, "--bench", "sim", "--baselines", baselines, *QUICK, *arguments, **bench)


def reseat(sim):
    sim.room.place(seating=5)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baselines")
    result = run_suite(folder, "kept", "--update-baselines")
    assert result.status == 0
    return folder / "kept"


@pytest.fixture
def baselines(written, tmp_path):
    return shutil.copytree(written, tmp_path / "baselines")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_reseated_phones_pass_with_no_move_and_no_second_process(tmp_path, baselines):
    before = contents(baselines)
    result = run_suite(tmp_path, baselines, "-n", "2", prepare=reseat, reports=True)
    assert result.status == 0
    assert [test.outcome for test in result.tests.values()] == ["passed"] * (1 + 6 * len(PHONES))
    assert contents(baselines) == before
    (folder,) = (tmp_path / "results").iterdir()
    assert not Run(folder).is_partial
    assert pd.read_csv(folder / "tables" / "cost.csv").positions.item() == 0
    values = result.tests["test_carrier_range[Moto Z4]"].properties
    assert (values["verdict"], values["origin"]) == ("pass", "simulated")
    assert float(values["low_khz"]) == pytest.approx(24, abs=0.2)
    assert float(values["low_khz_baseline"]) == pytest.approx(24, abs=0.2)


@pytest.mark.pictures
def test_changed_phones_fail_alone_and_say_how(tmp_path, baselines):
    def update_os(sim):
        reseat(sim)
        sim.phones["Moto Z4"].shell.properties["ro.build.fingerprint"] = "simulated/NEW2"

    result = run_suite(
        tmp_path, baselines, phones=[weakened(MOTO), shifted(IPAD), GALAXY], prepare=update_os, reports=True
    )
    assert result.status == 1
    assert result.failed - {"test_best_carrier[iPad Air 3]"} == {
        "test_demodulated_level[Moto Z4]",
        "test_carrier_range[iPad Air 3]",
    }
    test = result.tests["test_demodulated_level[Moto Z4]"]
    value, baseline = float(test.properties["peak_db"]), float(test.properties["peak_db_baseline"])
    assert value - baseline == pytest.approx(-3, abs=1)
    assert test.properties["blame"] == "phone"
    for part in (
        "(simulated)",
        f"baseline {baseline:.1f}"[:-2],
        "limit ±1.50",
        "SIM1",
        "NEW2",
        "overlay-01-moto-z4",
    ):
        assert part in test.text

    # The run holds its baselines, so its verdicts and plots can be rebuilt without the lab's.
    shutil.rmtree(baselines)
    (overlay := result.run / "plots" / "overlay-01-moto-z4.png").unlink()
    assert analyze_run(result.run).failed
    assert str(overlay) == test.properties["overlay"] and overlay.exists()


def test_an_amplifier_change_is_blamed_on_the_bench(tmp_path, baselines):
    result = run_suite(
        tmp_path, baselines, prepare=lambda sim: setattr(sim.room, "amplifier_gain_error_db", -3)
    )
    assert "3 phones moved together" in result.tests["test_bench_is_unchanged"].text
    assert {
        result.tests[f"test_demodulated_level[{phone.name}]"].properties["blame"] for phone in PHONES
    } == {"bench"}


def test_missing_unknown_and_otherwise_measured_phones_do_not_pass(tmp_path, baselines):
    (baselines / "ipad-air-3.baseline.toml").unlink()
    path = baselines / "galaxy-s9.baseline.toml"
    path.write_text(path.read_text().replace('origin = "simulated"', 'origin = "measured"'))
    result = run_suite(
        tmp_path, baselines, prepare=lambda sim: sim.phones["Moto Z4"].faults.inject("offline")
    )
    assert result.failed == result.tests.keys() - {"test_bench_is_unchanged"}
    assert "no valid result" in result.tests["test_records[Moto Z4]"].text
    assert "no baseline" in result.tests["test_slope[iPad Air 3]"].text
    assert "origin was measured, is simulated" in result.tests["test_slope[Galaxy S9]"].text


def test_a_marginal_figure_passes_with_a_warning(tmp_path, baselines, capsys):
    path = baselines / "moto-z4.baseline.toml"
    path.write_text(path.read_text().replace("[own_limits]\n", "[own_limits]\npeak_db = 3.9\n"))
    result = run_suite(tmp_path, baselines, "-k", "Moto", phones=[weakened(MOTO)])
    assert result.status == 0
    assert result.tests["test_demodulated_level[Moto Z4]"].properties["verdict"] == "marginal"
    assert "MarginalWarning" in capsys.readouterr().out


def test_an_update_writes_only_selected_phones_that_recorded(tmp_path, baselines):
    before = contents(baselines)
    arguments = "--update-baselines", "--micbench-seatings", "3", "-k", "not Galaxy"
    result = run_suite(
        tmp_path, baselines, *arguments, prepare=lambda sim: sim.phones["iPad Air 3"].faults.inject("offline")
    )
    assert result.status == 1
    after = contents(baselines)
    assert [name for name in after if after[name] != before[name]] == ["moto-z4.baseline.toml"]
    old, new = (tomllib.loads(each["moto-z4.baseline.toml"]) for each in (before, after))
    assert new["seatings"] == 3
    assert new["figures"]["low_khz"]["limit"] < old["figures"]["low_khz"]["limit"]


def test_an_update_keeps_a_failing_baseline_until_the_change_is_accepted(tmp_path, baselines):
    (baselines / "galaxy-s9.baseline.toml").unlink()
    before, phones = contents(baselines), [weakened(MOTO), GALAXY]

    result = run_suite(tmp_path / "update", baselines, "--update-baselines", phones=phones)
    assert (result.status, result.failed) == (1, {"test_demodulated_level[Moto Z4]"})
    assert '--accept-changes. To store this phone alone, add -k "[moto-z4]"' in (
        result.tests["test_demodulated_level[Moto Z4]"].text
    )
    after = contents(baselines)
    assert after.pop("galaxy-s9.baseline.toml") and after == before

    arguments = "--update-baselines", "--accept-changes", "-k", "[moto-z4]"
    assert run_suite(tmp_path / "accept", baselines, *arguments, phones=phones[:1]).status == 0
    assert peak_db(contents(baselines)) - peak_db(before) == pytest.approx(-3, abs=0.3)


def peak_db(files):
    return tomllib.loads(files["moto-z4.baseline.toml"])["figures"]["peak_db"]["value"]


def test_small_losses_do_not_add_up_over_updates(tmp_path, baselines):
    statuses = [
        run_suite(
            tmp_path / str(by_db), baselines, "--update-baselines", phones=[weakened(MOTO, by_db)]
        ).status
        for by_db in (1, 2)
    ]
    assert statuses == [0, 1]


def test_baselines_are_written_at_the_reference_distance_wherever_the_emitter_was_left(tmp_path, written):
    def leave_far(sim):
        sim.room.place(distance_m=0.8)

    assert run_suite(tmp_path, "new", "--update-baselines", phones=[MOTO], prepare=leave_far).status == 0
    assert peak_db(contents(tmp_path / "new")) == pytest.approx(peak_db(contents(written)), abs=0.3)

    def stop_short(sim):
        sim.operator._move = lambda distance_m: 0.4

    result = run_suite(tmp_path / "far", "new", "--update-baselines", phones=[MOTO], prepare=stop_short)
    assert "the emitter stands at 0.4 m" in result.tests["test_records[Moto Z4]"].text
    assert not (tmp_path / "far" / "new").exists()


def test_an_immune_phone_gets_a_baseline_and_fails_once_it_demodulates(tmp_path):
    immune, baselines = [weakened(MOTO, 100), GALAXY], tmp_path / "baselines"
    assert run_suite(tmp_path / "write", baselines, "--update-baselines", phones=immune).status == 0
    kept = run_suite(tmp_path / "keep", baselines, phones=immune, prepare=reseat, reports=True)
    assert kept.status == 0 and pd.read_csv(kept.run / "tables" / "regression.csv").immune_below_db[0] < 45
    lost = run_suite(tmp_path / "lose", baselines, phones=[MOTO, GALAXY]).tests["test_records[Moto Z4]"]
    assert "and now demodulates" in lost.text and lost.properties["blame"] == "phone"


def test_a_name_in_any_script_names_its_file_and_selects_its_tests(tmp_path):
    phones = [replace(MOTO, name="小米 14"), replace(GALAXY, name="华为 14")]
    assert run_suite(tmp_path, "new", "--update-baselines", "-k", "小米", phones=phones).status == 0
    assert list(contents(tmp_path / "new")) == ["小米-14.baseline.toml"]


def test_noise_and_compression_fail_but_agc_does_not(tmp_path, baselines):
    coarse = replace(IPAD, agc=False, full_scale_db_spl=151)  # Its quantisation noise is above the room's.
    phones = [replace(MOTO, agc=True), coarse, sim_phones.compressing(GALAXY, by_db=4)]
    result = run_suite(tmp_path, baselines, phones=phones)
    assert result.failed == {"test_noise_floor[iPad Air 3]", "test_slope[Galaxy S9]"}


OWN_TESTS = """
from micbench.lab import Probe, levels

def test_band(phone):
    assert phone.figures["low_khz"].value < 27 < phone.figures["high_khz"].value

def test_far(rig):
    take = rig.take(Probe(27_000, 1.0), 1.0, label="sweep", phones=["Moto Z4"])
    assert levels(take).level_db_spl.item() > 50
"""


def test_a_labs_own_tests_share_one_sweep(tmp_path):
    (tmp_path / "test_own.py").write_text(OWN_TESTS)
    result = run_pytest(
        tmp_path,
        *("--bench", "sim", *QUICK),
        phones=[MOTO, IPAD],
        rail="grbl",
        reports=True,
        prepare=lambda sim: sim.phones["iPad Air 3"].faults.inject("offline"),
    )
    assert {name: test.outcome for name, test in result.tests.items()} == {
        "test_band[Moto Z4]": "passed",
        "test_band[iPad Air 3]": "error",
        "test_far": "passed",
    }
    assert [take.placement.distance_m for take in Run(result.run).takes] == pytest.approx([0.3, 0.3, 1.0])
    assert pd.read_csv(result.run / "tables" / "regression.csv").status[0] == "ok"


def test_a_bench_that_cannot_be_used_fails_every_test(tmp_path, baselines):
    result = run_suite(
        tmp_path, baselines, phones=[MOTO], prepare=lambda sim: sim.phones["Moto Z4"].faults.inject("offline")
    )
    assert result.status == 1 and result.failed == result.tests.keys()
    assert "no phone can record" in result.tests["test_records[Moto Z4]"].text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "needs --bench and --baselines"),
        (("--bench", "sim"), "needs --bench and --baselines"),
        (("--bench", "sim", "--update-baselines"), "needs --baselines"),
        (("--bench", "sim", "--baselines", "b", "--accept-changes"), "needs --update-baselines"),
        (("--bench", "nowhere.toml"), "cannot read"),
        (("--bench", "sim", "--micbench-set", "distance"), "NAME=VALUE"),
        (("--bench", "sim", "--micbench-set", "distance=1m"), "did you mean distance_m"),
        (("--bench", "sim", "--micbench-seatings", "0"), "--micbench-seatings"),
        (("--bench", "sim", "--micbench-seed", "-1"), "seed must be between"),
    ],
)
def test_bad_usage_is_refused_before_any_take(tmp_path, capsys, arguments, message):
    result = run_pytest(tmp_path, *SUITE, *arguments)
    assert (result.status, result.run) == (pytest.ExitCode.USAGE_ERROR, None)
    assert message in "".join(capsys.readouterr())


OWN_OPTION = """
def pytest_addoption(parser):
    parser.addoption("--bench", {})
"""
SEES_OPTION = """
def test_option(pytestconfig):
    assert (pytestconfig.getoption("--bench"), pytestconfig.option.micbench_bench) == {}
"""


@pytest.mark.parametrize(
    ("folder", "settings", "arguments", "seen"),
    [
        (".", 'action="store_true"', ["--bench"], (True, None)),
        ("testing", "", ["--bench", "theirs", "--micbench-bench", "sim"], ("theirs", "sim")),
        (".", "", ["--bench", "sim", "--baselines", "b"], ("sim", "sim")),
        ("deep/down", 'default="theirs"', [], ("theirs", None)),
    ],
)
def test_a_project_keeps_its_own_bench_option(tmp_path, folder, settings, arguments, seen):
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / folder / "conftest.py").write_text(OWN_OPTION.format(settings))
    (tmp_path / folder / f"test_{tmp_path.name}.py").write_text(SEES_OPTION.format(seen))
    assert run_pytest(tmp_path, *arguments).tests["test_option"].outcome == "passed"


IDLE_TESTS = """
import sys

def test_nothing_heavy_is_loaded():
    assert {name for name in sys.modules if name.startswith(("micbench", "numpy", "pydantic"))} == {
        "micbench", "micbench.testing", "micbench.testing.plugin"
    }

def test_phone(phone): pass
def test_rig(rig): pass
"""


def test_without_a_bench_the_plugin_does_nothing(tmp_path):
    (tmp_path / "test_idle.py").write_text(IDLE_TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "-p", "micbench"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 passed, 2 skipped" in output and "micbench" not in output
