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
# Each gets its chance when a take begins. All but the first two spoil the take's last stretch.
TAKE_FAULTS = ("muted", "noise_gate", "microphone_taken", "headset", "lost_block", "app_closed", "unplugged")
GATE_FRAME_S = 0.01
GATE_HOLD_FRAMES = 3
GATE_OPENS_AT = 2 ** (15 - 66 / 6)  # -66 dBFS, which is 54 dB SPL on a usual phone.
WEB_AUDIO_FRAMES = 128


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


@dataclass(frozen=True)
class _Microphone:
    capture: Capture
    settings: dict[str, str]  # Has "source" and "encoding".
    opened_s: float


@dataclass(eq=False)
class _Take:
    microphone: _Microphone
    faults: list[str]
    frames: int = 0


class RecorderApp:
    """It never sleeps on the clock, and under the virtual one it speaks only when asked."""

    def __init__(self, platform: Platform, send: Callable[[bytes], None], lock: threading.RLock) -> None:
        self._platform = platform
        self._send = send
        self._lock = lock
        self._unread = bytearray()
        self._microphone: _Microphone | None = None
        self._take: _Take | None = None
        self._closed = threading.Event()
        if not isinstance(platform.clock, VirtualClock):
            threading.Thread(target=self._stream, daemon=True).start()

    @property
    def recording(self) -> bool:
        return self._take is not None

    @property
    def microphone_is_open(self) -> bool:
        return self._microphone is not None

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
        self._take = self._microphone = None

    def _answer(self, request: bytes, argument: str) -> None:
        if request == b"S":
            self._send_new_audio()
            self._send_text(b"S", protocol=2, **self._platform.status())
        elif request == b"M":
            if microphone := self._open_microphone(argument):
                self._send_text(b"M", **self._times(microphone))
        elif request == b"B":
            self._end_take()
            self._begin_take(argument)
        elif request == b"E":
            self._end_take()
        else:
            self._platform.break_off("app_closed")

    def _open_microphone(self, source: str) -> _Microphone | None:
        """The open microphone, or None once the host has been told why there is none."""
        platform = self._platform
        state, settings = platform.status()["state"], platform.settings(source)
        if state != "ready" or settings is None:
            self._give_up("unsupported_source" if state == "ready" else state, frames=0)
        elif not self._microphone or self._microphone.settings["source"] != source:
            capture = platform.handset.capture(source)
            self._microphone = _Microphone(capture, settings | {"source": source}, platform.clock.monotonic())
        return self._microphone

    def _times(self, microphone: _Microphone) -> dict[str, float]:
        open_s = self._platform.clock.monotonic() - microphone.opened_s
        start_up_s = round(microphone.capture.start_up_s, 3)
        return {"open_s": open_s, **({"start_up_s": start_up_s} if start_up_s <= open_s else {})}

    def _begin_take(self, source: str) -> None:
        if not (microphone := self._open_microphone(source)):
            return
        platform, capture = self._platform, microphone.capture
        capture.skip()
        self._take = _Take(
            microphone, [name for name in platform.take_faults if platform.faults.strikes(name)]
        )
        start_up = {key: value for key, value in self._times(microphone).items() if key != "open_s"}
        self._send_text(
            b"B", rate_hz=capture.rate_hz, channels=capture.channels, **start_up, **microphone.settings
        )

    def _end_take(self) -> None:
        take, self._take = self._take, None
        if not take:
            return
        earlier, later = np.array_split(take.microphone.capture.read(), 2)
        self._send_audio(take, earlier)
        if fatal := [fault for fault in take.faults if fault in ("app_closed", "unplugged", "rebooted")]:
            self._platform.break_off(fatal[0])
        elif reasons := [fault for fault in take.faults if fault in ("microphone_taken", "headset")]:
            self._give_up(reasons[0], take.frames)
        else:
            if "lost_block" in take.faults:
                lost_frames = take.microphone.capture.rate_hz // 50
                take.frames += lost_frames
                later = later[lost_frames:]
            self._send_audio(take, later)
            self._send_text(b"E", reason="asked", frames=take.frames)

    def _give_up(self, reason: str, frames: int) -> None:
        self._take = self._microphone = None
        self._send_text(b"E", reason=reason, frames=frames)

    def _stream(self) -> None:
        with contextlib.suppress(OSError):
            while not self._closed.wait(STREAM_PERIOD_S):
                with self._lock:
                    self._send_new_audio()

    def _send_new_audio(self) -> None:
        if take := self._take:
            self._send_audio(take, take.microphone.capture.read())

    def _send_audio(self, take: _Take, frames: np.ndarray) -> None:
        if "muted" in take.faults:
            frames = np.zeros_like(frames)
        if "noise_gate" in take.faults:
            frames = _gated(frames, take.microphone.capture.rate_hz)
        if "inserted_zeros" in take.faults and len(frames) > take.microphone.capture.rate_hz // 2:
            take.faults.remove("inserted_zeros")  # They are counted as frames, so the index shows nothing.
            frames = np.insert(frames, [len(frames) // 2] * WEB_AUDIO_FRAMES, 0, axis=0)
        is_16_bit = take.microphone.settings["encoding"] == "s16le"
        samples = frames.astype("<i2") if is_16_bit else (frames / 2**15).astype("<f4")
        for start in range(0, len(samples), BLOCK_FRAMES):
            payload = struct.pack("<I", take.frames + start) + samples[start : start + BLOCK_FRAMES].tobytes()
            self._send(HEADER.pack(b"A", len(payload)) + payload)
        take.frames += len(samples)

    def _send_text(self, kind: bytes, **fields: object) -> None:
        payload = "".join(f"{key}={value}\n" for key, value in fields.items()).encode()
        self._send(HEADER.pack(kind, len(payload)) + payload)


def _gated(frames: np.ndarray, rate_hz: int) -> np.ndarray:
    """The frames with exact zeros wherever they have been quiet for longer than the gate holds."""
    gated, size, quiet_frames = frames.copy(), round(GATE_FRAME_S * rate_hz), 0
    for start in range(0, len(frames), size):
        stretch = gated[start : start + size]
        quiet_frames = 0 if stretch.std() > GATE_OPENS_AT else quiet_frames + 1
        if quiet_frames > GATE_HOLD_FRAMES:
            stretch[:] = 0
    return gated
