"""micbench listen"""

from pathlib import Path

import click

from micbench.cli.options import PATH


@click.group()
def listen() -> None:
    """Make a listening test from a run's speech, and score the listeners' answers."""


@listen.command()
@click.argument("run", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="PAGE", help="A new .html file, of at most 50 MB.")
@click.option(
    "--sentences",
    type=click.IntRange(1, 200),
    default=20,
    show_default=True,
    help="The most recordings that one listener gets.",
)
@click.option(
    "--only",
    multiple=True,
    metavar="NAME=VALUE",
    help="Keep only takes with this setting, such as shadow=off. Repeat it for more.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="NAME",
    help="Compare the values of this setting, such as shadow, and pool the others. Repeat it for more.  "
    "[default: all that vary]",
)
@click.option(
    "--question",
    type=click.Choice(["hidden", "easy", "noticeable", "disturbing"]),
    default="hidden",
    show_default=True,
    help="What listeners rate from 1 to 5. For hidden, 5 means that they made out no word. For the others, "
    "it means that they agree strongly with that statement of the MyBabble paper.",
)
@click.option("--corpus", type=PATH, metavar="DIR", help="The run's corpus, if it has moved.")
def export(
    run: Path,
    out: Path,
    sentences: int,
    only: tuple[str, ...],
    by: tuple[str, ...],
    question: str,
    corpus: Path | None,
) -> None:
    """Write a run's speech as one offline page that collects transcripts and ratings."""
    from micbench.report.text import one_line
    from micbench.runs.run import Run
    from micbench.speech.listening.exchange import export_test

    wanted: dict[str, list[str]] = {}
    for name, equals, value in (setting.partition("=") for setting in only):
        if not equals:
            raise click.UsageError(f"--only {name} needs the form NAME=VALUE, such as shadow=off.")
        wanted.setdefault(name, []).append(value)
    test = export_test(
        Run(run), out, question=question, sentences=sentences, by=by, only=wanted, corpus=corpus
    )
    key = test.key
    conditions = len({clip.condition for clip in key.clips.values()})
    for line in (
        f"{out}: {out.stat().st_size / 1e6:.1f} MB, {len(key.lists[0])} sentences "
        f"in {conditions} conditions (by {', '.join(key.factors)}).",
        *key.notes,
        "Send the page alone, and give each listener a number of their own: 1, 2, 3 and so on. "
        f"Every {len(key.lists)} listeners make a balanced round"
        + ("; --by or --only makes it shorter." if len(key.lists) > len(key.lists[0]) else "."),
        f"The key stays in {test.key_path}. Next: micbench listen score {run} ANSWERS...",
    ):
        click.echo(one_line(line))


@listen.command()
@click.argument("run", type=PATH)
@click.argument("answers", nargs=-1, type=PATH)
def score(run: Path, answers: tuple[Path, ...]) -> None:
    """Add listeners' files to the run, and score them.

    Each condition gets its share of words recovered, its word error rate and its rating. Files given earlier
    still count. With no file, the tables are only rebuilt.
    """
    from micbench.runs.run import Run
    from micbench.speech.listening.exchange import score_answers

    click.echo(score_answers(Run(run), answers).terminal())
