"""What a shadow changed: each take against its shadow-off control, Table IV's counts, and medians."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from micbench.runs.records import OK

TALKERS = ("target", "other")
STRICT_FALL_DB = 3
STRICT_HARM_DB = 1
CRITERIA = {
    "paper": "the target's SDR falls at all, which plain noise also achieves",
    "chance": "the same test between two shadow-off takes, which serve for every carrier",
    "strict": f"it falls by {STRICT_FALL_DB} dB or more, and the other's by at most {STRICT_HARM_DB} dB",
}
_PER_TALKER = ("sdr_db", "sonr_db", "stoi", "cosine_distance", "words", "errors", "hits")
_CLIP = ["take", "phone"]


def against_controls(scores: pd.DataFrame) -> pd.DataFrame:
    """From `score_takes`: a row for each take and phone, with columns such as `target_sdr_db`.

    `target_change_db`, `other_change_db` and `level_change_db` compare it with the take that its `control`
    tag names. If either is invalid, the row has that status and no figures.
    """
    own = [name for name in _PER_TALKER if name in scores]
    rows = scores.drop_duplicates(_CLIP).drop(columns=[*own, "reference", "status"]).set_index(_CLIP)
    rows["status"] = scores[scores.status != OK].groupby(_CLIP).status.first().reindex(rows.index).fillna(OK)
    for talker in TALKERS:
        rows = rows.join(scores[scores.reference == talker].set_index(_CLIP)[own].add_prefix(f"{talker}_"))
    rows = rows.reset_index()
    control = rows["control"].fillna(rows["take"]).astype(int)
    before = rows.set_index(_CLIP).reindex(pd.MultiIndex.from_arrays([control, rows.phone]))
    before = before.reset_index(drop=True)
    rows["status"] = rows.status.where(rows.status != OK, before.status.fillna("no control"))
    for talker in TALKERS:
        rows[f"{talker}_change_db"] = rows[f"{talker}_sdr_db"] - before[f"{talker}_sdr_db"]
    rows["level_change_db"] = rows.level_dbfs - before.level_dbfs
    rows.loc[rows.control.isna(), ["target_change_db", "other_change_db", "level_change_db"]] = np.nan
    figures = [f"{talker}_{name}" for talker in TALKERS for name in (*own, "change_db")]
    rows.loc[rows.status != OK, [*figures, "level_dbfs", "level_change_db"]] = np.nan
    return rows


def successes(rows: pd.DataFrame, criterion: str) -> pd.Series:
    """An invalid row has no changes, so it is never a success."""
    if criterion == "strict":
        return (rows.target_change_db <= -STRICT_FALL_DB) & (rows.other_change_db >= -STRICT_HARM_DB)
    return rows.target_change_db < 0


def share_interval(count: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's 95 % interval."""
    low = betaincinv(count, trials - count + 1, 0.025) if count else 0.0
    high = betaincinv(count + 1, trials - count, 0.975) if count < trials else 1.0
    return float(low), float(high)


def count_phones(rows: pd.DataFrame, criterion: str, phones: int) -> dict[str, float]:
    """In how many mixtures at least 1, 2, ... phones succeed. One with no valid phone is no trial."""
    valid = rows[rows.status == OK]
    at_once = successes(valid, criterion).groupby(valid["take"]).sum()
    counts = {count: int((at_once >= count).sum()) for count in range(1, phones + 1)}
    row: dict[str, float] = {"trials": len(at_once)}
    row |= {f"at_least_{count}": trials for count, trials in counts.items()}
    for count, trials in counts.items():
        row[f"share_low_{count}"], row[f"share_high_{count}"] = share_interval(trials, len(at_once))
    return row | {"invalid_clips": len(rows) - len(valid)}


def median_interval(values: pd.Series) -> tuple[float, float]:
    """A 95 % bootstrap interval, or none for fewer than five values."""
    known = values.dropna().to_numpy(float)
    if len(known) < 5:
        return np.nan, np.nan
    medians = np.median(np.random.default_rng(0).choice(known, (2000, len(known))), axis=1)
    low, high = np.quantile(medians, [0.025, 0.975])
    return float(low), float(high)


def medians(rows: pd.DataFrame, by: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """For each group, the median over its valid rows, and the interval of each talker's change.

    Where a recogniser ran, the words are counted over the whole group.
    """
    found = []
    for key, group in rows.groupby(list(by), sort=False):
        valid = group[group.status == OK]
        row = dict(zip(by, key, strict=True)) | {"status": OK if len(valid) else group.status.iloc[-1]}
        row["trials"] = len(valid)
        for name in columns:
            row[name] = valid[name].dropna().median()
            if name.removesuffix("_change_db") in TALKERS:
                stem = name.removesuffix("_db")
                row[f"{stem}_low_db"], row[f"{stem}_high_db"] = median_interval(valid[name])
        for talker in TALKERS:
            if f"{talker}_words" in valid and (words := valid[f"{talker}_words"].sum()):
                row[f"{talker}_words"] = int(words)
                row[f"{talker}_wer_percent"] = 100 * valid[f"{talker}_errors"].sum() / words
                row[f"{talker}_recovered_percent"] = 100 * valid[f"{talker}_hits"].sum() / words
        found.append(row)
    summary = pd.DataFrame(found)
    return summary.astype({name: "Int64" for name in summary if name.endswith("_words")})
