"""The --reference option, which takes several files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

FILE_LIST = "FILE..."


class WithFileLists(click.Command):
    """Click gives an option one value, so `--second a.wav b.wav` becomes `--second a.wav --second b.wav`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = {flag for option in self.params if option.metavar == FILE_LIST for flag in option.opts}
        spelled_out: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in lists and spelled_out[-1] != option:
                spelled_out.append(option)
            spelled_out.append(word)
        return super().parse_args(ctx, spelled_out)


def reference_option(
    enough: str = "Three clips of 3 s are", *, required: bool = True
) -> Callable[[Any], Any]:
    """For a command made with `cls=WithFileLists`."""
    return click.option(
        "--reference",
        "references",
        required=required,
        multiple=True,
        type=Path,
        metavar=FILE_LIST,
        help=f"Recordings of the speaker to hide, talking alone. {enough} enough.",
    )
