"""The parts of a bench that drivers share, each opened when it is first needed."""

import contextlib
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from micbench_instruments import Clock, Operator, Player, RemoteOperator, TerminalOperator, open_player
from micbench_instruments.base import REAL_CLOCK

if TYPE_CHECKING:
    from micbench.rig.config.bench_file import Bench


class OpenParts(contextlib.ExitStack):
    """What a driver's `open` and `check` are given. Leaving its `with` block closes what it opened.

    `bench` holds the whole bench file, such as `bench.amplifier.input_ohm`. `clock` has `monotonic()` and
    `sleep(seconds)`: use it for waits, so that they also work in the simulator's time.
    """

    def __init__(self, bench: Bench, clock: Clock = REAL_CLOCK, operator: Operator | None = None) -> None:
        super().__init__()
        self.bench, self.clock = bench, clock
        self._shared: dict[str, Any] = {}
        if operator:
            self.operator = operator

    @cached_property
    def operator(self) -> Operator:
        """Whoever answers prompts."""
        from micbench.rig.events import announced  # Slow to import, and the watchdog loads this module.

        address = self.bench.operator.address
        return self.enter_context(announced(RemoteOperator(address) if address else TerminalOperator()))

    @cached_property
    def player(self) -> Player:
        """The sound card."""
        card = self.bench.sound_card
        return self.enter_context(
            open_player(card.device, round(card.rate_hz), self.clock, card.input_device)
        )

    def shared[Part](
        self, name: str, open_part: Callable[[], contextlib.AbstractContextManager[Part]]
    ) -> Part:
        """One part for all who ask by that name, such as the web server of all browser phones."""
        if name not in self._shared:
            self._shared[name] = self.enter_context(open_part())
        return self._shared[name]
