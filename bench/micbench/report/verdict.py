"""The sentence that opens a report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from micbench.report.text import one_line, sentence
from micbench.runs.status import Status

MOST_NAMES = 4
UNFINISHED = "The measurement is not finished, so these results are not final."


@dataclass(frozen=True)
class Verdict:
    """The result in one sentence, then whatever went wrong."""

    sentence: str
    problems: tuple[str, ...]

    @property
    def has_failed(self) -> bool:
        return bool(self.problems)

    def terminal(self) -> str:
        return "\n".join(map(one_line, [self.sentence, *self.problems]))


def status_problems(tables: Mapping[str, pd.DataFrame], faults: Mapping[str, str]) -> list[str]:
    """A line for each status other than "ok", with the phones that have it, or else the table."""
    subjects: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for phone, status in faults.items():
        subjects[status][phone] = None
    for name, rows in tables.items():
        for status, failed in rows[rows.status != Status.OK].groupby("status", sort=False, dropna=False):
            counted = f"{len(failed)} of {len(rows)} rows of the table {name}"
            subjects[str(status)] |= dict.fromkeys(map(str, failed.phone) if "phone" in rows else [counted])
    return [
        f"{status[:1].upper()}{status[1:]}: {_listed(list(names))}." for status, names in subjects.items()
    ]


def default_sentence(
    tables: Mapping[str, pd.DataFrame], missing: set[str], without_value: Mapping[str, str], has_failed: bool
) -> str:
    """How many phones have a result, where the tables say.

    Those in `missing` gave no valid recording. Those `without_value` have a reason, such as "not reached".
    """
    by_phone = [rows for rows in tables.values() if "phone" in rows]
    phones = missing.union(*(rows.phone.map(str) for rows in by_phone))
    missing = missing.union(*(rows.phone[rows.status != Status.OK].map(str) for rows in by_phone))
    if missing and by_phone and len(phones) > 1:
        return f"Results are missing for {len(missing)} of {len(phones)} phones."
    if missing:
        return f"Results are missing for {_listed(sorted(missing))}."
    if has_failed:
        return "Not every check passed."
    if without_value:
        reasons = " or ".join(dict.fromkeys(without_value.values()))
        counted = f"{len(phones - without_value.keys())} of {len(phones)} phones"
        return f"There is a value for {counted}. For {_listed(list(without_value))}: {sentence(reasons)}"
    if len(phones) > 1:
        return f"All {len(phones)} phones have a result."
    return f"{next(iter(phones))} has a result." if phones else "Finished, with no problem found."


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMES
    return ", ".join(names[:MOST_NAMES]) + f" and {rest} more" if rest > 1 else ", ".join(names)
