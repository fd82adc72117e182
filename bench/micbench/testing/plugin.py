"""The pytest plugin. Every pytest run loads it, so until --bench is given it imports nothing of micbench."""

import contextlib
import copy
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from micbench.lab import Rig
    from micbench.regression.baseline import Profile
    from micbench.testing.session import Plan, Sweep

PLAN: pytest.StashKey[Plan] = pytest.StashKey()
SWEEP: pytest.StashKey[Sweep] = pytest.StashKey()


class MarginalWarning(UserWarning):
    """A figure is near its limit."""


# Each is --micbench-NAME, and also --NAME unless the project under test has an option of that name.
SHORT_OPTIONS: dict[str, dict[str, Any]] = {
    "bench": {"dest": "micbench_bench", "metavar": "FILE", "help": 'a bench file, or "sim"'},
    "baselines": {
        "dest": "micbench_baselines",
        "metavar": "DIR",
        "help": "the folder of the phones' baselines",
    },
    "update-baselines": {
        "dest": "micbench_updates",
        "action": "store_true",
        "help": "write the selected phones' baselines, but keep any whose limits fail",
    },
    "accept-changes": {
        "dest": "micbench_accepts",
        "action": "store_true",
        "help": "with --update-baselines, also replace the baselines whose limits fail",
    },
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("micbench", "phones on a micbench bench")
    for name, settings in SHORT_OPTIONS.items():
        group.addoption(f"--micbench-{name}", **settings | {"help": f"{settings['help']} (or just --{name})"})
    group.addoption(
        "--micbench-seatings",
        metavar="N",
        type=int,
        help="sweep N times, with the phones reseated in between, and set the limits from the spread",
    )
    group.addoption(
        "--micbench-out", metavar="RUN", help="a new folder for the run (default: under results/)"
    )
    group.addoption("--micbench-seed", metavar="S", type=int, help="the seed of everything random in the run")
    group.addoption(
        "--micbench-set",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="an option of the sweep, such as distance_m=50cm or drive_vpp=500mVpp",
    )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, object, object]:
    """Take a short option only if it was typed and, with the conftests loaded, nobody else has it."""
    result = yield
    unclaimed = {word.partition("=")[0] for word in parser.parse_known_and_unknown_args(args)[1]}
    if names := [name for name in SHORT_OPTIONS if f"--{name}" in unclaimed]:
        for name in names:
            parser.getgroup("micbench").addoption(f"--{name}", **SHORT_OPTIONS[name])
        # pytest took those options' values for paths to tests, and so looked for conftests there.
        known = parser.parse_known_args(args, copy.copy(early_config.option))
        early_config.known_args_namespace.file_or_dir = known.file_or_dir
        early_config.pytest_load_initial_conftests(early_config)
    return result


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    if option.micbench_baselines and isinstance(shared := config.getoption("--bench", None), str):
        option.micbench_bench = option.micbench_bench or shared  # The project's own --bench serves both.
    if not option.micbench_bench:
        return
    from micbench.errors import MicbenchError
    from micbench.testing.session import Plan

    # There is one bench, so pytest-xdist must start no workers.
    option.numprocesses, option.dist, option.tx = 0, "no", []
    sweep_options = {}
    for setting in option.micbench_set:
        name, equals, value = setting.partition("=")
        if not equals:
            raise pytest.UsageError(
                f"--micbench-set takes NAME=VALUE, such as distance_m=50cm, not {setting!r}"
            )
        sweep_options[name.strip().replace("-", "_")] = value
    if option.micbench_seatings is not None:
        if option.micbench_seatings < 1:
            raise pytest.UsageError("--micbench-seatings must be 1 or more")
        sweep_options["repeats"] = option.micbench_seatings
    try:
        config.stash[PLAN] = Plan(
            None if option.micbench_bench == "sim" else _path(config, option.micbench_bench),
            baselines=_path(config, option.micbench_baselines),
            updates=option.micbench_updates,
            accepts=option.micbench_accepts,
            out=_path(config, option.micbench_out),
            seed=option.micbench_seed,
            options=sweep_options,
        )
    except MicbenchError as error:
        raise pytest.UsageError(str(error)) from None


