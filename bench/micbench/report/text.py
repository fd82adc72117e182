"""Users' text stays text, whatever it is written into."""

import re

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"},
    **{"±": r"$\pm$", "≥": r"$\geq$", "≤": r"$\leq$", "–": "--", "°": r"\textdegree{}"},
}


def one_line(text: str) -> str:
    """Without the control characters that would end a row or steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def without_extra_stop(text: str) -> str:
    """A note made by adding a full stop to another's words may end in "?." or ".."."""
    return re.sub(r"(?<=[?!])\.$|(?<=[^.]\.)\.$", "", text)


def sentence(text: str) -> str:
    """The text with exactly one closing mark."""
    text = without_extra_stop(text.strip())
    return text if not text or text.endswith((".", "?", "!")) else f"{text}."


def spreadsheet_safe(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def latex_safe(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in one_line(text))


def markdown_safe(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", one_line(text))
