"""A microphone on this computer as a recorder: a laptop's own, one on USB, or a board of MEMS microphones."""

import contextlib
import ctypes
import math
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from micbench_devices.deadline import Timeouts
from micbench_devices.frames import Frames
from micbench_devices.recorder import PhoneError, PhoneInfo, Recording, seconds_live

MAX_CHANNELS = 8  # ALSA's software devices offer dozens.
MAX_TAKE_S = 20 * 60
STALL_S = 3.0

_opening = threading.Lock()  # Only one thread at a time may open or close PortAudio's streams.


class LocalMicrophone:
    """A `Recorder` on an input device of PortAudio, the library behind `sounddevice`.

    `device` is its number, or words from its name and host API, such as "UMIK WASAPI". `channels` lists the
    inputs to record, counted from 1, with the main microphone first; the default is all of them, up to 8.
    `rate_hz` defaults to the device's own rate.
    """

    def __init__(
        self,
        device: str | int,
        *,
        channels: list[int] | None = None,
        rate_hz: int | None = None,
        timeouts: Timeouts | None = None,
    ) -> None:
        self.device, self.timeouts = device, timeouts or Timeouts()
        self._wanted_channels, self._wanted_rate_hz = channels, rate_hz
        self._info: PhoneInfo | None = None
        self._stream: Any = None
        self._changed = threading.Condition()
        self._take: Frames | None = None
        self._take_failure: PhoneError | None = None
        self._opened_s = self._last_block_s = 0.0
        self._start_up_s = math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connect(self) -> PhoneInfo:
        self._take = None
        if self._info and self._is_running():
            return self._info
        self.close()
        with self._explaining_failures(), _opening:
            self._info = self._open()
            return self._info

    def live_s(self) -> float:
        with self._explaining_failures():
            self._check_running()
            return seconds_live(time.monotonic() - self._opened_s, self._start_up_s)

    def start(self) -> None:
        with self._explaining_failures(), self._changed:
            self._check_running()
            start_up = {"start_up_s": f"{self._start_up_s:.3f}"} if self._start_up_s < math.inf else {}
            self._take = Frames(len(self._columns), self._rate_hz, self._settings | start_up)
            self._take_failure = None

    def peek(self) -> Recording:
        with self._explaining_failures(), self._changed:
            return self._running_take().recording()

    def stop(self) -> Recording:
        with self._explaining_failures(), self._changed:
            self._running_take()
            if not self._changed.wait(self.timeouts.reply_s):  # The block being filled belongs to the take.
                raise _stalled()
            take, self._take = self._running_take(), None
        return take.recording()

    def close(self) -> None:
        stream, self._stream, self._info, self._take = self._stream, None, None, None
        if stream:
            with _opening:
                stream.close()

    def _open(self) -> PhoneInfo:
        sounddevice = _load_sounddevice()
        try:
            device = sounddevice.query_devices(self.device, "input")
        except (ValueError, sounddevice.PortAudioError) as error:
            inputs = [other["name"] for other in sounddevice.query_devices() if other["max_input_channels"]]
            raise PhoneError("offline", f"{error}. The inputs are: {', '.join(inputs) or 'none'}") from error
        inputs = device["max_input_channels"]
        channels = self._wanted_channels or list(range(1, min(inputs, MAX_CHANNELS) + 1))
        if not all(1 <= channel <= inputs for channel in channels):
            raise PhoneError("cannot record", f"it has channels 1 to {inputs}, and not all of {channels}")
        host_api = sounddevice.query_hostapis(device["hostapi"])["name"]
        self._columns = [channel - 1 for channel in channels]
        self._rate_hz = self._wanted_rate_hz or round(device["default_samplerate"])
        self._settings = {"source": "local", "input": device["name"], "host_api": host_api}
        self._opened_s = self._last_block_s = time.monotonic()
        self._start_up_s = math.inf
        try:
            self._stream = sounddevice.InputStream(
                self._rate_hz,
                device=device["index"],
                channels=max(channels),
                latency="high",
                extra_settings=_unconverted(sounddevice, host_api),
                callback=self._on_block,
            )
            self._stream.start()
        except sounddevice.PortAudioError as error:
            raise PhoneError(
                "microphone taken",
                f"cannot record at {self._rate_hz} Hz ({error}). Close other programs that use it, "
                "or name a rate_hz that it has",
            ) from error
        return PhoneInfo("", device["name"], "local", host_api)

    def _on_block(self, block: np.ndarray, frames: int, times: object, status: Any) -> None:
        with self._changed:
            self._last_block_s = time.monotonic()
            if self._start_up_s == math.inf and block.any():
                self._start_up_s = self._last_block_s - self._opened_s
            if self._take and not self._take_failure:
                self._take.append(block[:, self._columns])
                if status.input_overflow or status.input_underflow:
                    self._take_failure = PhoneError("lost samples", "it dropped out. Close other programs")
                elif self._take.count > MAX_TAKE_S * self._rate_hz:
                    self._take_failure = PhoneError("take too long", "a take may last 20 minutes")
            self._changed.notify_all()

    def _is_running(self) -> bool:
        return self._stream.active and time.monotonic() - self._last_block_s < STALL_S

    def _check_running(self) -> None:
        if not self._stream:
            raise PhoneError("not connected", "call connect() first, and again after any error")
        if not self._is_running():
            raise _stalled()

    def _running_take(self) -> Frames:
        self._check_running()
        if not self._take:
            raise PhoneError("not recording", "no take is running: call start() first")
        if self._take_failure:
            raise self._take_failure
        return self._take

    @contextlib.contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except PhoneError as error:
            self.close()
            raise PhoneError(error.status, f"microphone {self.device!r}: {error}.") from error


def _stalled() -> PhoneError:
    return PhoneError("disconnected", "it has stopped delivering sound. Check that it is still plugged in")


def _load_sounddevice() -> Any:
    if sys.platform == "win32":  # WASAPI needs COM in whichever thread opens a stream.
        ctypes.windll.ole32.CoInitializeEx(None, 0)
    try:
        import sounddevice
    except OSError as error:
        raise PhoneError(
            "no PortAudio", "it needs the PortAudio library. On Debian or Ubuntu, install libportaudio2"
        ) from error
    return sounddevice


def _unconverted(sounddevice: Any, host_api: str) -> Any:
    """The settings that keep the system's effects and rate conversion out of the way, where there are any."""
    if host_api == "Windows WASAPI":
        return sounddevice.WasapiSettings(exclusive=True)
    if host_api == "Core Audio":
        return sounddevice.CoreAudioSettings(change_device_parameters=True, fail_if_conversion_required=True)
    return None
