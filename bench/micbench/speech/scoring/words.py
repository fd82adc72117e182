"""Compare a transcript with what was said, whatever its case, punctuation and way of writing numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from num2words import num2words

from micbench.errors import InputError

_SPOKEN = {"mr": "mister", "mrs": "missus", "dr": "doctor", "ok": "okay"}
_NUMBER = re.compile(r"([$£])?(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(\d+)|(st|nd|rd|th)\b)?")
_NUMBER_AND = re.compile(r"\b(hundred|thousand|million) and\b")


@dataclass(frozen=True)
class WordCounts:
    """Counts add up, so `sum(counts, WordCounts())` weighs each sentence by its length."""

    words: int = 0
    errors: int = 0
    hits: int = 0

    def __add__(self, other: "WordCounts") -> "WordCounts":
        return WordCounts(self.words + other.words, self.errors + other.errors, self.hits + other.hits)

    @property
    def wer(self) -> float:
        """Substitutions, deletions and insertions per reference word. Insertions can take it past 1."""
        return self.errors / self.words

    @property
    def recovered(self) -> float:
        return self.hits / self.words


def count_words(reference: str, transcript: str) -> WordCounts:
    """Of the alignments with the fewest errors, the one with the most hits."""
    said, heard = normalise(reference), np.array(normalise(transcript), dtype=str)
    if not said:
        raise InputError("The reference text holds no words")
    # A hit costs -1 and an error more than all hits together, so one number ranks both.
    error = len(said) + 1
    costs = insertions = error * np.arange(len(heard) + 1)
    for word in said:
        row = costs + error
        row[1:] = np.minimum(row[1:], costs[:-1] + np.where(heard == word, -1, error))
        costs = np.minimum.accumulate(row - insertions) + insertions
    errors = -(-int(costs[-1]) // error)
    return WordCounts(len(said), errors, errors * error - int(costs[-1]))


def recovered_interval(sentences: Sequence[WordCounts]) -> tuple[float, float]:
    """A 95 % bootstrap interval. It resamples sentences, since the words of one are lost together."""
    counts = np.array([(sentence.hits, sentence.words) for sentence in sentences])
    rng = np.random.default_rng(0)
    hits, words = np.array([rng.choice(counts, len(counts)).sum(axis=0) for _ in range(2000)]).T
    low, high = np.quantile(hits / words, [0.025, 0.975])
    return float(low), float(high)


def normalise(text: str) -> list[str]:
    """Lower-case English words without accents or apostrophes, with numbers spelled out."""
    text = unicodedata.normalize("NFKD", text).casefold().replace("%", " percent ").replace("&", " and ")
    text = re.sub(r"['’\u0300-\u036f]", "", text)
    text = " ".join(re.findall(r"[^\W_]+", _NUMBER.sub(_spell, text)))
    return [_SPOKEN.get(word, word) for word in _NUMBER_AND.sub(r"\1", text).split()]


def _spell(match: re.Match[str]) -> str:
    currency, written, decimals, ordinal = match.groups()
    digits = written.replace(",", "")
    if len(digits) > 15 or digits.startswith("0"):
        words = [num2words(int(digit)) for digit in digits]
    else:
        year = len(written) == 4 and 1100 <= int(digits) < 2100 and not (currency or decimals)
        words = [num2words(int(digits), to="ordinal" if ordinal else "year" if year else "cardinal")]
    if decimals:
        words += ["point", *(num2words(int(digit)) for digit in decimals)]
    if currency:
        words.append({"$": "dollar", "£": "pound"}[currency] + ("" if words == ["one"] else "s"))
    return f" {' '.join(words)} "
