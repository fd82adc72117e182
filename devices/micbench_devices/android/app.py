"""Getting the recorder app onto a phone, and running it."""

import contextlib
import re
import secrets
from importlib import resources

from micbench_devices.adb.link import Link, ServiceRefusedError
from micbench_devices.deadline import Deadline, Timeouts
from micbench_devices.recorder import PhoneError
from micbench_devices.stream import Stream

PACKAGE = "org.micbench.recorder"
APK = resources.files(__package__) / "recorder.apk"
STAGED_APK = "/data/local/tmp/micbench-recorder.apk"
GRANT_CURE = (
    "the phone refused to grant the microphone over ADB, and nobody allowed it on the screen. Tap Allow "
    "there; or in Developer options switch on 'USB debugging (Security settings)' on Xiaomi's MIUI, or "
    "'Disable permission monitoring' on Realme, Oppo and OnePlus"
)
LOCK_CURE = (
    "the recorder did not come to the front. Unlock the phone. So that it stays unlocked, set its screen "
    "lock to None and switch on 'Stay awake' in Developer options; on Xiaomi's MIUI, also give the recorder "
    "the permission 'Show on Lock screen'"
)
AUTO_BLOCKER_CURE = "on a Samsung, switch off Auto Blocker under Security and privacy"
INSTALL_CURES = {
    "INSTALL_FAILED_USER_RESTRICTED": "Switch on 'Install via USB' in Developer options (Xiaomi's MIUI "
    "asks for a SIM and a Mi account), and tap Install on the phone",
    "INSTALL_FAILED_INSUFFICIENT_STORAGE": "Free some storage on the phone",
    "INSTALL_FAILED_VERIFICATION_FAILURE": "Switch off 'Verify apps over USB' in Developer options",
}


def install_if_different(link: Link, timeouts: Timeouts) -> None:
    deadline = Deadline(timeouts.setup_s)
    apk = APK.read_bytes()
    installed = re.search(r"^package:(\S+)", link.shell(f"pm path {PACKAGE}", deadline), re.MULTILINE)
    with contextlib.suppress(PhoneError):  # A copy that cannot be read is replaced.
        if installed and link.pull(installed[1], deadline) == apk:
            return
    link.push(apk, STAGED_APK, deadline)  # A damaged copy fails the phone's signature check.
    output = _install(link, timeouts)
    if "UPDATE_INCOMPATIBLE" in output or "VERSION_DOWNGRADE" in output:  # Each build has its own key.
        link.shell(f"pm uninstall {PACKAGE}", Deadline(timeouts.setup_s))
        output = _install(link, timeouts)
    link.shell(f"rm -f {STAGED_APK}", Deadline(timeouts.reply_s))
    if "Success" not in output:
        cures = (cure for code, cure in INSTALL_CURES.items() if code in output)
        cure = next(cures, f"Look at the phone's screen; {AUTO_BLOCKER_CURE}")
        raise PhoneError(
            "install refused", f"cannot install the recorder: {output}. {cure}; or install {APK} by hand"
        )


def _install(link: Link, timeouts: Timeouts) -> str:
    try:
        # With -g it would fail wherever granting is blocked.
        return link.shell(f"pm install -r {STAGED_APK}", Deadline(timeouts.setup_s))
    except TimeoutError as error:
        raise PhoneError(
            "install waiting",
            "the recorder's installation did not finish. Look at the phone: Play Protect or the maker's "
            "security app may be asking whether to install it",
        ) from error


def launch(link: Link, timeouts: Timeouts) -> Stream:
    """Start the app in front, and return the stream to it."""
    deadline = Deadline(timeouts.setup_s)
    # A phone may refuse any of these. The app then asks on the screen, or says that it is hidden.
    link.shell(f"pm grant {PACKAGE} android.permission.RECORD_AUDIO", deadline)
    link.shell("input keyevent KEYCODE_WAKEUP", deadline)
    link.shell("wm dismiss-keyguard", deadline)  # It does not get past a PIN.
    name = f"micbench-{secrets.token_hex(8)}"  # No other app can have taken it first.
    # Without -W, which can hang: the socket shows when the app is up.
    output = link.shell(f"am start -S -n {PACKAGE}/.Main --es socket {name}", deadline)
    if "Error" not in output:
        for _ in deadline.attempts():
            with contextlib.suppress(ServiceRefusedError):
                return link.open(f"localabstract:{name}", Deadline(timeouts.reply_s))
    raise PhoneError("app not started", f"the recorder did not start. Unlock the phone. It said: {output}")


def force_stop(link: Link, timeouts: Timeouts) -> None:
    link.shell(f"am force-stop {PACKAGE}", Deadline(timeouts.reply_s))
