"""The manual's pages, as a Markdown parser reads them."""

import functools
import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


@functools.cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def code_blocks(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def shell_lines(page):
    """The words of each line in the page's shell blocks."""
    lines = "".join(code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def links(page):
    """The target of every link and picture."""
    inline = [child for token in tokens(page) for child in token.children or ()]
    return [target for token in inline if (target := token.attrGet("href") or token.attrGet("src"))]


def anchors(page):
    """Those that GitHub gives the page's headings."""
    titles = [
        text.content
        for opening, text in zip(tokens(page), tokens(page)[1:], strict=False)
        if opening.type == "heading_open"
    ]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
