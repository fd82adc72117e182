"""ADB packets over USB. libusb is loaded only when a USB phone is asked for."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from micbench_devices.deadline import Deadline
from micbench_devices.recorder import PhoneError

ADB_INTERFACE = (0xFF, 0x42, 0x01)  # Class, subclass and protocol.
POLL_S = 0.1
DRAIN_BYTES = 2**14
SERVER_CURE = "stop it with 'adb kill-server', or keep it and go through it with server = \"127.0.0.1:5037\""
ACCESS_CURE = (
    "On Linux, install Android's udev rules and join the plugdev group; on Windows, bind the WinUSB driver. "
    f"If an adb server is running, {SERVER_CURE}"
)

# Windows gives one handle for each device, even within a process, and reading a serial needs a handle.
_opening = threading.Lock()
_serials_in_use: dict[tuple[int, int], str] = {}  # By bus and address.


def list_usb_phones() -> list[str]:
    """The serials of the attached phones that have USB debugging on. None is claimed."""
    with _opening, contextlib.closing(_open_libusb()) as context:
        by_serial, refusals = _survey(context)
    if refusals and not by_serial:
        raise _cannot_open(refusals[0])
    return sorted(by_serial)


def _open_libusb() -> Any:
    try:
        import usb1

        return usb1.USBContext().open()
    except Exception as error:  # libusb's own error class is out of reach if it fails to load.
        raise PhoneError(
            "no libusb",
            f"USB needs libusb ({error}). Install libusb-1.0-0 (Debian, Ubuntu) or libusb (Homebrew), "
            "or go through an adb server",
        ) from error


def _survey(context: Any) -> tuple[dict[str, tuple[Any, Any]], list[Exception]]:
    """Each phone's device and ADB interface by its serial, and the errors of those that would not open."""
    import usb1

    by_serial = {}
    refusals: list[Exception] = []
    for device in context.getDeviceIterator(skip_on_error=True):
        for interface in device.iterSettings():
            if (interface.getClass(), interface.getSubClass(), interface.getProtocol()) != ADB_INTERFACE:
                continue
            try:
                by_serial[_serials_in_use.get(_place(device)) or _read_serial(device)] = device, interface
            except usb1.USBError as error:  # One phone held by another program must not hide the rest.
                refusals.append(error)
    return by_serial, refusals


def _place(device: Any) -> tuple[int, int]:
    return device.getBusNumber(), device.getDeviceAddress()


def _read_serial(device: Any) -> str:
    with contextlib.closing(device.open()) as handle:
        return handle.getSerialNumber() or ""


def _cannot_open(error: Exception) -> PhoneError:
    import usb1

    if isinstance(error, usb1.USBErrorBusy):
        return PhoneError(
            "USB busy", f"another program holds the phone, usually an adb server: {SERVER_CURE}"
        )
    return PhoneError("no USB access", f"cannot open a USB phone ({error}). {ACCESS_CURE}")


def _not_found(serials: list[str], refusals: list[Exception]) -> PhoneError:
    message = (
        f"no such phone on USB (attached: {', '.join(serials) or 'none'}). "
        "Use a data cable, and switch on USB debugging in Developer options. On a Samsung, "
        "first switch off Auto Blocker"
    )
    if not refusals:
        return PhoneError("offline", message)
    refusal = _cannot_open(refusals[0])
    return PhoneError(refusal.status, f"{message}. It may also be this one: {refusal}")


class UsbWire:
    """The claimed ADB interface of the phone with this serial."""

    def __init__(self, serial: str, timeout_s: float) -> None:
        self._timeout_ms = max(round(timeout_s * 1000), 1)  # Zero would mean for ever.
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._closed = False
        with _opening, contextlib.ExitStack() as held:
            self._context = held.enter_context(contextlib.closing(_open_libusb()))
            self._claim(serial, held)
            self._held = held.pop_all()
        self._drain(Deadline(timeout_s))

    def read(self, size: int) -> bytes:
        """Waits as long as it takes. Cancelling a read that is under way could lose what it holds."""
        import usb1

        with self._using(self._reading):
            self._transfer.setBulk(self._from_phone, size)
            self._transfer.submit()
            while self._transfer.isSubmitted():
                if self._closed:
                    with contextlib.suppress(usb1.USBErrorNotFound):  # It has ended by itself.
                        self._transfer.cancel()
                self._context.handleEventsTimeout(POLL_S)
            if (status := self._transfer.getStatus()) != usb1.TRANSFER_COMPLETED:
                raise ConnectionError(usb1.libusb1.libusb_transfer_status(status))
            return bytes(self._transfer.getBuffer()[: self._transfer.getActualLength()])

    def write(self, header: bytes, payload: bytes) -> None:
        transfers = [header, payload] if payload else [header]
        if payload and len(payload) % self._packet_bytes == 0:
            transfers.append(b"")  # Only a short packet tells the phone that a transfer has ended.
        with self._using(self._writing):
            for data in transfers:
                self._handle.bulkWrite(self._to_phone, data, timeout=self._timeout_ms)

    def close(self) -> None:
        self._closed = True
        with self._reading, self._writing, _opening:  # libusb must not lose a handle during a transfer.
            self._held.close()

    def _claim(self, serial: str, held: contextlib.ExitStack) -> None:
        import usb1

        by_serial, refusals = _survey(self._context)
        if serial not in by_serial:
            raise _not_found(sorted(by_serial), refusals)
        device, interface = by_serial[serial]
        self._to_phone, self._from_phone = sorted(endpoint.getAddress() for endpoint in interface)
        self._packet_bytes = min(endpoint.getMaxPacketSize() for endpoint in interface)
        try:
            self._handle = held.enter_context(contextlib.closing(device.open()))
            self._handle.claimInterface(interface.getNumber())
            held.callback(_release, self._handle, interface.getNumber())
            for endpoint in (self._to_phone, self._from_phone):
                self._handle.clearHalt(endpoint)  # The last program may have left the two ends out of step.
        except usb1.USBError as error:
            raise _cannot_open(error) from error
        self._transfer = self._handle.getTransfer()
        _serials_in_use[_place(device)] = serial
        held.callback(_serials_in_use.pop, _place(device), None)

    def _drain(self, deadline: Deadline) -> None:
        """Drop the packets that were meant for the last program. A timeout shows that there are no more."""
        with contextlib.suppress(ConnectionError), self._using(self._reading):
            while deadline.left_s:
                self._handle.bulkRead(self._from_phone, DRAIN_BYTES, timeout=round(1000 * POLL_S))

    @contextlib.contextmanager
    def _using(self, lock: threading.Lock) -> Iterator[None]:
        import usb1

        with lock:
            if self._closed:
                raise ConnectionError("the link is closed")
            try:
                yield
            except usb1.USBError as error:
                raise ConnectionError(str(error)) from error


def _release(handle: Any, interface_number: int) -> None:
    import usb1

    with contextlib.suppress(usb1.USBError):  # The phone may be gone.
        handle.releaseInterface(interface_number)
