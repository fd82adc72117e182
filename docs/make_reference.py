"""Write api.md and commands.md from the code's docstrings and help. `make reference` runs this."""

import functools
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import click
import griffe

from micbench.cli import JOBS, by_job, micbench
from micbench.cli.running import EXPERIMENT_JOBS, VALUES_HELP, analysis_command
from micbench.runner.experiments import experiment_names

DOCS = Path(__file__).parent
GENERATED = "<!-- Written by `make reference`. Edit the docstrings and the help, not this page. -->"
API_MODULES = ("micbench.lab", "micbench.lab.speech", "micbench.drivers")
# Public in Python, because micbench's own modules call them, but of no use to a script or a driver.
PLUMBING = {
    "Run": {"create", "exclusively", "store", "store_clip", "store_sounds", "amend", "finish"},
    "Report": {"cost", "is_of_one_run", "page_name", "sources", "write_page_alone"},
    "events": {"Events", "Subscriber", "announced", "event_stream"},
}
MADE_BY_MICBENCH = {"OpenParts", "Response", "Rig", "Take"}  # So their constructors are left out.
API_INTRODUCTION = """\
Every name that a script or a driver can import. [Your own experiment](experiments.md) and
[Adding your own hardware](extending.md) show how to use them, and the [glossary](glossary.md) explains the
words. Names that the manual's other pages use stay as they are from release to release. The rest are parts of
the built-in experiments, and may change with them."""
COMMANDS_INTRODUCTION = """\
Every command and experiment, as `--help` describes it. The [glossary](glossary.md) explains the words.
The pytest options of the regression suite are on [its own page](regression.md)."""


def commands() -> Iterator[click.Context]:
    """Every command and subcommand, in the order of `micbench --help`."""

    def with_subcommands(context: click.Context) -> Iterator[click.Context]:
        yield context
        if isinstance(context.command, click.Group):
            for name in context.command.list_commands(context):
                yield from with_subcommands(_subcommand(context, name))

    for names in by_job(JOBS, micbench.list_commands(_root())).values():
        for name in names:
            yield from with_subcommands(_subcommand(_root(), name))


def experiments() -> Iterator[click.Context]:
    """The command of every experiment, in the order of `micbench list`."""
    for names in by_job(EXPERIMENT_JOBS, experiment_names()).values():
        for name in names:
            yield _subcommand(_subcommand(_root(), "run"), name)


def _root() -> click.Context:
    return click.Context(micbench, info_name="micbench")


def _subcommand(parent: click.Context, name: str) -> click.Context:
    assert isinstance(parent.command, click.Group)
    command = analysis_command() if name == "analyze" else parent.command.get_command(parent, name)
    assert command
    return click.Context(command, parent, name)


def options(context: click.Context) -> list[click.Option]:
    """Those that the command's help shows."""
    return [it for it in context.command.params if isinstance(it, click.Option) and not it.hidden]


def _option_rows(context: click.Context) -> list[str]:
    records = [option.get_help_record(context) for option in options(context)]
    cells = [(f"`{flags}`", " ".join(text.split())) for flags, text in filter(None, records)]
    return ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells]


def _table(rows: list[str]) -> list[str]:
    return ["\n".join(["| Option | Meaning |", "|---|---|", *rows])] if rows else []


def _description(context: click.Context) -> str:
    return inspect.cleandoc(context.command.help or "")


def _contents(headings: list[str]) -> str:
    links = [f"[`{heading}`](#{heading.lower().replace('.', '').replace(' ', '-')})" for heading in headings]
    return ", ".join(links)


