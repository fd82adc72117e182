"""The host's side of the protocol that the Android app and the browser page speak. See docs/phones.md."""

import math
import struct

import numpy as np

from micbench_devices.deadline import Deadline
from micbench_devices.frames import Frames
from micbench_devices.recorder import PhoneError, Recording, seconds_live
from micbench_devices.stream import Stream

VERSION = "2"
HEADER = struct.Struct("<cI")
FIRST_FRAME = struct.Struct("<I")
MAX_PAYLOAD_BYTES = 2**20
STATUS, MICROPHONE, BEGIN, AUDIO, END = b"S", b"M", b"B", b"A", b"E"
ENCODINGS: dict[str, tuple[np.dtype, float]] = {
    "s16le": (np.dtype("<i2"), 2.0**-15),
    "f32le": (np.dtype("<f4"), 1.0),
}
RATES_HZ = range(8_000, 384_001)
CHANNELS = range(1, 9)

# Why a phone cannot record, or ended a take by itself.
PROBLEMS = {
    "hidden": (
        "app closed",
        "the recorder left the screen. Unlock the phone and leave the recorder in front",
    ),
    "stopped": ("stopped on phone", "someone pressed Stop. Press Allow recording on the phone"),
    "no_permission": ("no permission", "the recorder may not use the microphone. Allow it on the phone"),
    "microphone_taken": (
        "microphone taken",
        "a call, another app or the privacy switch has the microphone. Close the app, or turn the switch on",
    ),
    "headset": (
        "headset",
        "a headset or another device stands in for its own microphone. Unplug it, and switch Bluetooth off",
    ),
    "microphone_failed": ("microphone failed", "the microphone gave an error. Restart the phone"),
    "unsupported_source": ("unsupported source", "it lacks this audio source. Try voice_recognition or mic"),
    "overflow": ("lost samples", "the link was too slow for the audio. Use a cable or a better signal"),
    "too_long": ("take too long", "the recorder stops by itself after 20 minutes. Use shorter takes"),
}


def problem(reason: str) -> PhoneError:
    return PhoneError(*PROBLEMS.get(reason, ("cannot record", f"the recorder reports {reason!r}")))


def _garbled(what: str) -> PhoneError:
    return PhoneError("garbled stream", f"the recorder sent {what}. Check the cable, then connect again")


def _fields(payload: bytes) -> dict[str, str]:
    lines = payload.decode(errors="replace").split("\n")
    return {key: value for key, _, value in (line.partition("=") for line in lines) if key}


class _Take:
    """A take's blocks, checked and joined as they arrive."""

    def __init__(self, settings: dict[str, str]) -> None:
        try:
            rate_hz, self._channels = int(settings["rate_hz"]), int(settings.get("channels", 1))
            self._sample_type, self._scale = ENCODINGS[settings["encoding"]]
        except KeyError, ValueError:
            raise _garbled("no usable audio format") from None
        if rate_hz not in RATES_HZ or self._channels not in CHANNELS or "source" not in settings:
            raise _garbled("no usable audio format")
        self.frames = Frames(self._channels, rate_hz, settings)

    def append(self, payload: bytes) -> None:
        try:
            (first_frame,) = FIRST_FRAME.unpack_from(payload)
            samples = np.frombuffer(payload, self._sample_type, offset=FIRST_FRAME.size)
            block = samples.reshape(-1, self._channels)
        except struct.error, ValueError:
            raise _garbled("part of a sample") from None
        if not np.isfinite(block).all():
            raise _garbled("samples that are not numbers")
        self.check_count(str(first_frame))
        self.frames.append(block * np.float32(self._scale))

    def check_count(self, frames_captured: str | None) -> None:
        if frames_captured != str(self.frames.count):
            time_s = self.frames.count / self.frames.rate_hz
            raise PhoneError(
                "lost samples", f"audio went missing {time_s:.2f} s into the take. Close other apps"
            )


class Session:
    """One connection to a recorder, for any number of takes. After any error it is of no more use."""

    def __init__(self, stream: Stream, reply_s: float) -> None:
        self._stream = stream
        self._reply_s = reply_s
        self._take: _Take | None = None

    def status(self) -> dict[str, str]:
        status = self._ask(STATUS)
        if status.get("protocol") != VERSION:
            raise PhoneError("wrong version", "the recorder is from another version of micbench. Reopen it")
        return status

    def status_once_ready(self, deadline: Deadline) -> dict[str, str]:
        """The last status, if the recorder is still not ready at the deadline."""
        for _ in deadline.attempts():
            status = self.status()
            if status.get("state") == "ready":
                break
        return status

    def live_s(self, source: str) -> float:
        answer = self._ask(MICROPHONE, source.encode())
        try:
            return seconds_live(float(answer["open_s"]), float(answer.get("start_up_s", math.inf)))
        except KeyError, ValueError:
            raise _garbled("no usable times for its microphone") from None

    def start(self, source: str) -> None:
        self.discard_take()
        self._take = _Take(self._ask(BEGIN, source.encode()))

    def is_live(self) -> bool:
        return self._take is not None and bool(self.peek().samples.any())

    def peek(self) -> Recording:
        take = self._running_take()
        self.status()  # Its answer comes after all the audio so far.
        return take.frames.recording()

    def stop(self) -> Recording:
        take = self._running_take()
        take.check_count(self._ask(END).get("frames"))
        self._take = None
        return take.frames.recording()

    def discard_take(self) -> None:
        if self._take:
            self.stop()

    def close(self) -> None:
        self._stream.close()

    def _running_take(self) -> _Take:
        if self._take is None:
            raise PhoneError("not recording", "no take is running: call start() first")
        return self._take

    def _ask(self, request: bytes, argument: bytes = b"") -> dict[str, str]:
        deadline = Deadline(self._reply_s)
        self._stream.write(HEADER.pack(request, len(argument)) + argument, deadline)
        while True:
            kind, size = HEADER.unpack(self._stream.read(HEADER.size, deadline))
            if size > MAX_PAYLOAD_BYTES:
                raise _garbled(f"a record of {size} bytes")
            payload = self._stream.read(size, deadline)
            if kind == AUDIO and self._take:
                self._take.append(payload)
                continue
            answer = _fields(payload)
            if kind == END and answer.get("reason") != "asked":
                raise problem(answer.get("reason", ""))
            if kind != request:
                raise _garbled(f"record {kind!r} in answer to {request!r}")
            return answer
