"""Commands that work on several runs: compare, merge and trends."""

import sys
from pathlib import Path

import click

from micbench.cli.options import PATH, finish

runs_argument = click.argument("runs", type=PATH, nargs=-1, required=True, metavar="RUN...")
report_option = click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="A new folder for the report, or its earlier one."
)


@click.command()
@runs_argument
@click.option("--label", "labels", multiple=True, metavar="TEXT", help="A run's name. Give one for each run.")
@click.option(
    "--out", type=PATH, metavar="DIR", help="A new folder for the report, its tables and its plots."
)
def compare(runs: tuple[Path, ...], labels: tuple[str, ...], out: Path | None) -> None:
    """Show two or more runs side by side.

    Runs of table3, of the regression suite or of `micbench import` are also judged against the first run.
    The exit status is 1 if a change is over its limit or a phone lacks a result. Where the setups differ
    nothing is judged, and the exit status is 1 unless the runs have different labels.
    """
    from micbench.runs.run import check_unused
    from micbench.study.side_by_side import side_by_side
    from micbench.study.verdicts import copy_verdicts_to_top

    if out:
        check_unused(out)
    report = side_by_side(runs, out or Path(), labels, with_plots=bool(out))
    if out:
        report.write()
        copy_verdicts_to_top(report)
        finish(report)
    click.echo(report.terminal().removesuffix(f"\n\nReport: {report.path}"))
    sys.exit(int(report.failed))


@click.command()
@runs_argument
@report_option
@click.option("--any-sweep", is_flag=True, help="Allow sweeps that differ in their carriers or their speed.")
def merge(runs: tuple[Path, ...], out: Path, any_sweep: bool) -> None:
    """Make one table of carrier ranges and maximum distances (Table III) from several runs.

    A phone that was measured more than once gets its newest row. Runs whose setups differ are refused.
    """
    from micbench.study.merge import merge_runs

    finish(merge_runs(runs, out, any_sweep=any_sweep))


@click.command()
@click.argument("folder", type=PATH)
@report_option
def trends(folder: Path, out: Path) -> None:
    """List a folder's runs, and show each phone over time.

    The page shows each phone's figures against its limits. It is a record and not a test, so a phone that is
    over a limit does not change the exit status.
    """
    from micbench.study.trends_report import report_trends

    finish(report_trends(folder, out))
