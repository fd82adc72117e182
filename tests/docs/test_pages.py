"""Whatever a page links to, types or imports is there."""

import ast
import re
from urllib.parse import unquote, urlsplit

import click
import pytest

from micbench.carriers import power, table3
from micbench.cli import micbench
from micbench.cli.running import analysis_command
from micbench.runner.experiments import find_experiment
from tests.docs.pages import DOCS, PAGES, anchors, code_blocks, links, shell_lines

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def target_of(page, link):
    return (page.parent / unquote(link.path)).resolve() if link.path else page


def parse(words):
    """Raise UsageError unless micbench has the command and its options. Nothing is run."""
    command = micbench
    while isinstance(command, click.Group) and words[0] != "--help":
        name, *words = words
        command = command.resolve_command(click.Context(command), [name])[1]
    if command.name == "analyze":  # Its other options are those of the run's experiment.
        command = analysis_command()
        command.add_options([it for it in find_experiment("table3").options.values() if it.is_analysis_only])
    command.make_parser(click.Context(command)).parse_args(words)


@every_page
def test_links_and_anchors_resolve(page):
    own = [link for link in map(urlsplit, links(page)) if not link.scheme]

    assert [link.path for link in own if not target_of(page, link).exists()] == []
    assert [
        link.geturl() for link in own if link.fragment and link.fragment not in anchors(target_of(page, link))
    ] == []


def test_every_page_and_picture_is_linked_from_another_page():
    linked = {
        target
        for page in PAGES
        for link in map(urlsplit, links(page))
        if (target := target_of(page, link)) != page
    }
    assert {*DOCS.glob("*.md"), *DOCS.glob("pictures/*")} - linked == set()


@every_page
def test_commands_and_their_options_exist(page):
    for words in shell_lines(page):
        is_own_script = any(word.endswith(".py") for word in words)
        if words[0] == "micbench" and not is_own_script:
            parse(words[1:])


@pytest.mark.parametrize("line", ["measure", "demo --rooms lab", "run table3 --shadow white", "sim serve -x"])
def test_a_wrong_command_would_be_noticed(line):
    with pytest.raises(click.UsageError):
        parse(line.split())


@every_page
def test_programs_import_names_that_exist(page):
    for program in code_blocks(page, "python"):
        for statement in ast.parse(program).body:
            if isinstance(statement, ast.ImportFrom):
                exec(ast.unparse(statement), {})


@pytest.mark.parametrize(("name", "columns"), [("table3.csv", table3.COLUMNS), ("power.csv", power.COLUMNS)])
def test_the_page_on_runs_explains_every_column(name, columns):
    section = (DOCS / "runs.md").read_text("utf-8").split(f"### {name}")[1].split("###")[0]
    explained = ", ".join(re.findall(r"^\| `(.+?)` \|", section, re.M)).split(", ")
    assert sorted(explained) == sorted(columns)
