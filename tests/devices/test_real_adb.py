import shutil

from tests.devices.peers import PEERS, confined, run_checks
from tests.needs import need


def test_the_link_against_debians_adbd_and_adb_server(tmp_path):
    need((PEERS / "sbin/adbd").exists() and shutil.which("javac"), "adbd (see .ci/install-phone-peers)")
    run_checks(confined(), "real_adb_checks.py", tmp_path)
