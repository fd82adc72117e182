"""A CEM DT-8852 sound level meter's serial stream, on a socket.

It has no thread: it accepts, reads and sends as the clock advances, so virtual time decides everything.
"""

import contextlib
import math
import random
import socket
import threading
from collections.abc import Callable

from micbench.sim.emulators.faults import Faults
from micbench.sim.emulators.server import HOST
from micbench.sim.ports import Clock

BLOCK_S = 0.05
TIME_CONSTANT_S = {"fast": 0.125, "slow": 1.0}
SPANS_DB = {0x40: (30, 130), 0x30: (30, 80), 0x4B: (50, 100), 0x4C: (80, 130)}
TOKENS = {"A": 0x1B, "C": 0x1C, "fast": 0x02, "slow": 0x03, "live": 0x0E, "max": 0x04, "min": 0x05}
# Each command byte steps one setting through its values.
COMMANDS: dict[int, tuple[str, tuple]] = {
    0x99: ("weighting", ("A", "C")),
    0x77: ("response", ("fast", "slow")),
    0x88: ("span", tuple(SPANS_DB)),
    0x11: ("mode", ("live", "max", "min")),
}


class MeterEmulator:
    """A fault's chance is a connection: the driver's opening, or one reading.

    A real one misses commands. `heard_share` is a guess at how many it hears.
    """

    def __init__(
        self,
        clock: Clock,
        level_db: Callable[[float, float, str], float],
        heard_share: float = 2 / 3,
        seed: int = 0,
    ) -> None:
        self._heard_share, self._seed = heard_share, seed
        self.faults = Faults("over_range", "hold", "wrong_weighting")
        self.settings = {name: values[0] for name, values in COMMANDS.values()}
        self._clock, self._level_db = clock, level_db
        self._listener = socket.create_server((HOST, 0))
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        self._client: socket.socket | None = None
        self._seen_s = clock.monotonic()
        self._lock = threading.Lock()
        clock.on_advance(self._advance)

    def close(self) -> None:
        with self._lock:
            self._listener.close()
            self._hang_up()

    def _advance(self) -> None:
        with self._lock:
            now_s = self._clock.monotonic()
            if self._client and not self._is_open(self._client):
                self._hang_up()
            if not self._client:
                self._accept()
            try:
                while self._client and self._started_s + (self._blocks + 1) * BLOCK_S <= now_s + 1e-9:
                    self._obey(self._client)
                    self._client.sendall(self._next_block())
            except OSError:
                self._hang_up()
            self._seen_s = now_s

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while not self._client:
                connection, _ = self._listener.accept()
                connection.setblocking(False)
                if self._is_open(connection):
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._client = connection
                    self._begin()
                else:
                    connection.close()

    def _begin(self) -> None:
        self._started_s, self._blocks = self._seen_s, 0
        self._random = random.Random(self._seed)
        self._over_range, self._on_hold = self.faults.strikes("over_range"), self.faults.strikes("hold")
        if self.faults.strikes("wrong_weighting"):
            self.settings["weighting"] = "C"
        # The meter was listening before anyone connected.
        past_s = min(TIME_CONSTANT_S[self.settings["response"]], self._started_s)
        self._power = (
            self._mean_power(self._started_s - past_s, self._started_s) if past_s >= BLOCK_S else 0.0
        )
        self._shown_db = math.nan

    def _obey(self, client: socket.socket) -> None:
        with contextlib.suppress(BlockingIOError):
            sent = client.recv(256)
            if sent and sent[0] in COMMANDS and self._random.random() < self._heard_share:  # One a block.
                name, values = COMMANDS[sent[0]]
                self.settings[name] = values[(values.index(self.settings[name]) + 1) % len(values)]

    def _next_block(self) -> bytes:
        settings, start_s = self.settings, self._started_s + self._blocks * BLOCK_S
        self._blocks += 1
        if self._on_hold:
            return b"\xff" * 24
        kept = math.exp(-BLOCK_S / TIME_CONSTANT_S[settings["response"]])
        self._power = kept * self._power + (1 - kept) * self._mean_power(start_s, start_s + BLOCK_S)
        level_db = math.inf if self._over_range else 10 * math.log10(max(self._power, 1))
        low_db, high_db = SPANS_DB[settings["span"]]
        bounds = 0x07 if level_db > high_db else 0x08 if level_db < low_db else 0x11
        level_db = min(max(level_db, low_db), high_db)
        hold = {"max": max, "min": min}.get(settings["mode"])
        self._shown_db = hold(level_db, self._shown_db) if hold else level_db
        state = [settings["span"], TOKENS[settings["mode"]], bounds]
        if self._blocks % 9 == 0:
            state = [0x19, TOKENS[settings["response"]], 0x1F, 0x1A]
        packets = [f"{token:02x}" for token in state]
        packets += [f"0d{round(10 * self._shown_db):04d}", "0b00" if self._blocks % 10 == 0 else "0c"]
        packets += [f"{TOKENS[settings['weighting']]:02x}00", "06120000"]
        return bytes.fromhex("".join(f"a5{packet}" for packet in packets))

    def _mean_power(self, start_s: float, stop_s: float) -> float:
        return 10 ** (self._level_db(start_s, stop_s, self.settings["weighting"]) / 10)

    @staticmethod
    def _is_open(connection: socket.socket) -> bool:
        try:
            return bool(connection.recv(1, socket.MSG_PEEK))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def _hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client = None
