"""The generated pages, and the help and docstrings that they are made from."""

import importlib
import re

import pytest

from docs import make_reference
from tests.docs.pages import DOCS


@pytest.mark.parametrize("name", make_reference.PAGES)
def test_the_page_is_up_to_date(name):
    is_current = (DOCS / name).read_text("utf-8") == make_reference.PAGES[name]()
    assert is_current, f"docs/{name} is out of date. Run: make reference"


def test_every_command_and_its_options_have_help():
    """tests/runner/test_options.py holds the same for the experiments' own options."""
    for context in (*make_reference.commands(), *make_reference.experiments()):
        assert context.command.help, context.command_path
        for option in make_reference.options(context):
            assert re.match(r"[^\s\[]", option.help or ""), (context.command_path, option.name)


@pytest.mark.parametrize("module", make_reference.API_MODULES)
def test_every_exported_name_is_in_the_reference_and_says_what_it_is(module):
    section = (DOCS / "api.md").read_text("utf-8").split(f"\n## {module}\n")[1].split("\n## ")[0]

    assert set(re.findall(r"^### (\w+)", section, re.M)) == set(importlib.import_module(module).__all__)
    assert [name for name, it in make_reference.exported()[module].items() if not it.docstring] == []
