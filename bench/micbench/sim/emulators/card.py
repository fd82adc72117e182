"""A stereo sound card with one input, on a socket.

A request is a JSON line {"verb", "rate_hz", "frames"} and so is its reply. Samples follow a line as
little-endian float32.
"""

import json
import math
import socket
import threading
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
import soxr

from micbench.sim.clock import TICK_S
from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.server import LoopbackServer
from micbench.sim.ports import Clock, Record

RATES_HZ = (16_000, 32_000, 44_100, 48_000, 88_200, 96_000, 176_400, 192_000, 384_000)
MICROPHONE_RATE_HZ = 48_000
LATENCY_S = (0.01, 0.04)
ESTIMATE_ERROR_S = 0.003  # A driver knows only roughly when a frame reaches the converter.
DROPOUT_S = 0.03
RENDER_AHEAD_S = 0.01


class CardEmulator:
    """The chance of the `dropout` fault is a play, whose second half comes late, or a streamed block.

    With `is_looped_back`, a cable joins its left output to its input. With `system_rate_hz`, any rate is
    accepted, and quietly resampled to that one. With no `on_play` it is a USB microphone: an input at 48 kHz.
    `stream` opens the input for a duplex stream, if `record` is too slow for one.
    """

    def __init__(
        self,
        clock: Clock,
        on_play: Callable[[np.ndarray, int, float], None] | None,
        on_stop: Callable[[], None],
        record: Record,
        *,
        stream: Callable[[], Record] | None = None,
        seed: int = 0,
    ) -> None:
        self.faults = Faults("dropout")
        self._clock, self._on_play, self._on_stop, self._record = clock, on_play, on_stop, record
        self._open_input, self._stream_input = stream or (lambda: record), record
        self._player: BinaryIO | None = None  # The client whose samples are playing.
        self._ends_s = self._captured_s = 0.0
        self._dropouts = 0
        self.is_looped_back = False
        self.system_rate_hz: int | None = None
        self._played, self._played_s = np.zeros((0, 2), np.float32), 0.0
        self._lock = threading.Lock()
        self.reseed(seed)
        self._server = LoopbackServer(self._serve)
        self.port = self._server.port

    def reseed(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def close(self) -> None:
        self._server.close()

    def _serve(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as client:
            try:
                for line in client:
                    with self._lock:
                        reply, samples = self._answer(client, **json.loads(line))
                    connection.sendall(json.dumps(reply).encode() + b"\n" + samples)
            finally:
                with self._lock:
                    if self._player is client:
                        self._stop()

    def _answer(self, client: BinaryIO, verb: str, rate_hz: int, frames: int) -> tuple[dict, bytes]:
        if rate_hz not in RATES_HZ:
            return {"error": f"it has no rate of {rate_hz} Hz. Use 48000, 96000 or 192000"}, b""
        if not self._on_play and (rate_hz != MICROPHONE_RATE_HZ or verb in ("play", "duplex")):
            return {"error": f"it only records, at {MICROPHONE_RATE_HZ} Hz"}, b""
        match verb:
            case "identify":
                return {"identity": f"simulated {'sound card' if self._on_play else 'USB input'}"}, b""
            case "play":
                self._play(client, _read_stereo(client, frames), rate_hz)
            case "status":
                return {"remaining_s": max(self._ends_s - self._clock.monotonic(), 0)}, b""
            case "finish":
                dropouts, self._dropouts, self._player = self._dropouts, 0, None
                return {"dropouts": dropouts}, b""
            case "stop":
                self._stop()
            case "record":
                start_s = max(self._clock.monotonic() - frames / rate_hz, 0)
                return {}, self._input(self._record, start_s, frames, rate_hz)
            case "duplex":
                return {"latency_s": self._open_duplex(client, frames / rate_hz)}, b""
            case "capture":
                return {}, self._capture(frames, rate_hz)
            case "queue":
                self._queue(_read_stereo(client, frames), rate_hz)
            case "exchange":
                self._queue(_read_stereo(client, frames), rate_hz)
                return {}, self._capture(frames, rate_hz)
            case _:
                return {"error": f"unknown verb {verb!r}"}, b""
        return {}, b""

    def _play(self, client: BinaryIO, samples: np.ndarray, rate_hz: int) -> None:
        self._stop()
        if self.faults.strikes("dropout"):
            first, second = np.array_split(samples, 2)
            samples = np.concatenate([first, np.zeros((round(DROPOUT_S * rate_hz), 2), np.float32), second])
            self._dropouts = 1
        latency_s = _in_ticks(self._random.uniform(*LATENCY_S))
        start_s = self._clock.monotonic() + latency_s
        self._player, self._ends_s = client, start_s + _in_ticks(len(samples) / rate_hz)
        self._sound(samples, rate_hz, start_s)
        self._clock.sleep(latency_s + self._random.uniform(-ESTIMATE_ERROR_S, ESTIMATE_ERROR_S))

    def _sound(self, samples: np.ndarray, rate_hz: int, start_s: float) -> None:
        assert self._on_play
        if self.system_rate_hz:
            samples = soxr.resample(
                soxr.resample(samples, rate_hz, self.system_rate_hz), self.system_rate_hz, rate_hz
            )
        if self.is_looped_back:
            self._played, self._played_s = samples, start_s
        else:
            self._on_play(samples, rate_hz, start_s)

    def _open_duplex(self, client: BinaryIO, block_s: float) -> float:
        """A block takes its own length to arrive, and the client has as long again to process it."""
        self._stop()
        self._stream_input = self._open_input()
        latency_s = 2 * block_s + LATENCY_S[0]
        self._player, self._captured_s = client, self._clock.monotonic()
        self._ends_s = self._captured_s + latency_s
        return latency_s

    def _capture(self, frames: int, rate_hz: int) -> bytes:
        """A real card has a block ready as its last frame arrives, so this one is rendered just before."""
        start_s, self._captured_s = self._captured_s, self._captured_s + frames / rate_hz
        self._clock.sleep(self._captured_s - RENDER_AHEAD_S - self._clock.monotonic())
        block = self._input(self._stream_input, start_s, frames, rate_hz)
        self._clock.sleep(self._captured_s - self._clock.monotonic())
        return block

    def _queue(self, block: np.ndarray, rate_hz: int) -> None:
        if self._clock.monotonic() > self._ends_s or self.faults.strikes("dropout"):
            self._dropouts += 1
        else:
            self._sound(block, rate_hz, self._ends_s)
        self._ends_s += len(block) / rate_hz

    def _stop(self) -> None:
        if self._player and self._clock.monotonic() < self._ends_s:
            self._on_stop()
        self._player, self._ends_s, self._dropouts = None, 0.0, 0

    def _input(self, record: Record, start_s: float, frames: int, rate_hz: int) -> bytes:
        if self.is_looped_back:
            heard = self._played[max(round((start_s - self._played_s) * rate_hz), 0) :, 0][:frames]
        else:
            heard = record(start_s, start_s + frames / rate_hz, rate_hz)[:frames]
        return np.pad(heard, (0, frames - len(heard))).clip(-1, 1).astype("<f4").tobytes()


def _read_stereo(client: BinaryIO, frames: int) -> np.ndarray:
    data = client.read(8 * frames)
    if len(data) < 8 * frames:
        raise EOFError
    return np.frombuffer(data, "<f4").reshape(frames, 2)


def _in_ticks(seconds: float) -> float:
    return math.ceil(seconds / TICK_S) * TICK_S
