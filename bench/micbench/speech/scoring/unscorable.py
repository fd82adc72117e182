"""A broken recording would score like a perfectly jammed one, so it gets a status instead."""

from micbench.errors import MicbenchError


class Unscorable(MicbenchError):
    def __init__(self, status: str, reason: str) -> None:
        super().__init__(status, reason)
        self.status = status
        self.reason = reason

    def __str__(self) -> str:
        return self.reason
