"""A check's result, and the results of checking a whole bench."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from micbench.errors import HardwareError
from micbench.runs.records import is_simulated

GENERATOR, CARD, METER, RAIL, BROWSER = "generator", "sound card", "meter", "rail", "browser page"


class Verdict(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    NOTE = "note"  # The bench works, but there is something to know or to improve.
    FAILED = "FAILED"  # A limit, or one phone.
    BROKEN = "BROKEN"  # The bench cannot measure.


@dataclass(frozen=True)
class Check:
    """One line of doctor's output. `identity` is the model and serial number of what was checked."""

    part: str
    verdict: Verdict
    detail: str
    phone: str = ""
    identity: str = ""

    @property
    def is_bad(self) -> bool:
        return self.verdict in (Verdict.FAILED, Verdict.BROKEN)

    @property
    def text(self) -> str:
        """All but the verdict."""
        detail = f"{self.detail} ({self.identity})" if self.identity else self.detail
        return f"{self.part:14} {self.phone + ': ' if self.phone else ''}{detail}"


Tell = Callable[[Check], None]


@dataclass
class Results:
    """The checks made so far."""

    checks: list[Check] = field(default_factory=list)

    @property
    def is_simulated(self) -> bool:
        return is_simulated(check.identity for check in self.checks)

    @property
    def faults(self) -> list[Check]:
        return [check for check in self.checks if check.is_bad]

    @property
    def summary(self) -> str:
        count = len(self.faults)
        summary = f"{count} {'check' if count == 1 else 'checks'} failed." if count else "No fault found."
        mark = " This bench is simulated: that says nothing of any hardware." if self.is_simulated else ""
        return summary + mark

    @property
    def exit_status(self) -> int:
        if any(check.verdict == Verdict.BROKEN for check in self.checks):
            return HardwareError.exit_status
        return int(bool(self.faults))
