"""Guessing what a mistyped word was meant to be."""

import difflib
from collections.abc import Iterable


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    spellings = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).lower(), spellings, n=1, cutoff=0.5)
    return f"; did you mean {spellings[close[0]]}?" if close else ""
