import gc
import os
import signal

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.truth", "tests.benches")

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")

# Workers and the programs that tests start inherit these. The workers already fill the cores.
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# glibc then reuses large arrays' memory, where it would fault in new pages for each.
os.environ |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**29)}
# A shell starts a background job with Ctrl-C ignored, and the programs that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # Or every full collection walks through all that has been imported.


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """The ADB key and certificates that tests make stay out of the user's own folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MICBENCH_LIVE_REPORT", "0")  # It would cost every served run another process.
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        # Each test process has its own, or its `micbench off` would stop a real run, or another's test.
        patch.setenv("MICBENCH_LOCK_DIR", str(tmp_path_factory.mktemp("locks")))
        yield


@pytest.fixture(autouse=True)
def blank_pictures(request):
    """Plots are drawn and give their CSV files, but only a test marked `pictures` gets PNG and PDF content.

    Rendering those takes half as long as a short run. Fixtures of a wider scope always render.
    """
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("pictures"):
            patch.setattr("micbench.report.plots._render", lambda *_: None)
        yield


@pytest.fixture
def served(tmp_path):
    """The bench file of `micbench sim serve`, running in another process with two phones."""
    from tests.benches import serve

    with serve(tmp_path / "served", "--phones", "2", "--seed", "3", "--room", "free") as bench_file:
        yield bench_file


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    from tests.report.browser import chromium

    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser
