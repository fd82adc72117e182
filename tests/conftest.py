import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.truth", "tests.benches")

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """The ADB key and certificates that tests make stay out of the user's own folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MICBENCH_LIVE_REPORT", "0")  # It would cost every served run another process.
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        # Each test process has its own, or its `micbench off` would stop a real run, or another's test.
        patch.setenv("MICBENCH_LOCK_DIR", str(tmp_path_factory.mktemp("locks")))
        yield


@pytest.fixture
def served(tmp_path):
    """The bench file of `micbench sim serve`, running in another process with two phones."""
    from tests.benches import serve

    with serve(tmp_path / "served", "--phones", "2", "--seed", "3", "--room", "free") as bench_file:
        yield bench_file
