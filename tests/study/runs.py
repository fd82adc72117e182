"""Stored runs for the tests of merge, compare and trends."""

import shutil
from dataclasses import replace
from pathlib import Path

from micbench.lab import Run
from micbench.sim.phones import built_in_phones

# Names that a CSV file could turn into a formula and a number.
PHONES = [replace(built_in_phones()[index], name=name) for index, name in ((0, "=Moto"), (7, "007"))]
SWEEP = {"start_hz": 22_000, "stop_hz": 32_000, "step_hz": 250}
STORED = Path(__file__).parents[1] / "runs" / "format-1.zip"


def copy_of(source, folder, *, day=None, options=None, emitter_name=None, **changes):
    """The same takes and tables, under another header. `day` dates it in January 2030."""
    run = Run(shutil.copytree(source, folder))
    header = replace(run.header, options=run.header.options | (options or {}), **changes)
    if day:
        header = replace(header, started=f"2030-01-{day:02}T12:00:00+00:00")
    if emitter_name:
        header = replace(header, conditions=replace(header.conditions, emitter_name=emitter_name))
    run.amend(header)
    return run.folder
