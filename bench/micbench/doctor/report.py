"""An archive of one `doctor` run that a lab can send to micbench's developers. It holds text alone."""

import contextlib
import logging
import platform
import re
import time
import traceback
import zipfile
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

from micbench.doctor.checks import Check, Results
from micbench.errors import InputError
from micbench_instruments.traffic import TRAFFIC

TRAFFIC_HEADING = "# Seconds of real time since the start; the instrument; > sent, < received, ! failed"
# A browser phone's address holds the secret that admits it, and any address may hold a password.
_WEB_ADDRESS = re.compile(r"https?://\S+")


class _TrafficLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines, self._began_s = [TRAFFIC_HEADING], time.perf_counter()

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(f"{time.perf_counter() - self._began_s:9.4f} {record.getMessage()}")


@contextlib.contextmanager
def reporting(path: Path) -> Iterator[list[Check]]:
    """Yields a list for the checks. The archive is written even if the block fails or is interrupted."""
    if path.exists() and not zipfile.is_zipfile(path):
        raise InputError(
            f"{path} exists and is not an earlier report. Choose another name, such as doctor.zip"
        )
    try:
        archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    results, log, level = Results(), _TrafficLog(), TRAFFIC.level
    TRAFFIC.addHandler(log)
    TRAFFIC.setLevel(logging.DEBUG)
    try:
        yield results.checks
        ending = results.summary
    except BaseException as error:
        ending = "The checks did not finish: " + "".join(traceback.format_exception_only(error))
        raise
    finally:
        TRAFFIC.removeHandler(log)
        TRAFFIC.setLevel(level)
        checks = [f"{check.verdict:8}{check.text}" for check in results.checks]
        files = {"checks.txt": [*checks, "", ending], "traffic.txt": log.lines, "versions.txt": _versions()}
        with archive:
            for name, lines in files.items():
                archive.writestr(name, _WEB_ADDRESS.sub("(a web address)", "\n".join(lines)) + "\n")


def _versions() -> list[str]:
    packages = {f"{package.name} {package.version}" for package in distributions()}
    return [platform.platform(), f"Python {platform.python_version()}", *sorted(packages, key=str.lower)]
