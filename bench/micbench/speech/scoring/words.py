"""Compare a transcript with what was said, whatever its case, punctuation, spelling and numerals."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from whisper_normalizer.english import EnglishSpellingNormalizer

from micbench.errors import InputError
from micbench.speech.scoring.readings import readings

_A_HUNDRED = re.compile(r"\ba (?=(hundred|thousand|million|billion)\b)")
_HUNDRED_AND = re.compile(r"\b(hundred|thousand|million|billion) and\b")
_MAX_PARTS = 4  # Of a word that is written apart, such as "to day" or "u s a".


@dataclass(frozen=True)
class WordCounts:
    """The number of `words` that were said, and a transcript's `errors` and `hits` (words that it has right).

    Counts add up, so `sum(counts, WordCounts())` weighs each sentence by its length.
    """

    words: int = 0
    errors: int = 0
    hits: int = 0

    def __add__(self, other: WordCounts) -> WordCounts:
        return WordCounts(self.words + other.words, self.errors + other.errors, self.hits + other.hits)

    @property
    def wer(self) -> float:
        """Substitutions, deletions and insertions per reference word. Insertions can take it past 1."""
        return self.errors / self.words

    @property
    def recovered(self) -> float:
        return self.hits / self.words


def count_words(reference: str, transcript: str) -> WordCounts:
    """How many words of the text `reference` the text `transcript` has right, and how many errors it makes.

    Of the alignments with the fewest errors, the one with the most hits counts.
    """
    said = normalise(reference, like=normalise(transcript))
    heard = np.array(_spaced_like(normalise(transcript, like=said), said), dtype=str)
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


def normalise(text: str, like: Sequence[str] = ()) -> list[str]:
    """Lower-case words in American spelling, without accents or apostrophes, and with numbers spelled out.

    What can be read in several ways is read as in the words `like`, if they hold one of those ways.
    """
    text = re.sub(r"(?<=\d)(?=[¼-¾])", " ", text)
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold()).replace("’", "'")
    other, known, chosen = f" {' '.join(like)} ", set(like), [""]

    def likeness(reading: str) -> tuple[bool, int, float]:
        words = _plain(reading)
        is_there, follows = (f" {' '.join(before + words)} " in other for before in ([], _plain(chosen[-1])))
        return follows, len(words) * is_there, sum(word in known for word in words) / max(len(words), 1)

    for ways in readings(text):
        chosen.append(max(ways, key=likeness) if len(ways) > 1 else ways[0])
    return _plain(" ".join(chosen))


@cache
def _american_spellings() -> dict[str, str]:
    # One entry of the list has a stray HTML tag.
    return {word: american.split("<")[0] for word, american in EnglishSpellingNormalizer().mapping.items()}


def _plain(text: str) -> list[str]:
    text = _HUNDRED_AND.sub(r"\1", _A_HUNDRED.sub("one ", " ".join(re.findall(r"[^\W_]+", text))))
    return [_american_spellings().get(word, word) for word in text.split()]


def _spaced_like(heard: list[str], said: list[str]) -> list[str]:
    """Words joined or parted as the reference has them: "today" and "to day" sound the same."""
    phrases = {
        "".join(phrase): phrase
        for count in range(_MAX_PARTS, 0, -1)
        for phrase in zip(*(said[first:] for first in range(count)), strict=False)
    }
    spaced: list[str] = []
    at, literal = 0, f" {' '.join(said)} "
    while at < len(heard):
        counts = (count for count in range(_MAX_PARTS, 0, -1) if "".join(heard[at : at + count]) in phrases)
        words = heard[at : at + next(counts, 1)]
        spaced += words if f" {' '.join(words)} " in literal else phrases.get("".join(words), words)
        at += len(words)
    return spaced
