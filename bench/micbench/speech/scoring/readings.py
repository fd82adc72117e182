"""The ways to read written English aloud: 1,500 is "fifteen hundred" or "one thousand five hundred".

A recogniser writes one form for all of them, so whichever was said counts as right.
"""

import re
from collections.abc import Iterator
from itertools import product

from num2words import num2words

_MAX_DIGITS = 15
_CURRENCIES = {
    "$": ("dollar", "cent", "cents"),
    "€": ("euro", "cent", "cents"),
    "£": ("pound", "penny", "pence"),
}
_FRACTIONS = {"2": "half", "4": "quarter"}
# The usual reading is first.
_ABBREVIATIONS = {
    "mr": ["mister"], "mrs": ["missus", "misses"], "ms": ["ms", "miss"], "dr": ["doctor", "drive"],
    "st": ["saint", "street"], "mt": ["mount"], "prof": ["professor"], "capt": ["captain"],
    "col": ["colonel"], "gen": ["general"], "lt": ["lieutenant"], "sgt": ["sergeant"],
    "rev": ["rev", "reverend"], "gov": ["governor"], "jr": ["junior"], "sr": ["senior"], "esq": ["esquire"],
    "vs": ["versus"], "etc": ["et cetera"], "ok": ["okay"], "alright": ["all right"],
    "kg": ["kilograms", "kilos"], "km": ["kilometers"], "cm": ["centimeters"],
    "mph": ["miles per hour", "miles an hour"],
    "%": ["percent"], "&": ["and"], "°": ["degrees"], "¢": ["cents"],
    "won't": ["wont", "will not"], "can't": ["cant", "can not"], "let's": ["lets", "let us"],
    "gonna": ["gonna", "going to"], "wanna": ["wanna", "want to"], "gotta": ["gotta", "got to"],
}  # fmt: skip
_CONTRACTIONS = {
    "n't": ["not"], "'re": ["are"], "'s": ["is", "has"], "'d": ["would", "had"], "'ll": ["will"],
    "'ve": ["have"], "'m": ["am"],
}  # fmt: skip
_TOKEN = re.compile(
    r"""(?P<hour>\d{1,2}):(?P<minute>\d\d)(?!\d)
    | (?P<above>\d)[/⁄](?P<below>[1-9])(?!\d)
    | (?P<minus>(?<!\S)[-−])? (?P<currency>[$£€])? (?P<whole>\d{1,3}(?:,\d{3})+(?!\d) | \d+)
      (?: \.(?P<decimals>\d+) | (?P<ending>st|nd|rd|th|'?s)\b )?
      (?: \s(?P<scale>thousand|million|billion|trillion)\b )?
    | (?P<word>[^\W\d_]+ (?:'[^\W\d_]+)* | [%&°¢])""",
    re.VERBOSE,
)


def readings(text: str) -> Iterator[list[str]]:
    """For each word or number of a lower-case text, the ways to say it, with the usual one first."""
    for token in _TOKEN.finditer(text):
        if token["word"]:
            yield _word(token["word"])
        elif token["hour"]:
            yield _time(token["hour"], token["minute"])
        elif token["above"]:
            yield _fraction(token["above"], token["below"])
        else:
            yield [("minus " if token["minus"] else "") + reading for reading in _number(token)]


def _word(word: str) -> list[str]:
    if word in _ABBREVIATIONS:
        return _ABBREVIATIONS[word]
    expanded = [
        f"{word.removesuffix(ending)} {verb}"
        for ending, verbs in _CONTRACTIONS.items()
        if word.endswith(ending)
        for verb in verbs
    ]
    return [reading.replace("'", "") for reading in (word, *expanded)]


def _digits(digits: str) -> list[str]:
    spelled = " ".join(num2words(int(digit)) for digit in digits)
    return [spelled.replace("zero", zero) for zero in ("zero", "oh", "o", "nought")]


def _two_digits(digits: str) -> list[str]:
    """As in a time or a year."""
    return _digits(digits)[1:3] if int(digits) < 10 else [num2words(int(digits))]


def _integer(digits: str) -> list[str]:
    if len(digits) > _MAX_DIGITS or int(digits[0]) == 0:
        return _digits(digits)
    ways = [num2words(int(digits))]
    if len(digits) in (3, 4):
        hundreds, rest = num2words(int(digits[:-2])), int(digits[-2:])
        ways += [f"{hundreds} {last}" for last in _two_digits(digits[-2:])]
        ways.append(f"{hundreds} hundred {num2words(rest) if rest else ''}")
    return ways + _digits(digits)


def _time(hour: str, minute: str) -> list[str]:
    said = num2words(int(hour))
    if int(minute) == 0:
        return [f"{said} oclock", said, f"{said} hundred"]
    return [f"{said} {minutes}" for minutes in _two_digits(minute)]


def _fraction(above: str, below: str) -> list[str]:
    count, part = num2words(int(above)), _FRACTIONS.get(below) or num2words(int(below), to="ordinal")
    ways = [f"one {part}", f"a {part}", part] if int(above) == 1 else [f"{count} {part}s"]
    return [*ways, f"and {ways[1 % len(ways)]}", f"{count} {num2words(int(below))}"]


def _number(token: re.Match[str]) -> list[str]:
    written, decimals, ending, scale = (
        token["whole"],
        token["decimals"],
        token["ending"],
        token["scale"] or "",
    )
    digits = written.replace(",", "")
    ways = wholes = _integer(digits)
    if len(written) == 4 and 1100 <= int(digits) < 2100 and not (token["currency"] or decimals):
        ways = [num2words(int(digits), to="year"), *ways]
    if decimals:
        leads = [*wholes, ""] if digits == "0" else wholes
        ways = [f"{whole} point {rest}" for whole, rest in product(leads, _digits(decimals))]
        ways += _time(digits, decimals) if len(decimals) == 2 and len(digits) <= 2 else []
    elif ending and ending.endswith("s"):
        ways = [re.sub(r"y$", "ie", way) + "s" for way in ways]
    elif ending and len(digits) <= _MAX_DIGITS:
        ways = [num2words(int(digits), to="ordinal")]
    ways = [f"{way} {scale}" for way in ways]
    if not token["currency"]:
        return ways
    unit, *small_units = _CURRENCIES[token["currency"]]
    units = unit if digits == "1" and not scale else f"{unit}s"
    if decimals and len(decimals) == 2 and not scale:
        return _money(wholes if digits.strip("0") else [], units, int(decimals), small_units) + ways
    return (
        [f"{way} {name}" for name in (units, unit) for way in ways] + [f"a {unit}"] * (units == unit) + ways
    )


def _money(wholes: list[str], units: str, hundredths: int, small_units: list[str]) -> list[str]:
    large = [f"{whole} {units}" for whole in wholes] + [f"a {units}"] * (wholes[:1] == ["one"])
    count = num2words(hundredths)
    small = f"{count} {small_units[hundredths != 1]}"
    if not (large and hundredths):
        return large or [small]
    return [f"{first} {second}" for second in (f"and {small}", small, count) for first in large]
