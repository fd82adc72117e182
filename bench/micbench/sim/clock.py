"""The bench's two clocks."""

import threading
import time
from collections.abc import Callable

# A power of two keeps differences of times exact, so a take is the same whenever it starts.
TICK_S = 2.0**-20
CALLBACK_PERIOD_S = 0.02


class VirtualClock:
    """Time that passes only when someone sleeps."""

    def __init__(self) -> None:
        self._now_s = 0.0
        self._callbacks: list[Callable[[], None]] = []
        self._lock = threading.RLock()

    def monotonic(self) -> float:
        return self._now_s

    def sleep(self, seconds: float) -> None:
        with self._lock:
            self._now_s += round(max(seconds, 0) / TICK_S) * TICK_S
            for callback in self._callbacks:
                callback()

    def on_advance(self, callback: Callable[[], None]) -> None:
        self._callbacks.append(callback)

    def close(self) -> None:
        self._callbacks.clear()


class RealClock:
    def __init__(self) -> None:
        self._closed = threading.Event()

    def monotonic(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float) -> None:
        if seconds > 0:  # Even a sleep of nothing gives the core away.
            time.sleep(seconds)

    def on_advance(self, callback: Callable[[], None]) -> None:
        def repeat() -> None:
            while not self._closed.wait(CALLBACK_PERIOD_S):
                callback()

        threading.Thread(target=repeat, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
