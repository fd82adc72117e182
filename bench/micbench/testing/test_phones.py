"""The regression suite: pytest --pyargs micbench.testing --bench B --baselines DIR [--update-baselines]"""

import warnings
from collections.abc import Callable

import pytest

from micbench.errors import InputError
from micbench.regression.baseline import FigureName, Profile
from micbench.regression.baseline_files import Baselines
from micbench.regression.comparison import FAIL, MARGINAL
from micbench.regression.comparison_report import bench_text, build_lines, explanation
from micbench.runs.files import file_stem
from micbench.runs.status import Status
from micbench.testing.plugin import PLAN, MarginalWarning
from micbench.testing.session import Sweep

Judge = Callable[..., None]


@pytest.fixture(scope="session", autouse=True)
def baselines(pytestconfig: pytest.Config) -> Baselines:
    """Skipping instead would turn a job green that never reached its bench."""
    plan = pytestconfig.stash.get(PLAN, None)
    if not plan or not plan.baselines:
        pytest.exit(
            "the micbench suite needs --bench and --baselines. If your project has options of those names, "
            "use --micbench-bench and --micbench-baselines",
            pytest.ExitCode.USAGE_ERROR,
        )
    return plan.baselines


@pytest.fixture
def judge(
    request: pytest.FixtureRequest, baselines: Baselines, micbench_sweep: Sweep, micbench_phone_name: str
) -> Judge:
    """Holds some of one phone's figures to its baseline, and puts them in the JUnit report."""
    sweep, name, plan = micbench_sweep, micbench_phone_name, request.config.stash[PLAN]
    profile, phone = sweep.profiles[name], sweep.comparison.phones[name]
    properties = request.node.user_properties
    properties += [
        ("origin", profile.setup.origin),
        ("run", str(sweep.folder)),
        ("os_build", profile.os_build),
    ]
    if profile.is_immune:
        properties.append(("immune_below_db", f"{profile.floor_db:.3f}"))

    def text(figures: tuple[FigureName, ...]) -> str:
        lines = explanation(phone, figures) + build_lines(phone)
        if overlay := sweep.overlay(name):
            lines.append(f"  overlay plot: {overlay}")
            properties.append(("overlay", str(overlay)))
        if phone.blames_bench or (plan.updates and sweep.comparison.bench_faults):
            lines.append(bench_text(sweep.comparison))
        if profile.status == Status.OK:
            lines.append(_advice(sweep, name, plan.updates))
        return "\n".join(lines).rstrip()

    def hold(*figures: FigureName) -> None:
        properties.extend(
            (figure, f"{profile.figures[figure].value:.3f}") for figure in figures if profile.figures
        )
        if plan.updates and profile.status == Status.OK and (plan.accepts or not sweep.holds_back(name)):
            return _write(baselines, profile, plan.accepts, figures)
        verdict = phone.verdict_of(*figures)
        properties.append(("verdict", verdict))
        if phone.then:
            properties.append(("baseline_os_build", phone.then.os_build))
        for check in (phone.checks[figure] for figure in figures if figure in phone.checks):
            properties.append((f"{check.name}_baseline", f"{check.then.value:.3f}"))
            properties.append((f"{check.name}_limit", f"{check.limit:.3f}"))
        if verdict == FAIL:
            properties.append(("blame", phone.blame))
            pytest.fail(text(figures), pytrace=False)
        if verdict == MARGINAL:
            warnings.warn(text(figures), MarginalWarning, stacklevel=2)

    return hold


def _advice(sweep: Sweep, name: str, updates: bool) -> str:
    if not sweep.holds_back(name):
        is_new = not sweep.comparison.phones[name].then
        return "To store one, add --update-baselines. That replaces no baseline that fails." if is_new else ""
    return (
        ("Its baseline was not written. " if updates else "")
        + "If the change is meant, store it with --update-baselines --accept-changes. "
        + f'To store this phone alone, add -k "[{file_stem(name)}]".'
    )


def _write(baselines: Baselines, profile: Profile, accepts: bool, figures: tuple[FigureName, ...]) -> None:
    """Here, and not after the sweep, so that -k chooses whose baselines are written."""
    try:
        if profile.name not in baselines.written:
            (baselines.write if accepts else baselines.refresh)(profile)
    except InputError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    if figures:
        pytest.skip("the baseline was written")


def test_bench_is_unchanged(micbench_sweep: Sweep, pytestconfig: pytest.Config) -> None:
    if pytestconfig.stash[PLAN].accepts:
        pytest.skip("changes are being accepted")
    if micbench_sweep.comparison.bench_faults:
        pytest.fail(bench_text(micbench_sweep.comparison), pytrace=False)


def test_records(judge: Judge) -> None:
    judge()


def test_noise_floor(judge: Judge) -> None:
    judge("noise_db")


def test_carrier_range(judge: Judge) -> None:
    judge("low_khz", "high_khz", "centre_khz")


def test_best_carrier(judge: Judge) -> None:
    judge("best_khz")


def test_demodulated_level(judge: Judge) -> None:
    judge("peak_db")


def test_slope(judge: Judge) -> None:
    judge("slope_db_per_db")
