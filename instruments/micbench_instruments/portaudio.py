"""PortAudio streams, through sounddevice, that cannot hang or drop out unnoticed."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from .errors import DropoutError, InstrumentError, LinkError
from .traffic import RECEIVED, SENT, log_traffic

# A stream's first callbacks flag dropouts that did no harm, so each starts with this much silence.
LEAD_IN_S = 0.1
STALL_S = 3.0
# The times of a steady stream waver by a block and this much. So many later ones in a row are a slip.
WAVER_S, SLIP_BLOCKS = 0.005, 10

Device = str | int | None  # Words of its name, its number, or the system's default.
# Given the frame's index from the end of the lead-in, the input block and the output block to fill.
BlockHandler = Callable[[int, Any, Any], None]


def load_sounddevice() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise InstrumentError(
            "the sound card needs the PortAudio library. On Debian or Ubuntu: sudo apt install libportaudio2"
        ) from error
    return sounddevice


class _RoundTrip:
    """Follows the time from input to output since a stream was started."""

    def __init__(self) -> None:
        self._latest_s: deque[float] = deque(maxlen=SLIP_BLOCKS)
        self.opening_s: float | None = None
        self.slip_s = 0.0

    def add(self, times: Any) -> None:
        if not times.inputBufferAdcTime:  # Some host APIs give no times.
            return
        self._latest_s.append(times.outputBufferDacTime - times.inputBufferAdcTime)
        if self.opening_s is not None:
            self.slip_s = min(self._latest_s) - self.opening_s
        elif len(self._latest_s) == SLIP_BLOCKS:
            self.opening_s = statistics.median(self._latest_s)


class Transfer:
    """One stream that carries a given number of frames. With `block_frames` it runs at low latency."""

    def __init__(
        self,
        device: Device | tuple[Device, Device],
        rate_hz: int,
        frames: int,
        handle: BlockHandler,
        *,
        inputs: int = 0,
        outputs: int = 0,
        block_frames: int = 0,
    ) -> None:
        self._name = f"sound card {device}"
        self._rate_hz, self._frames, self._handle = rate_hz, frames, handle
        self._lead_in_frames = round(LEAD_IN_S * rate_hz)
        self._frame = self.dropouts = 0
        self._is_duplex = inputs > 0 and outputs > 0
        self._waver_s = block_frames / rate_hz + WAVER_S
        self._round_trips = [_RoundTrip()]  # One for each start.
        self._began, self._ended = threading.Event(), threading.Event()
        self._failure: Exception | None = None
        sounddevice = load_sounddevice()
        kinds = {
            (True, True): (sounddevice.Stream, (inputs, outputs), self._on_block),
            (True, False): (sounddevice.InputStream, inputs, self._on_input),
            (False, True): (sounddevice.OutputStream, outputs, self._on_output),
        }
        kind, channels, callback = kinds[inputs > 0, outputs > 0]
        latency = "low" if block_frames else "high"
        try:
            self._stream = kind(rate_hz, block_frames, device, channels, latency=latency, callback=callback)
            latencies_s = np.atleast_1d(self._stream.latency)
            self.latency_s = float(latencies_s.sum())
            log_traffic(self._name, SENT, f"{frames} frames at {rate_hz} Hz, {inputs} in, {outputs} out")
            self._output_delay_s = float(latencies_s[-1]) if outputs else 0.0
            try:
                self._stream.start()
            except BaseException:
                self.close()
                raise
        except (ValueError, sounddevice.PortAudioError) as error:
            raise LinkError(
                f"cannot start the sound card ({error}). Check that it is plugged in and not in use"
            ) from error

    @property
    def added_latency_s(self) -> float:
        """How much later than at first the output came after the worst restart."""
        openings_s = [trip.opening_s for trip in self._round_trips if trip.opening_s is not None]
        return max(openings_s) - openings_s[0] if openings_s else 0.0

    def wait_for_first_frame(self) -> None:
        self._await(self._began)
        time.sleep(max(self._first_frame_s - time.perf_counter(), 0))

    def finish(self) -> None:
        self._await(self._ended)
        log_traffic(self._name, RECEIVED, f"latency {self.latency_s:.4f} s, {self.dropouts} dropouts")
        if self._failure:
            raise self._failure

    def refuse_dropouts(self) -> None:
        if self.dropouts:
            raise DropoutError(f"the sound card dropped out {self.dropouts} time(s). Close other programs")

    def close(self) -> None:
        self._stream.close()  # Discards whatever is still queued.

    def _on_input(self, heard: Any, *rest: Any) -> None:
        self._on_block(heard, None, *rest)

    def _on_output(self, *arguments: Any) -> None:
        self._on_block(None, *arguments)

    def _on_block(self, heard: Any, played: Any, frames: int, times: Any, status: Any) -> None:
        if played is not None:
            played.fill(0)
        if self._is_duplex:
            self._round_trips[-1].add(times)
        if self._lead_in_frames > 0 or self._ended.is_set():
            self._lead_in_frames -= frames
            return
        if not self._began.is_set():
            self._begin(times.outputBufferDacTime - times.currentTime if played is not None else 0)
        elif status and self._frame < self._frames + frames:
            self.dropouts += 1
        if self._frame < self._frames:
            try:
                self._handle(self._frame, heard, played)
            except Exception as error:  # PortAudio's thread would only print it.
                self._failure = error
                self._ended.set()
        elif self._frame >= self._frames + self._rate_hz * self._output_delay_s:
            self._ended.set()  # Enough silence has followed to push the last frame out.
        self._frame += frames

    def _begin(self, delay_s: float) -> None:
        if not 0 < delay_s < 1:  # Some host APIs give no times.
            delay_s = self._output_delay_s
        self._first_frame_s = time.perf_counter() + delay_s
        self._output_delay_s = max(self._output_delay_s, delay_s)
        self._began.set()

    def _needs_restart(self) -> bool:
        """Only a duplex stream goes on after a dropout, and on a sound server that can leave it in two ways.

        The server keeps the input that a stall left unread, often with no flag, so all later output is late
        by as much. Or PortAudio takes the dropout for an error, and ends the stream.
        """
        if not self._is_duplex or self._frame >= self._frames:
            return False
        return self._round_trips[-1].slip_s > self._waver_s or not self._stream.active

    def _restart(self) -> None:
        self.dropouts += 1
        try:
            self._stream.abort()
            self._round_trips.append(_RoundTrip())
            self._stream.start()
        except load_sounddevice().PortAudioError as error:
            raise LinkError(
                f"cannot restart the sound card ({error}). Check that it is plugged in"
            ) from error

    def _await(self, event: threading.Event) -> None:
        frame, moved_s = self._frame, time.monotonic()
        while not event.wait(0.1):  # In short waits, which Ctrl-C can interrupt on Windows too.
            if self._needs_restart():
                self._restart()
            if self._frame != frame:
                frame, moved_s = self._frame, time.monotonic()
            elif time.monotonic() > moved_s + STALL_S:
                raise LinkError("the sound card has stalled. Check that it is still plugged in")
