"""Opening a VISA resource with whichever library can reach it."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

from .errors import SettingError

MAKERS, PYTHONS = "@ivi", "@py"
# Python does not search PATH for the libraries that Keysight's VISA needs.
KEYSIGHT_FOLDERS = ("Keysight/IO Libraries Suite/bin", "Agilent/IO Libraries Suite/bin")


def load_libraries(resource: str, visa_library: str | None) -> None:
    """Load ahead of time what `open_resource` will need. It is left to that to say what is missing."""
    import pyvisa

    for library in _libraries_for(resource, visa_library):
        with contextlib.suppress(OSError, ValueError, pyvisa.Error):
            _manager(library)


def open_resource(resource: str, visa_library: str | None, timeout_s: float) -> tuple[Any, str]:
    """The open session, and the library that opened it."""
    import pyvisa

    lacks: list[str] = []
    unreachable: Exception | None = None
    for library in _libraries_for(resource, visa_library):
        try:
            manager = _manager(library)
            if manager.resource_info(resource).resource_class is None:
                raise ValueError("it is not a resource's name")
        except (OSError, ValueError, pyvisa.Error) as error:
            lacks.append(f"{library}: {_first_line(error)}")
            continue
        try:
            return manager.open_resource(resource, open_timeout=round(1000 * timeout_s)), library
        except Exception as error:  # PyVISA-py also raises OSError, RPC errors and bare Exception.
            if isinstance(error, ValueError) and "No device found" not in str(error):  # A backend is missing.
                lacks.append(f"{library}: {_first_line(error)}")
            else:
                unreachable = unreachable or error
    if unreachable:
        raise unreachable
    raise SettingError(f"cannot use the VISA resource {resource!r} ({'; '.join(lacks)}). {_cure(resource)}")


def _libraries_for(resource: str, named: str | None) -> list[str]:
    """USB and GPIB try the maker's first, as PyVISA-py cannot use a device that its driver has claimed."""
    return [named] if named else [PYTHONS] if resource.upper().startswith("TCPIP") else [MAKERS, PYTHONS]


def _manager(library: str) -> Any:
    import pyvisa

    if sys.platform == "win32" and library != PYTHONS:
        for folder in (Path(os.environ["PROGRAMFILES"]) / name for name in KEYSIGHT_FOLDERS):
            if folder.is_dir():
                os.add_dll_directory(str(folder))
    return pyvisa.ResourceManager(library)


def _cure(resource: str) -> str:
    if not resource.upper().startswith(("USB", "GPIB")):
        return "A LAN generator is written TCPIP0::ADDRESS::5025::SOCKET, and a Rigol has port 5555"
    if sys.platform == "win32" or resource.upper().startswith("GPIB"):
        return (
            "Install the maker's VISA library, such as Keysight IO Libraries Suite, and leave visa_library "
            "unset. Or connect the generator by LAN"
        )
    return "Run `pip install pyusb`, and install libusb. Or connect the generator by LAN"


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]
