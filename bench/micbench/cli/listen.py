"""micbench listen"""

from pathlib import Path

import click

from micbench.cli.options import PATH


@click.group()
def listen() -> None:
    """Listening tests: export a blinded page, and score the answers."""


@listen.command()
@click.argument("run", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="PAGE", help="A new .html file, of at most 50 MB.")
@click.option(
    "--sentences", type=click.IntRange(1, 200), default=20, show_default=True, help="At most, per listener."
)
@click.option(
    "--only", multiple=True, metavar="NAME=VALUE", help="Such as shadow=off. Repeat it for each value."
)
@click.option(
    "--by",
    multiple=True,
    metavar="NAME",
    help="A setting that makes a condition; repeat it. Others are pooled.  [default: all that vary]",
)
@click.option(
    "--question",
    type=click.Choice(["hidden", "easy", "noticeable", "disturbing"]),
    default="hidden",
    show_default=True,
    help="What is rated: NEC's score, where 5 is no word made out, or one of MyBabble's statements.",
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
    """Add listeners' files to the run, and write each condition's words recovered, WER and rating.

    Files given earlier still count. With none, the tables are only rebuilt.
    """
    from micbench.runs.run import Run
    from micbench.speech.listening.exchange import score_answers

    click.echo(score_answers(Run(run), answers).terminal())
