"""Where the app's source is, and where .ci/install-phone-peers unpacks adbd, adb and the build tools."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
APP_SOURCE = ROOT / "devices" / "android"
PEERS = Path(os.environ.get("MICBENCH_PHONE_PEERS", "/var/cache/micbench/phone-peers")) / "usr"
ANDROID_JAR = PEERS / "share/java/com.android.android-23.jar"
