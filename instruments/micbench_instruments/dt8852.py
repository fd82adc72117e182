"""The CEM DT-8852 sound level meter, also sold as Trotec SL400 and Voltcraft SL-451."""

import contextlib
import time
from dataclasses import dataclass, replace

from .base import REAL_CLOCK, Clock, Meter, Reading
from .errors import InstrumentError, LinkError, require_range
from .levels import energy_mean_db
from .serial_link import SerialLink

BLOCK_S = 0.05
# The meter's whole state comes round in nine blocks, and fast weighting rises to within 0.1 dB in ten.
SETTLE_BLOCKS = 10
STILL_FALLING_DB = 0.25
MAX_FALL_BLOCKS = 60
MAX_SETTING_BLOCKS = 1200  # A minute: it misses commands, and nobody knows how many.
MAX_READING_S = 3600
SYNC, LEVEL, HOLD = 0xA5, 0x0D, 0xFF
HOLD_RUN_BYTES = 8
STATES = {
    0x1B: ("weighting", "A"),
    0x1C: ("weighting", "C"),
    0x02: ("response", "fast"),
    0x03: ("response", "slow"),
    0x04: ("mode", "MAX"),
    0x05: ("mode", "MIN"),
    0x0E: ("mode", "live"),
    0x07: ("bounds", "over"),
    0x08: ("bounds", "under"),
    0x11: ("bounds", "within"),
    0x30: ("span", "30-80"),
    0x4B: ("span", "50-100"),
    0x4C: ("span", "80-130"),
    0x40: ("span", "30-130"),
}
# What each setting must be, the byte that toggles or cycles it, and the blocks until the change surely shows.
WANTED = {
    "weighting": ("A", b"\x99", 2),
    "span": ("30-130", b"\x88", 2),
    "response": ("fast", b"\x77", SETTLE_BLOCKS),
}


@dataclass(frozen=True)
class Block:
    """A level, with what the meter has said of its state so far."""

    level_db: float = 0.0
    weighting: str = ""
    response: str = ""
    mode: str = ""
    bounds: str = ""
    span: str = ""


class StreamParser:
    """Packets are `A5 token [payload]`. It resynchronises on A5, which no BCD payload holds."""

    def __init__(self) -> None:
        self._packet: list[int] | None = None
        self._block = Block()
        self._has_level = False
        self._hold_bytes = 0

    def feed(self, byte: int) -> Block | None:
        self._hold_bytes = self._hold_bytes + 1 if byte == HOLD else 0
        if self._hold_bytes >= HOLD_RUN_BYTES:
            return Block(mode="HOLD")
        if byte == SYNC:
            self._packet = []
        elif self._packet is not None:
            self._packet.append(byte)
            token, *payload = self._packet
            if token != LEVEL or len(payload) == 2:
                self._packet = None
                return self._take(token, bytes(payload).hex())
        return None

    def _take(self, token: int, digits: str) -> Block | None:
        if token == LEVEL:
            self._has_level = digits.isdigit() and int(digits) <= 1400
            if self._has_level:
                self._block = replace(self._block, level_db=int(digits) / 10)
        elif token in STATES:
            field, value = STATES[token]
            self._block = replace(self._block, **{field: value})  # type: ignore[arg-type]
            if field == "weighting" and self._has_level:  # It follows the level that it belongs to.
                self._has_level = False
                return self._block
        return None


class Dt8852(Meter):
    """Opening it sets A weighting, fast response and the widest range, so that no reading waits for that."""

    def __init__(self, port: str, clock: Clock = REAL_CLOCK, *, timeout_s: float = 2) -> None:
        self.identity = "CEM DT-8852"
        self._port, self._clock, self._timeout_s = port, clock, timeout_s
        with contextlib.closing(self._open()) as link:
            self._settle(link, StreamParser())

    def read(self, seconds: float) -> Reading:
        """Takes half a second longer than `seconds`, while the meter settles."""
        require_range("seconds", seconds, 0, MAX_READING_S)
        # It streams unasked, so a port left open would hold old readings.
        with contextlib.closing(self._open()) as link:
            parser = StreamParser()
            self._settle(link, parser)
            blocks = [self._next_block(link, parser) for _ in range(max(round(seconds / BLOCK_S), 1))]
        if any(block.bounds == "over" for block in blocks):
            raise InstrumentError("the meter is over range. Lower the volume, or move the meter away")
        if any(_wrong_setting(block) for block in blocks):
            raise InstrumentError("the meter's settings changed during a reading. Leave its buttons alone")
        under_range = any(block.bounds == "under" for block in blocks)
        return Reading(energy_mean_db([block.level_db for block in blocks]), "A", under_range)

    def _open(self) -> SerialLink:
        return SerialLink("the meter", self._port, 9600)

    def _settle(self, link: SerialLink, parser: StreamParser) -> None:
        before, block = self._set_up(link, parser)
        # After a loud sound, fast weighting falls by only 35 dB a second.
        for _ in range(MAX_FALL_BLOCKS):
            if before.level_db - block.level_db < STILL_FALLING_DB:
                return
            before, block = block, self._next_block(link, parser)

    def _set_up(self, link: SerialLink, parser: StreamParser) -> tuple[Block, Block]:
        """Returns the last two blocks, once the settings have stayed right for a whole round."""
        block, blocks_to_wait, setting = Block(), SETTLE_BLOCKS, ""
        for _ in range(MAX_SETTING_BLOCKS):
            before, block = block, self._next_block(link, parser)
            if blocks_to_wait := blocks_to_wait - 1:
                continue
            was_wrong, setting = setting, _wrong_setting(block)
            if not (setting or was_wrong):
                return before, block
            blocks_to_wait = SETTLE_BLOCKS
            if setting:
                _, command, blocks_to_wait = WANTED[setting]
                link.write(command)  # It is often missed, and never acknowledged.
        setting = setting or was_wrong
        raise InstrumentError(
            f"the meter ignores commands. Set its {setting} to {WANTED[setting][0]} by hand"
        )

    def _next_block(self, link: SerialLink, parser: StreamParser) -> Block:
        self._clock.sleep(BLOCK_S)
        deadline = time.monotonic() + self._timeout_s
        while (byte := link.read_byte(self._timeout_s)) and time.monotonic() < deadline:
            if block := parser.feed(byte[0]):
                if block.mode not in ("", "live"):
                    raise InstrumentError(
                        f"the meter is on hold. Press its button until {block.mode} goes out"
                    )
                return block
        raise LinkError(f"{link.name} sends no readings. Switch it on, and press SETUP once to start them")


def _wrong_setting(block: Block) -> str:
    return next((name for name, (wanted, *_) in WANTED.items() if getattr(block, name) != wanted), "")
