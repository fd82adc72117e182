"""Faults that a test switches on in an emulator."""

import math


class Faults:
    def __init__(self, *known: str) -> None:
        self._remaining: dict[str, float] = dict.fromkeys(known, 0)

    def inject(self, name: str, times: float = math.inf) -> None:
        """Make the fault strike at its next `times` chances. Zero cures it."""
        if name not in self._remaining:
            raise ValueError(f"unknown fault {name!r}; choose from {', '.join(self._remaining)}")
        self._remaining[name] = times

    def strikes(self, name: str) -> bool:
        if self._remaining[name] <= 0:
            return False
        self._remaining[name] -= 1
        return True