def _path(config: pytest.Config, text: str | None) -> Path | None:
    """Absolute, because a test may change the working folder."""
    return config.invocation_params.dir / Path(text).expanduser() if text else None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    plan = metafunc.config.stash.get(PLAN, None)
    if plan and "micbench_phone_name" in metafunc.fixturenames:
        metafunc.parametrize("micbench_phone_name", plan.phones)


def pytest_itemcollected(item: pytest.Item) -> None:
    """A test's id escapes letters such as 小米, and -k takes no spaces, so each phone gets keywords."""
    if name := getattr(getattr(item, "callspec", None), "params", {}).get("micbench_phone_name"):
        from micbench.runs.files import file_stem

        item.extra_keyword_matches |= {name, f"[{file_stem(name)}]"}


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if not (sweep := config.stash.get(SWEEP, None)):
        return
    from micbench.regression.comparison_report import comparison_table

    plan = config.stash[PLAN]
    terminalreporter.section(f"micbench ({sweep.rig.run.header.origin})")
    if sweep.rig.needs_operator("distance_m") and not plan.options["ask_position"]:
        terminalreporter.line(f"The emitter was taken to stand at {plan.options['distance_m']:g} m.")
    if plan.baselines and (not plan.updates or any(phone.then for phone in sweep.comparison.phones.values())):
        terminalreporter.line(comparison_table(sweep.comparison, "Changes since the baselines").terminal())
    for path in plan.baselines.written.values() if plan.baselines else ():
        terminalreporter.line(f"Baseline written: {path}")
    for name in filter(sweep.holds_back, plan.phones) if plan.updates and not plan.accepts else ():
        terminalreporter.line(f"Baseline not written, as that could lose a regression: {name}")
    terminalreporter.line(f"Report: {sweep.folder / 'report.html'}")


@contextlib.contextmanager
def _at_the_terminal(config: pytest.Config) -> Iterator[None]:
    """So that an operator sees the prompts and the QR codes, and can answer."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    with contextlib.ExitStack() as stack:
        if capture:
            capture.suspend_global_capture(in_=True)
            stack.callback(capture.resume_global_capture)
        yield


@pytest.fixture(scope="session")
def micbench_sweep(pytestconfig: pytest.Config) -> Iterator[Sweep]:
    """The open bench, after the sweep that all tests share."""
    if not (plan := pytestconfig.stash.get(PLAN, None)):
        pytest.skip("needs --bench")
    from micbench.errors import MicbenchError
    from micbench.testing.session import swept_bench

    with contextlib.ExitStack() as stack:
        try:
            with _at_the_terminal(pytestconfig), contextlib.chdir(pytestconfig.invocation_params.dir):
                sweep = pytestconfig.stash[SWEEP] = stack.enter_context(swept_bench(plan))
        except MicbenchError as error:
            raise pytest.fail.Exception(f"The bench is not ready: {error}", pytrace=False) from None
        yield sweep


@pytest.fixture(scope="session")
def rig(micbench_sweep: Sweep) -> Rig:
    """The bench, as an experiment sees it. Its takes join the session's run."""
    return micbench_sweep.rig


@pytest.fixture
def micbench_phone_name() -> str:
    """With --bench, each name in the bench file takes this fixture's place."""
    pytest.skip("needs --bench")


@pytest.fixture
def phone(micbench_sweep: Sweep, micbench_phone_name: str) -> Profile:
    """Each phone of the bench file, with its figures from the shared sweep. One with no result errors."""
    profile = micbench_sweep.profiles[micbench_phone_name]
    if not profile.figures and not profile.is_immune:
        pytest.fail(micbench_sweep.comparison.phones[profile.name].obstacle, pytrace=False)
    return profile
