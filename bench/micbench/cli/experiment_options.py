"""An experiment's options on the command line."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from micbench.runner.options import Option

_UNIT_SUFFIXES = ("-hz", "-m", "-s", "-vpp", "-db", "-db-spl", "-deg")
_LONGEST_LIST_SHOWN = 12


class ExperimentCommand(click.Command):
    """A command with an experiment's options, whose lists may be typed with spaces: 26kHz, 27kHz."""

    _list_flags: frozenset[str] = frozenset()
    _unit_flags: frozenset[str] = frozenset()

    def add_options(self, options: Collection[Option], shown: Callable[[Option], bool] = bool) -> None:
        """Put the options before the command's own. Those that are not `shown` stay out of the help."""
        taken = {flag for parameter in self.params for flag in parameter.opts} | {"--help"}
        for option in options:
            if option.flag in taken:
                raise click.UsageError(
                    f"{option.flag} is micbench's own option: rename {option.name} in the script"
                )
        taken |= {option.flag for option in options}
        for index, option in enumerate(options):
            parameter = _click_option(option, taken)
            parameter.hidden = not shown(option)
            self.params.insert(index, parameter)
            self._list_flags = self._list_flags.union(parameter.opts if option.is_list else ())
            self._unit_flags = self._unit_flags.union(parameter.opts if option.unit else ())

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The shell has split a value at its spaces, so its words are joined again."""
        joined: list[str] = []
        for word in args:
            flag = joined[-2] if len(joined) > 1 else ""
            is_value = not word.startswith("--") and word != "-h"
            if is_value and flag in self._unit_flags and not Path(word).exists():
                joined[-1] += f" {word}"
            elif is_value and flag in self._list_flags and (joined[-1].endswith(",") or word.startswith(",")):
                joined[-1] += word
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def given(values: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed."""
    return {name: value for name, value in values.items() if value is not None}


def _click_option(option: Option, taken: set[str]) -> click.Option:
    """Values carry their units, so --carrier also does for --carrier-hz."""
    if option.holds(bool) and not option.holds(int, float, str) and not option.is_list:
        flags = f"{option.flag}/--no-{option.flag[2:]}"
        return click.Option([flags, option.name], default=None, help=_help(option))
    short = next(
        (option.flag.removesuffix(unit) for unit in _UNIT_SUFFIXES if option.flag.endswith(unit)), option.flag
    )
    spellings = [option.flag] if short in taken else [short, option.flag]
    taken.update(spellings)
    return click.Option([*spellings, option.name], metavar=_metavar(option), help=_help(option))


def _metavar(option: Option) -> str:
    if option.unit:
        one = option.unit.symbol
    elif option.choices:
        one = "NAME"
    else:
        kinds = {Path: "PATH", float: "NUMBER", int: "N", str: "TEXT"}
        one = next((word for kind, word in kinds.items() if option.holds(kind)), "VALUE")
    return f"{one},..." if option.is_list else one


def _help(option: Option) -> str:
    from micbench.runner.options import REQUIRED

    sentences = (
        [option.help if option.help.endswith((".", "?")) else f"{option.help}."] if option.help else []
    )
    if option.choices:
        sentences.append(f"{'Any' if option.is_list else 'One'} of: {', '.join(map(str, option.choices))}.")
    if option.default is REQUIRED:
        sentences.append(" [required]")
    elif default := _shown(option.default, option.unit.symbol if option.unit else ""):
        sentences.append(f" [default: {default}]")
    return " ".join(sentences).strip()


def _shown(value: Any, unit: str) -> str:
    """A default as it could be typed."""
    if isinstance(value, tuple | list):
        items = [_shown(item, unit) for item in value]
        return ",".join([*items[:3], "...", items[-1]] if len(items) > _LONGEST_LIST_SHOWN else items)
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float):
        if unit == "Hz" and value >= 1000:
            return f"{value / 1e3:g}kHz"
        return f"{value * 1e3:g}ms" if unit == "s" and value < 0.1 else f"{value:.10g}{unit}"
    return "" if value is None else str(value)
