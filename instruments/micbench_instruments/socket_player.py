"""A sound card behind a socket, which is how the simulated one is reached."""

import contextlib

import numpy as np

from .base import REAL_CLOCK, Clock, Player, Process, StreamReport
from .errors import DropoutError, InstrumentError, LinkError
from .json_link import JsonLink
from .samples import block_count, frame_count, processed, stereo_samples
from .traffic import RECEIVED, SENT, log_traffic

TIMEOUT_S = 30


class SocketPlayer(Player):
    def __init__(self, address: str, rate_hz: int, clock: Clock = REAL_CLOCK) -> None:
        self.rate_hz, self._clock = rate_hz, clock
        self._link = JsonLink("the sound card", address, TIMEOUT_S)
        self.identity = self._request("identify")[0]["identity"]

    def play(self, samples: np.ndarray) -> None:
        stereo = stereo_samples(samples)
        self._request("play", len(stereo), stereo.tobytes())

    def wait(self) -> None:
        if self._finish():
            raise DropoutError("the sound card dropped out while playing. Close other programs")

    def stop(self) -> None:
        if self._link.is_connected:  # Otherwise the card has stopped by itself.
            self._request("stop")

    def record(self, seconds: float) -> np.ndarray:
        frames = frame_count(seconds, self.rate_hz)
        self._clock.sleep(frames / self.rate_hz)
        return self._input("record", frames)

    def stream(self, process: Process, block_frames: int, seconds: float) -> StreamReport:
        blocks = block_count(seconds, self.rate_hz, block_frames)
        latency_s = self._request("duplex", block_frames)[0]["latency_s"]
        try:
            block = processed(process, self._input("capture", block_frames))
            for _ in range(blocks - 1):  # One wait for each block, as with a real card.
                block = processed(process, self._input("exchange", block_frames, block.tobytes()))
            self._request("queue", block_frames, block.tobytes())
            return StreamReport(latency_s, self._finish())
        finally:
            self.stop()

    def close(self) -> None:
        with contextlib.closing(self._link), contextlib.suppress(LinkError):
            self.stop()

    def _finish(self) -> int:
        """Wait for the last frame, and count the dropouts."""
        self._clock.sleep(self._request("status")[0]["remaining_s"])
        return self._request("finish")[0]["dropouts"]

    def _input(self, verb: str, frames: int, payload: bytes = b"") -> np.ndarray:
        return np.frombuffer(self._request(verb, frames, payload, reply_bytes=4 * frames)[1], "<f4").copy()

    def _request(
        self, verb: str, frames: int = 0, payload: bytes = b"", reply_bytes: int = 0
    ) -> tuple[dict, bytes]:
        fields = {"verb": verb, "rate_hz": self.rate_hz, "frames": frames}
        log_traffic("sound card", SENT, fields)
        reply, data = self._link.request(fields, payload, reply_bytes)
        log_traffic("sound card", RECEIVED, reply)
        if "error" in reply:
            self._link.close()
            raise InstrumentError(f"the sound card refused: {reply['error']}")
        return reply, data
