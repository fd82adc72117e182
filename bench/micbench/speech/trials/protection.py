"""What a shadow changed: each take against its control, the medians, and how far the shadow protects."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from micbench.analysis.intervals import bootstrap_interval, interval_columns
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.speech.nec.shadow_level import PROTECTING_FALL_DB
from micbench.speech.scoring.run_scores import score_takes
from micbench.speech.scoring.take_scores import Treatment

TALKERS = ("target", "other")
CHANGES = ("target_change_db", "other_change_db")
_PER_TALKER = ("sdr_db", "sonr_db", "stoi", "cosine_distance", "words", "errors", "hits")
_CLIP = ["take", "phone"]


def compare_takes(
    takes: Iterable[Take], *, recogniser: str | None = None, treat: Treatment | None = None
) -> pd.DataFrame:
    """A Scene's takes, scored and set against their controls: a row for each take and phone.

    `target_change_db` and `other_change_db` are the changes in each talker's SDR. `recogniser` and `treat`
    are as for `score_takes`.
    """
    return against_controls(score_takes(takes, recogniser=recogniser, treat=treat))


def against_controls(scores: pd.DataFrame) -> pd.DataFrame:
    """From `score_takes`: a row for each take and phone, with columns such as `target_sdr_db`.

    `target_change_db`, `other_change_db` and `level_change_db` compare it with the take that its `control`
    tag names. If either is invalid, the row has that status and no figures.
    """
    own = [name for name in _PER_TALKER if name in scores]
    rows = scores.drop_duplicates(_CLIP).drop(columns=[*own, "reference", "status"]).set_index(_CLIP)
    rows["status"] = (
        scores[scores.status != Status.OK].groupby(_CLIP).status.first().reindex(rows.index).fillna(Status.OK)
    )
    for talker in TALKERS:
        rows = rows.join(scores[scores.reference == talker].set_index(_CLIP)[own].add_prefix(f"{talker}_"))
    rows = rows.reset_index()
    control = rows["control"].fillna(rows["take"]).astype(int)
    before = rows.set_index(_CLIP).reindex(pd.MultiIndex.from_arrays([control, rows.phone]))
    before = before.reset_index(drop=True)
    rows["status"] = rows.status.where(rows.status != Status.OK, before.status.fillna("no control"))
    for talker in TALKERS:
        rows[f"{talker}_change_db"] = rows[f"{talker}_sdr_db"] - before[f"{talker}_sdr_db"]
    rows["level_change_db"] = rows.level_dbfs - before.level_dbfs
    rows.loc[rows.control.isna(), [*CHANGES, "level_change_db"]] = np.nan
    figures = [f"{talker}_{name}" for talker in TALKERS for name in (*own, "change_db")]
    rows.loc[rows.status != Status.OK, [*figures, "level_dbfs", "level_change_db"]] = np.nan
    return rows


def medians(rows: pd.DataFrame, by: Sequence[str], columns: Sequence[str] = ()) -> pd.DataFrame:
    """Summarise the rows of `compare_takes`, with a row for each combination of the columns `by`.

    It has the medians of the other `columns` named, and of both talkers' changes with their 95 % intervals.
    Invalid rows are left out. Where a recogniser ran, the words are counted over the whole group.
    """
    summaries = []
    for key, group in rows.groupby(list(by), sort=False):
        valid = group[group.status == Status.OK]
        row = dict(zip(by, key, strict=True)) | {"status": Status.OK if len(valid) else group.status.iloc[-1]}
        row["trials"] = len(valid)
        for name in CHANGES:
            row[name] = valid[name].dropna().median()
            row |= zip(interval_columns(name), bootstrap_interval(np.median, valid[name]), strict=True)
        row |= {name: valid[name].dropna().median() for name in columns}
        for talker in TALKERS:
            if f"{talker}_words" in valid and (words := valid[f"{talker}_words"].sum()):
                row[f"{talker}_words"] = int(words)
                row[f"{talker}_wer_percent"] = 100 * valid[f"{talker}_errors"].sum() / words
                row[f"{talker}_recovered_percent"] = 100 * valid[f"{talker}_hits"].sum() / words
        summaries.append(row)
    summary = pd.DataFrame(summaries)
    return summary.astype({name: "Int64" for name in summary if name.endswith("_words")})


def speech_distances(summary: pd.DataFrame) -> pd.DataFrame:
    """From `medians` by phone, shadow and distance: out to where each shadow lowers the target by 3 dB.

    Where the distances tested do not enclose it, `bound` is "at least" or "less than".
    """
    rows = []
    for (phone, shadow), group in summary.groupby(["phone", "shadow"], sort=False):
        valid = group.dropna(subset="target_change_db").sort_values("distance_m")
        row = {"phone": phone, "shadow": shadow, "status": Status.OK if len(valid) else group.status.iloc[-1]}
        row["speech_distance_m"], row["bound"] = _crossing(valid.distance_m, -valid.target_change_db)
        for end, change_db in (("low", valid.target_change_high_db), ("high", valid.target_change_low_db)):
            distance_m, bound = _crossing(valid.distance_m, -change_db)
            row[f"speech_{end}_m"] = np.nan if bound else distance_m
        rows.append(row)
    return pd.DataFrame(rows)


def _crossing(distances_m: pd.Series, falls_db: pd.Series) -> tuple[float, str]:
    """Between the furthest distance that protects and the next, along a straight line in log distance."""
    known = falls_db.notna()
    at_m, fall_db = distances_m[known].to_numpy(float), falls_db[known].to_numpy(float)
    if not len(at_m):
        return np.nan, ""
    protected = np.flatnonzero(fall_db >= PROTECTING_FALL_DB)
    if not len(protected):
        return at_m[0], "less than"
    if (last := protected[-1]) == len(at_m) - 1:
        return at_m[-1], "at least"
    pair = [last + 1, last]
    return float(np.exp(np.interp(PROTECTING_FALL_DB, fall_db[pair], np.log(at_m[pair])))), ""
