"""Tables and plots of how many words a noise leaves, and how intelligible."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from micbench.analysis.intervals import MIN_FOR_INTERVAL, bootstrap_interval, interval_columns, ratio_of_sums
from micbench.report.plots import heading
from micbench.report.report import Report
from micbench.runs.status import Status
from micbench.speech.trials.protection_report import plot_bars, speech_label

_DIGITS = {"wer_percent": 0, "recovered_percent": 0, "stoi": 2}
_TITLES = {"wer_percent": "Word error rate", "recovered_percent": "Words recovered", "stoi": "STOI"}


def word_summary(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """For each recogniser and group of sentences: WER, words recovered and mean STOI, with intervals."""
    summaries, keys = [], ["recogniser", *by]
    for key, group in rows.groupby(keys, sort=False, dropna=False):
        valid = group[group.status == Status.OK]
        row = dict(zip(keys, key, strict=True))
        row |= {"status": Status.OK if len(valid) else group.status.iloc[-1], "sentences": len(valid)}
        if "words" in valid and len(heard := valid.dropna(subset="words")):
            row["words"] = int(heard.words.sum())
            row |= _pooled("wer_percent", 100 * heard.errors, heard.words)
            row |= _pooled("recovered_percent", 100 * heard.hits, heard.words)
        if len(valid):
            row |= _pooled("stoi", valid.stoi, pd.Series(1, valid.index))
        summaries.append(row)
    summary = pd.DataFrame(summaries)
    if "words" in summary:
        return summary.astype({"words": "Int64"})
    return summary.drop_duplicates(list(by)).assign(recogniser="")


def _pooled(column: str, amounts: pd.Series, weights: pd.Series) -> dict[str, float]:
    """A ratio of sums over sentences, with its interval."""
    bounds = bootstrap_interval(ratio_of_sums, amounts, weights)
    return {column: amounts.sum() / weights.sum(), **dict(zip(interval_columns(column), bounds, strict=True))}


def in_setting(report: Report, title: str) -> str:
    """A title that says what a reader of the table or plot alone must know."""
    ideal, synthetic = report.run.header.origin == "computed", not report.run.options.corpus
    return title + ", ideal channel" * ideal + ", synthetic speech" * synthetic


def with_intervals(summary: pd.DataFrame, digits: dict[str, int]) -> pd.DataFrame:
    """For people: each interval beside its figure."""

    def cell(value: float, low: float, high: float, places: int) -> str:
        interval = "" if np.isnan(low) else f" [{low:.{places}f}, {high:.{places}f}]"
        return "" if np.isnan(value) else f"{value:.{places}f}{interval}"

    shown = summary.copy()
    for column in digits.keys() & set(summary):
        figures = zip(summary[column], *map(shown.pop, interval_columns(column)), strict=True)
        shown[column] = [cell(value, low, high, digits[column]) for value, low, high in figures]
    return shown.rename(columns=heading)


def report_words(
    report: Report, name: str, rows: pd.DataFrame, by: Sequence[str], title: str, notes: Sequence[str] = ()
) -> pd.DataFrame:
    """Add the table `name`: the words recovered and STOI for each combination of the columns `by`.

    `rows` has a row for each sentence and recogniser, and is kept as trials.csv. It returns the table's rows.
    """
    summary, options = word_summary(rows, by), report.run.options
    method = [
        "Recovered is the share of the spoken words that the recogniser got right. WER (word error rate) "
        "also counts the words it invented. STOI predicts intelligibility for a person, from 0 to 1.",
        "Words are counted over all sentences, and STOI is their mean. In brackets, 95 % intervals from "
        f"resampling the sentences, given {MIN_FOR_INTERVAL} or more.",
        f"Speakers: {rows.speaker.nunique()}, from {speech_label(report.run)}. Each is enrolled on "
        f"{options.enrolment_s:g} s that no tested sentence shares.",
    ]
    if report.run.header.origin == "computed":
        method.append(
            "Speech and noise are added on an ideal channel: no room, loudspeaker or microphone. "
            "In no sentence does the noise's power or its A-weighted level exceed what the SNR allows."
        )
    if "generic" in options.kinds and not options.talkers:
        shared = "" if options.corpus else ", which are also the targets' voices"
        method.append(
            f"Generic babble is made from three synthetic voices{shared}; --talkers gives it others."
        )
    if "words" not in summary:
        method.append(
            "There are no word scores. They need transcripts in the corpus, and a recogniser from the asr "
            'extra: pip install ".[asr]"'
        )
    if invalid := int((rows[rows.recogniser == rows.recogniser.iloc[0]].status != Status.OK).sum()):
        method.append(f"{invalid} recordings could not be scored, and are left out.")
    plain = [
        column
        for column, value in (("recogniser", ""), ("status", Status.OK))
        if (summary[column] == value).all()
    ]
    report.table(
        name,
        summary.assign(speech=speech_label(report.run)),
        title=in_setting(report, title),
        notes=[*notes, *method],
        shown=with_intervals(summary.drop(columns=plain), _DIGITS),
    )
    report.data("trials", rows)
    return summary


def plot_words(
    report: Report,
    summary: pd.DataFrame,
    *,
    x: str,
    by: str,
    prefix: str = "",
    setting: str = "",
    log_x: bool = False,
) -> None:
    """Plot a `summary` from `report_words`: STOI, and each recogniser's words recovered and word error rate.

    Each plot has lines against the column `x`, one for each value of `by`, or bars if `x` holds names.
    `prefix` starts the plots' file names, and `setting` is added to their titles.
    """
    for name, rows, y, title in _figures(summary):
        title = in_setting(report, f"{title}, {setting}" if setting else title)
        if pd.api.types.is_numeric_dtype(summary[x]):
            _plot_lines(report, prefix + name, rows, x=x, y=y, by=by, title=title, log_x=log_x)
        else:
            plot_bars(report, prefix + name, rows, x=x, y=y, by=by, title=title)


def _figures(summary: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, str, str]]:
    """For each plot: its name, its rows, the column and a title."""
    if "stoi" in summary:
        first = summary[summary.recogniser == summary.recogniser.iloc[0]]  # It is the same for each.
        yield "stoi", first, "stoi", _TITLES["stoi"]
    for y in ("recovered_percent", "wer_percent") if "words" in summary else ():
        for recogniser, rows in summary.dropna(subset=y).groupby("recogniser", sort=False):
            yield (
                f"{y.removesuffix('_percent')}-{Path(recogniser).name}",
                rows,
                y,
                f"{_TITLES[y]}, {recogniser}",
            )


def _plot_lines(
    report: Report, name: str, summary: pd.DataFrame, *, x: str, y: str, by: str, title: str, log_x: bool
) -> None:
    low, high = interval_columns(y)
    caption = "Vertical lines are 95 % intervals." + " The dashed line has no noise." * summary[x].hasnans
    with report.axes(name, title, heading(x), heading(y), log_x=log_x, caption=caption) as axes:
        for index, (label, group) in enumerate(summary.dropna(subset=y).groupby(by, sort=False)):
            colour, group = f"C{index}", group.sort_values(x)
            if group[x].isna().all():
                axes.axhline(group[y].iloc[0], color=colour, ls="--", label=label)
            else:
                axes.plot(group[x], group[y], "o-", color=colour, label=label, ms=3)
                axes.vlines(group[x], group[low], group[high], color=colour, lw=0.7)


def report_phones(report: Report, name: str, rows: pd.DataFrame, title: str, notes: Sequence[str]) -> None:
    """Add the table `name` and its plots, with a row for each phone and noise.

    `rows` come from `score_words`, for takes on the bench whose `shadow` tag names the noise.
    """
    rows = rows.sort_values("phone", key=lambda names: names.map(report.sources.place), kind="stable")
    rows = rows.assign(noise=rows.shadow).sort_values("recogniser", kind="stable")
    summary = report_words(report, name, rows, ["phone", "noise"], title, notes)
    plot_words(report, summary, x="phone", by="noise")
