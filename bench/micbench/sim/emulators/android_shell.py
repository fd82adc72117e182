"""A simulated phone's files, properties and packages, and the shell commands that reach them."""

import io
import shlex
import zipfile
import zlib

from micbench.sim.emulators.faults import Faults
from micbench.sim.ports import Handset

PACKAGE = "org.micbench.recorder"
INSTALLED_APK = f"/data/app/{PACKAGE}-c2ltdWxhdGVk==/base.apk"
SIGNING_BLOCK_MAGIC = b"APK Sig Block 42"
BOOT_POLLS = 2


class AndroidShell:
    def __init__(self, handset: Handset, faults: Faults) -> None:
        self._faults = faults
        self.properties = {
            "ro.product.brand": handset.brand,
            "ro.product.model": handset.model,
            "ro.serialno": f"SIMULATED{zlib.crc32(handset.name.encode()):08X}",
            "ro.build.fingerprint": "micbench/simulated/phone:10/SIM1/1:user/release-keys",
            "ro.build.version.sdk": "29",
        }
        self.files: dict[str, bytes] = {}
        self.installs = 0
        self.may_record = False
        self.app_socket: str | None = None  # Set while the app runs.
        self.app_is_behind_lock_screen = False
        self._screen = "off"  # Then "on", with the lock screen, and then "unlocked".
        self._polls_until_booted = 0

    def reboot(self) -> None:
        self.app_socket = None
        self._polls_until_booted = BOOT_POLLS

    def run(self, command: str) -> str | None:
        """What the command prints. None if it waits for a tap that never comes."""
        try:
            words = shlex.split(command)
        except ValueError:
            return "/system/bin/sh: no closing quote\n"
        match words:
            case ["getprop"]:
                return self._list_properties()
            case ["echo", *rest]:
                return " ".join(rest) + "\n"
            case ["rm", "-f", path]:
                self.files.pop(path, None)
                return ""
            case ["input", "keyevent", "KEYCODE_WAKEUP"]:
                self._screen = "on" if self._screen == "off" else self._screen
                return ""
            case ["wm", "dismiss-keyguard"]:
                self._screen = "unlocked" if self._screen == "on" else self._screen
                return ""
            case ["pm", "install", *_] if self._faults.strikes("install_prompt"):
                return None
            case ["pm" | "am", *_] if self._polls_until_booted:
                return "cmd: Can't find service: package\n"
            case ["pm", *arguments]:
                return self._package_manager(arguments)
            case ["am", *arguments]:
                return self._activity_manager(arguments)
        return f"/system/bin/sh: {command}: inaccessible or not found\n"

    def _list_properties(self) -> str:
        booted = {} if self._polls_until_booted else {"sys.boot_completed": "1"}
        self._polls_until_booted = max(self._polls_until_booted - 1, 0)
        return "".join(f"[{key}]: [{value}]\n" for key, value in (self.properties | booted).items())

    def _package_manager(self, arguments: list[str]) -> str:
        installed = INSTALLED_APK in self.files
        match arguments:
            case ["path", package]:
                return f"package:{INSTALLED_APK}\n" if installed and package == PACKAGE else ""
            case ["install", "-r", path]:
                failure = self._install(self.files.get(path, b""))
                return f"Failure [{failure}]\n" if failure else "Success\n"
            case ["uninstall", package] if installed and package == PACKAGE:
                del self.files[INSTALLED_APK]
                self.may_record, self.app_socket = False, None
                return "Success\n"
            case ["grant", package, "android.permission.RECORD_AUDIO"] if installed and package == PACKAGE:
                if self._faults.strikes("grant_blocked"):
                    return "java.lang.SecurityException: grantRuntimePermission: Neither user 2000 nor ...\n"
                self.may_record = True
                return ""
        return f"Error: cannot {' '.join(arguments)}\n"

    def _install(self, apk: bytes) -> str | None:
        if self._faults.strikes("install_blocked"):
            return "INSTALL_FAILED_USER_RESTRICTED: Install canceled by user"
        try:
            with zipfile.ZipFile(io.BytesIO(apk)) as archive:
                archive.read("classes.dex")
                manifest = archive.read("AndroidManifest.xml")
        except zipfile.BadZipFile, zlib.error, KeyError:
            return "INSTALL_PARSE_FAILED_NOT_APK"
        if PACKAGE.encode("utf-16-le") not in manifest:
            return "INSTALL_PARSE_FAILED_BAD_PACKAGE_NAME"
        if SIGNING_BLOCK_MAGIC not in apk:
            return "INSTALL_PARSE_FAILED_NO_CERTIFICATES"
        if self.files.get(INSTALLED_APK, apk) != apk:  # Every build is signed with a key of its own.
            return "INSTALL_FAILED_UPDATE_INCOMPATIBLE: signatures do not match"
        self.files[INSTALLED_APK] = apk
        self.installs += 1
        return None

    def _activity_manager(self, arguments: list[str]) -> str:
        match arguments:
            case ["start", "-S", "-n", activity, "--es", "socket", name]:
                if INSTALLED_APK not in self.files or activity != f"{PACKAGE}/.Main":
                    return f"Error type 3\nError: Activity class {{{activity}}} does not exist.\n"
                self.app_socket = name
                # Xiaomi's MIUI shows no app over its lock screen, and no command gets past a PIN.
                self.app_is_behind_lock_screen = self._faults.strikes("pin_locked") or (
                    self._faults.strikes("screen_locked") and self._screen != "unlocked"
                )
                return f"Stopping: {PACKAGE}\nStarting: Intent {{ cmp={activity} (has extras) }}\n"
            case ["force-stop", package]:
                if package == PACKAGE:
                    self.app_socket, self._screen = None, "off"  # Nothing keeps it awake any more.
                return ""
        return f"Error: cannot {' '.join(arguments)}\n"
