"""A take's audio while it is still arriving."""

import numpy as np

from micbench_devices.recorder import Recording


class Frames:
    """A buffer that grows a block at a time, and can be looked at without being copied."""

    def __init__(self, channels: int, rate_hz: int, settings: dict[str, str]) -> None:
        self._buffer = np.zeros((channels, 0), np.float32)
        self._settings = settings
        self.rate_hz = rate_hz
        self.count = 0

    def append(self, block: np.ndarray) -> None:
        """Add a block that has a row for each frame and a column for each channel."""
        end = self.count + len(block)
        if end > self._buffer.shape[1]:
            filled, self._buffer = self._buffer, np.empty((len(self._buffer), 2 * end), np.float32)
            self._buffer[:, : self.count] = filled[:, : self.count]
        self._buffer[:, self.count : end] = block.T
        self.count = end

    def recording(self) -> Recording:
        """The audio so far. A phone fills the channels that it has no microphone for with zeros or copies."""
        channels = self._buffer[:, : self.count]
        microphones: list[np.ndarray] = []
        for channel in channels:
            if channel.any() and not any(np.array_equal(channel, kept) for kept in microphones):
                microphones.append(channel)
        first, *others = microphones or channels[:1]
        return Recording(first, self.rate_hz, self._settings, tuple(others))
