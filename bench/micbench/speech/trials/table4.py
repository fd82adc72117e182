"""Table IV's counts: in how many mixtures a shadow protects against one phone, two phones, and so on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from micbench.analysis.intervals import bootstrap_interval
from micbench.runs.status import Status
from micbench.speech.nec.shadow_level import PROTECTING_FALL_DB

MAX_HARM_DB = 1
MAX_RECOVERED_SHARE = 0.25


def _hidden_and_kept(rows: pd.DataFrame) -> pd.Series:
    is_lower = rows.target_change_db <= -PROTECTING_FALL_DB
    # A lone talker starts far above everything else, so a fall of 3 dB would hide nothing.
    is_alone_and_buried = rows.other_sdr_db.isna() & (rows.target_sdr_db <= -PROTECTING_FALL_DB)
    return is_lower & ((rows.other_change_db >= -MAX_HARM_DB) | is_alone_and_buried)


def _lower_at_all(rows: pd.DataFrame) -> pd.Series:
    return rows.target_change_db < 0


def _few_words(rows: pd.DataFrame) -> pd.Series:
    return rows.target_hits <= MAX_RECOVERED_SHARE * rows.target_words


@dataclass(frozen=True)
class Criterion:
    """When a phone counts. An invalid row has no figures, so it never does."""

    label: str
    meaning: str
    holds: Callable[[pd.DataFrame], pd.Series]
    needs_words: bool = False
    is_control: bool = False  # Judged on the takes with no shadow.


CRITERIA = {
    "strict": Criterion(
        "Target hidden, other kept",
        f"the target's SDR falls by {PROTECTING_FALL_DB} dB or more, and the other talker's by at most "
        f"{MAX_HARM_DB} dB",
        _hidden_and_kept,
    ),
    "words": Criterion(
        "Words lost",
        f"the recogniser recovers at most {MAX_RECOVERED_SHARE:.0%} of the target's words",
        _few_words,
        needs_words=True,
    ),
    "words_without_shadow": Criterion(
        "Words lost, no shadow",
        "the same with no shadow, since a second talker already costs words",
        _few_words,
        needs_words=True,
        is_control=True,
    ),
    "paper": Criterion(
        "Target any lower",
        "the target's SDR falls by any amount. This is the paper's test, and plain noise passes it too",
        _lower_at_all,
    ),
    "chance": Criterion(
        "Target any lower, no shadow",
        "the same test between two takes with no shadow, which shows how often it passes by chance",
        _lower_at_all,
        is_control=True,
    ),
}


def criteria_for(rows: pd.DataFrame) -> dict[str, Criterion]:
    has_words = "target_words" in rows and rows.target_words.notna().any()
    return {name: criterion for name, criterion in CRITERIA.items() if has_words or not criterion.needs_words}


def share_interval(count: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's 95 % interval."""
    low = betaincinv(count, trials - count + 1, 0.025) if count else 0.0
    high = betaincinv(count + 1, trials - count, 0.975) if count < trials else 1.0
    return float(low), float(high)


def judged(rows: pd.DataFrame, criterion: Criterion) -> pd.DataFrame:
    """The rows that the criterion can judge."""
    valid = rows[rows.status == Status.OK]
    return valid.dropna(subset="target_words") if criterion.needs_words else valid


def phones_at_once(rows: pd.DataFrame, criterion: Criterion) -> pd.Series:
    """For each mixture, how many phones count, in all batches. One with no valid phone is left out."""
    valid = judged(rows, criterion)
    return criterion.holds(valid).groupby(valid.get("trial", valid.control)).sum()  # 0.1.0 named no trials.


def count_phones(rows: pd.DataFrame, criterion: Criterion, phones: int) -> dict[str, float]:
    """In how many mixtures at least 1, 2, ... phones count."""
    at_once = phones_at_once(rows, criterion)
    counts = {count: int((at_once >= count).sum()) for count in range(1, phones + 1)}
    row: dict[str, float] = {"trials": len(at_once)}
    row |= {f"at_least_{count}": trials for count, trials in counts.items()}
    for count, trials in counts.items():
        row[f"share_low_{count}"], row[f"share_high_{count}"] = share_interval(trials, len(at_once))
    return row | {"invalid_clips": int((rows.status != Status.OK).sum())}


def rank_carriers(shadowed: pd.DataFrame) -> tuple[pd.DataFrame, list[float]]:
    """The phones protected in each mixture, with a column for each carrier and the best first.

    Also the other carriers that these mixtures cannot tell from the best.
    """
    by_carrier = shadowed.groupby("carrier_khz", sort=False)
    at_once = pd.DataFrame({khz: phones_at_once(rows, CRITERIA["strict"]) for khz, rows in by_carrier})
    at_once = at_once[at_once.mean().sort_values(ascending=False, kind="stable").index]
    best, *others = at_once.columns
    return at_once, [
        khz for khz in others if not bootstrap_interval(np.mean, at_once[best] - at_once[khz])[0] > 0
    ]
