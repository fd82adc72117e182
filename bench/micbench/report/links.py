"""Which takes a table's row came from, judged by the columns that it shares with them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from micbench.runs.records import TakeEntry
from micbench.runs.run import Run


def comparable(value: Any) -> Hashable:
    """Numbers count as equal to four digits, since tables round them. What cannot be compared is None."""
    if isinstance(value, Real):
        return float(f"{value:.4g}") if value == value else None
    return value if isinstance(value, str) and value else None


def row_settings(row: Mapping[Any, Any]) -> dict[str, Hashable]:
    """A row's values, under the names that takes know them by."""
    if isinstance(row.get("carrier_khz"), Real):
        row = {"carrier_hz": row["carrier_khz"] * 1e3, **row}
    settings = {column: comparable(value) for column, value in row.items()}
    if settings.get("take") is not None:
        settings["take"] = row["take"]
    return {column: value for column, value in settings.items() if value is not None}


def is_named(run: Run, name: Any) -> bool:
    """Whether a row's `run` cell means this run: by its folder, its name, its label or a link."""
    path = Path(str(getattr(name, "path", name)))
    return run.folder in (path, path.parent) or str(name) in (run.folder.name, run.header.label or None)


class TakeFinder:
    """One run's takes, by each of their settings."""

    def __init__(self, takes: list[TakeEntry]) -> None:
        self._numbers: defaultdict[str, defaultdict[Hashable, set[int]]] = defaultdict(
            lambda: defaultdict(set)
        )
        self._recorded = {take.number for take in takes if any(clip.file for clip in take.clips.values())}
        for take in takes:
            self._numbers["take"][take.number].add(take.number)
            for column, value in set(_settings(take)):
                self._numbers[column][comparable(value)].add(take.number)

    @property
    def columns(self) -> set[str]:
        return set(self._numbers)

    def find(self, settings: Mapping[str, Hashable]) -> list[int]:
        """The phone and the take must match. Another column narrows the choice only if some take is left."""
        numbers = self._recorded
        for column in sorted(settings.keys() & self._numbers, key=lambda name: name not in ("take", "phone")):
            narrowed = numbers & self._numbers[column].get(settings[column], set())
            if narrowed or column in ("take", "phone"):
                numbers = narrowed
        return sorted(numbers)


def _settings(take: TakeEntry) -> Iterator[tuple[str, Any]]:
    for column, value in {
        "label": take.label,
        **vars(take.placement),
        **take.placement.axes,
        **take.tags,
    }.items():
        if isinstance(value, str | Real):
            yield column, value
    for phone, clip in take.clips.items():
        if clip.file:
            yield "phone", phone
    for step in take.attempts[0].steps if take.attempts else ():
        yield "carrier_hz", step.carrier_hz
        yield "drive_vpp", step.drive_vpp
