"""The runs that a report's figures come from."""

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from micbench.report.palette import Style, phone_styles
from micbench.runs.records import Entry, Phone, TakeEntry
from micbench.runs.run import Run

_ORIGIN_MARKS = {
    "measured": "measured",
    "simulated": "simulated",
    "imported": "imported recordings",
    "computed": "computed, with no bench",
}


class Sources:
    """One run or several, and what every table and plot must say of them."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = tuple(runs)
        self.origins = list(dict.fromkeys(run.header.origin for run in runs))
        self.is_partial = any(run.is_partial for run in runs)
        self._entries: dict[Run, list[Entry]] = {}

    @cached_property
    def phones(self) -> dict[str, Phone]:
        """By name, in the bench file's order. A phone in several runs is described by the last."""
        return {phone.name: phone for run in self.runs for phone in run.phones}

    @cached_property
    def styles(self) -> dict[str, Style]:
        """Phones of the bench file that sat out count too, so that the others keep their colours."""
        listed = (phone["name"] for run in self.runs for phone in run.header.bench.get("phones", ()))
        return phone_styles([*self.phones, *listed])

    def entries(self, run: Run) -> list[Entry]:
        if run not in self._entries:
            self._entries[run] = run.entries
        return self._entries[run]

    def takes(self, run: Run) -> list[TakeEntry]:
        return [entry for entry in self.entries(run) if isinstance(entry, TakeEntry)]

    def marked(self, title: str) -> str:
        """The title, followed by whatever sets its figures apart from a whole, measured run."""
        marks = [] if self.origins == ["measured"] else [_ORIGIN_MARKS[origin] for origin in self.origins]
        marks = [f"partly {mark}" for mark in marks] if len(marks) > 1 else marks
        marks += ["partial"] * self.is_partial
        return f"{title} ({', '.join(marks)})" if marks else title

    def stamped(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with an `origin` column. Rows from several runs keep the origins that they bring."""
        stamps = {"origin": " and ".join(self.origins)} | (
            {"completeness": "partial"} if self.is_partial else {}
        )
        kept = rows.columns if len(self.runs) > 1 else ()
        return rows.assign(**{column: stamp for column, stamp in stamps.items() if column not in kept})

    def place(self, name: object) -> int:
        """A sort key: a phone's place in the bench file. Anything else comes after the phones."""
        return self._places.get(name, len(self._places))

    def order(self, rows: pd.DataFrame) -> list[int]:
        """The rows' numbers in the phones' order. Each phone's own rows stay in theirs."""
        places = [self.place(phone) for phone in rows.phone]
        return sorted(range(len(rows)), key=places.__getitem__)

    def in_order(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.iloc[self.order(rows)] if "phone" in rows else rows

    @cached_property
    def _places(self) -> dict[object, int]:
        return {name: place for place, name in enumerate(self.phones)}