def commands_page() -> str:
    own, runs = list(commands()), list(experiments())
    names = [context.command_path.removeprefix("micbench ") for context in own]
    blocks = [GENERATED, "# Commands and experiments", COMMANDS_INTRODUCTION]
    blocks += [f"**Commands:** {_contents(names)}"]
    blocks += [f"**Experiments:** {_contents([str(context.info_name) for context in runs])}"]
    blocks += ["## Commands", _description(_root())]
    for name, context in zip(names, own, strict=True):
        usage = " ".join(filter(None, [context.command_path, *context.command.collect_usage_pieces(context)]))
        blocks += [f"### {name}", f"`{usage}`", _description(context), *_table(_option_rows(context))]

    rows = {context.info_name: _option_rows(context) for context in runs}
    shared = [row for row in rows["table3"] if all(row in own_rows for own_rows in rows.values())]
    on_a_bench = [row for row in rows["table3"] if re.match(r"\| `--(bench|only|dry-run)", row)]
    blocks += ["## Experiments", f"Run one with `micbench run NAME`. {VALUES_HELP}"]
    blocks += ["Every experiment takes these options:", *_table(shared)]
    blocks += ["Those that use a bench also take these:", *_table(on_a_bench)]
    for context in runs:
        own_rows = rows[context.info_name]
        blocks += [f"### {context.info_name}", _description(context)]
        blocks += ["It needs no bench."] * (on_a_bench[0] not in own_rows)
        blocks += _table([row for row in own_rows if row not in shared + on_a_bench])
    return "\n\n".join(blocks) + "\n"


@functools.cache
def exported() -> dict[str, dict[str, griffe.Object]]:
    """Each API module's exported names, with their definitions."""
    loader = griffe.GriffeLoader()
    for package in ("micbench", "micbench_devices", "micbench_instruments"):
        loader.load(package, try_relative_path=False)
    modules = [loader.modules_collection[name] for name in API_MODULES]
    return {
        module.path: {name: module[name].final_target for name in sorted(module.exports, key=str.lower)}
        for module in modules
    }


def _prose(definition: griffe.Object) -> str:
    """The docstring, with the entries under a heading such as "Args:" as a list."""
    text = definition.docstring.value if definition.docstring else ""
    text = re.sub(r"\n {8,}", " ", text)
    return re.sub(r"^ {4}(\*{0,2}\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)


def _signature(name: str, definition: griffe.Object) -> str:
    if isinstance(definition, griffe.Class):
        is_called = "__init__" in definition.all_members and name not in MADE_BY_MICBENCH
        return _signature(name, definition.all_members["__init__"]).split(" -> ")[0] if is_called else name
    if definition.is_function:
        return re.sub(r"\((self|cls)(, /)?(, )?", "(", definition.signature(name=name))
    return f"{name} = {definition.value}" if isinstance(getattr(definition, "value", None), str) else name


def _members(name: str, definition: griffe.Object) -> list[str]:
    """A list item for each member that says what it is, and the bare names of the other values."""
    items, values = [], []
    for member_name, member in definition.all_members.items():
        is_imported = member.is_alias and not member.inherited
        if member_name.startswith("_") or is_imported or member_name in PLUMBING.get(name, ()):
            continue
        signature, prose = _signature(member_name, member), _prose(member)
        if prose or not member.is_attribute:
            items.append(f"- `{signature}`" + f": {textwrap.indent(prose, '  ').lstrip()}" * bool(prose))
        elif not re.search(rf"\b{member_name}\b", _prose(definition) + _signature(name, definition)):
            values.append(f"`{signature}`")
    return [f"It also has {', '.join(values)}."] * bool(values) + ["\n".join(items)] * bool(items)


def api_page() -> str:
    blocks = [GENERATED, "# API reference", API_INTRODUCTION, _contents(list(API_MODULES))]
    for module, definitions in exported().items():
        blocks.append(f"## {module}")
        for name, definition in definitions.items():
            signature = _signature(name, definition)
            blocks += [f"### {name}", *[f"`{signature}`"] * (signature != name), _prose(definition)]
            if isinstance(definition, griffe.Class | griffe.Module):
                blocks += _members(name, definition)
    return "\n\n".join(blocks) + "\n"


PAGES = {"api.md": api_page, "commands.md": commands_page}

if __name__ == "__main__":
    for file_name, page in PAGES.items():
        (DOCS / file_name).write_text(page(), encoding="utf-8", newline="\n")
