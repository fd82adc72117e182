import shutil
import subprocess
import sys

from tests.devices.peers import PEERS, ROOT, run_checks
from tests.needs import need

# The process namespace ends adbd and the adb server along with the checks, however those end.
UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child"]


def test_the_link_against_debians_adbd_and_adb_server(tmp_path):
    need((PEERS / "sbin/adbd").exists() and shutil.which("javac"), "adbd (see .ci/install-phone-peers)")
    confined = [*UNSHARE, sys.executable, "-m", "tests.devices.confinement"]
    trial = subprocess.run([*confined, "true"], cwd=ROOT, capture_output=True, text=True)
    need(trial.returncode == 0, f"confinement for adbd, which needs root ({trial.stderr.strip()}),")
    run_checks(confined, "real_adb_checks.py", tmp_path)
