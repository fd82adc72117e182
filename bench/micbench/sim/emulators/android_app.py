"""The recorder on a simulated phone. The Android app and the browser page speak the same protocol."""

import contextlib
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from micbench.sim.clock import VirtualClock
from micbench.sim.emulators.faults import Faults
from micbench.sim.ports import Capture, Clock, Handset

HEADER = struct.Struct("<cI")
BLOCK_FRAMES = 2**15
STREAM_PERIOD_S = 1.0
# Each gets its chance when a take begins. All but the first spoil the take's last stretch.
TAKE_FAULTS = ("muted", "microphone_taken", "lost_block", "app_closed", "unplugged")


class Platform(Protocol):
    """What the recorder runs on."""

    clock: Clock
    handset: Handset
    faults: Faults
    take_faults: tuple[str, ...]

    def status(self) -> dict[str, str]:
        """Has "state": "ready", or why it cannot record."""

    def settings(self, source: str) -> dict[str, str] | None:
        """Has "encoding". None for a source that it lacks."""

    def break_off(self, fault: str) -> None:
        """Close the recorder or cut its link."""


@dataclass(eq=False)
class _Take:
    capture: Capture
    encoding: str
    faults: list[str]
    frames: int = 0


class RecorderApp:
    """It never sleeps on the clock, and under the virtual one it speaks only when asked."""

    def __init__(self, platform: Platform, send: Callable[[bytes], None], lock: "threading.RLock") -> None:
        self._platform = platform
        self._send = send
        self._lock = lock
        self._unread = bytearray()
        self._take: _Take | None = None
        self._closed = threading.Event()
        if not isinstance(platform.clock, VirtualClock):
            threading.Thread(target=self._stream, daemon=True).start()

    @property
    def recording(self) -> bool:
        return self._take is not None

    def receive(self, data: bytes) -> None:
        with self._lock:
            self._unread += data
            while len(self._unread) >= HEADER.size and not self._closed.is_set():
                request, size = HEADER.unpack_from(self._unread)
                end = HEADER.size + size
                if len(self._unread) < end:
                    return
                argument = self._unread[HEADER.size : end].decode(errors="replace")
                del self._unread[:end]
                self._answer(request, argument)

    def close(self) -> None:
        self._closed.set()
        self._take = None

    def _answer(self, request: bytes, argument: str) -> None:
        if request == b"S":
            self._send_new_audio()
            self._send_text(b"S", protocol=1, **self._platform.status())
        elif request == b"B":
            self._end_take()
            self._begin_take(argument)
        elif request == b"E":
            self._end_take()
        else:
            self._platform.break_off("app_closed")

    def _begin_take(self, source: str) -> None:
        platform = self._platform
        state, settings = platform.status()["state"], platform.settings(source)
        if state != "ready" or settings is None:
            self._send_text(b"E", reason="unsupported_source" if state == "ready" else state, frames=0)
            return
        faults = [fault for fault in platform.take_faults if platform.faults.strikes(fault)]
        self._take = _Take(platform.handset.capture(source), settings["encoding"], faults)
        self._send_text(b"B", source=source, rate_hz=self._take.capture.rate_hz, **settings)

    def _end_take(self) -> None:
        take, self._take = self._take, None
        if not take:
            return
        earlier, later = np.array_split(take.capture.read(), 2)
        self._send_audio(take, earlier)
        if fatal := [fault for fault in take.faults if fault in ("app_closed", "unplugged", "rebooted")]:
            self._platform.break_off(fatal[0])
        elif "microphone_taken" in take.faults:
            self._send_text(b"E", reason="microphone_taken", frames=take.frames)
        else:
            if "lost_block" in take.faults:
                lost_frames = take.capture.rate_hz // 50
                take.frames += lost_frames
                later = later[lost_frames:]
            self._send_audio(take, later)
            self._send_text(b"E", reason="asked", frames=take.frames)

    def _stream(self) -> None:
        with contextlib.suppress(OSError):
            while not self._closed.wait(STREAM_PERIOD_S):
                with self._lock:
                    self._send_new_audio()

    def _send_new_audio(self) -> None:
        if take := self._take:
            self._send_audio(take, take.capture.read())

    def _send_audio(self, take: _Take, frames: np.ndarray) -> None:
        if "muted" in take.faults:
            frames = np.zeros_like(frames)
        samples = frames.astype("<i2") if take.encoding == "s16le" else (frames / 2**15).astype("<f4")
        for start in range(0, len(samples), BLOCK_FRAMES):
            payload = struct.pack("<I", take.frames + start) + samples[start : start + BLOCK_FRAMES].tobytes()
            self._send(HEADER.pack(b"A", len(payload)) + payload)
        take.frames += len(samples)

    def _send_text(self, kind: bytes, **fields: object) -> None:
        payload = "".join(f"{key}={value}\n" for key, value in fields.items()).encode()
        self._send(HEADER.pack(kind, len(payload)) + payload)
