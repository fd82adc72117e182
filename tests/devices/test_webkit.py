import os
import shutil
from pathlib import Path

from tests.devices.peers import confined, has_typelib, run_checks
from tests.needs import need


def test_the_page_in_webkit(tmp_path):
    need(has_typelib("WebKit2-4.1") and shutil.which("xvfb-run"), "WebKitGTK (see .ci/install-phone-peers)")
    environment = os.environ | {"OUTER_MOUNTS": str(Path("/proc/self/ns/mnt").readlink())}
    run_checks(confined(), "webkit_checks.py", tmp_path, environment)
