"""micbench babble"""

from pathlib import Path

import click

from micbench.errors import InputError

FILE_LISTS = ("--reference", "--second")


class WithFileLists(click.Command):
    """Click gives an option one value, so `--second a.wav b.wav` becomes `--second a.wav --second b.wav`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled_out: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in FILE_LISTS and spelled_out[-1] != option:
                spelled_out.append(option)
            spelled_out.append(word)
        return super().parse_args(ctx, spelled_out)


@click.command(cls=WithFileLists)
@click.option("--seconds", required=True, type=float, metavar="N", help="Up to four hours.")
@click.option("--out", required=True, type=Path, metavar="WAV", help="Where to write the babble.")
@click.option(
    "--reference",
    "references",
    multiple=True,
    type=Path,
    metavar="FILE...",
    help="The speaker to mask, talking alone. A minute is enough.",
)
@click.option("--second", multiple=True, type=Path, metavar="FILE...", help="A second speaker to mask.")
@click.option(
    "--kind",
    type=click.Choice(["dense", "mybabble", "generic"]),
    default="dense",
    show_default=True,
    help="Tuned against recognisers; the paper's eight converted tracks; or 20 other talkers.",
)
@click.option("--tracks", type=int, help="Another number of tracks than the kind's own.")
@click.option(
    "--corpus", type=Path, metavar="DIR", help="Take the words from here, not from built-in speech."
)
@click.option(
    "--seed", type=click.IntRange(0), help="For experiments. Whoever can repeat babble can subtract it."
)
def babble(
    seconds: float,
    out: Path,
    references: tuple[Path, ...],
    second: tuple[Path, ...],
    kind: str,
    tracks: int | None,
    corpus: Path | None,
    seed: int | None,
) -> None:
    """Write babble in the reference speaker's voice. It never repeats, and holds none of their recordings."""
    from micbench.signals.audio import read_audio, write_wav
    from micbench.speech.babble.babbler import babble as make_babble
    from micbench.speech.corpus import open_corpus

    if not references and kind != "generic":
        raise click.UsageError(f"Babble of kind {kind} needs --reference.")
    first_clips, second_clips = ([read_audio(path) for path in paths] for paths in (references, second))
    words = open_corpus(corpus) if corpus else None
    sources = (
        [each.path for speaker in words.speakers.values() for each in speaker.utterances] if words else []
    )
    if out.exists() and any(out.samefile(path) for path in (*references, *second, *sources)):
        raise InputError(f"--out {out} would overwrite an input")
    if out.is_dir() or not out.parent.is_dir():  # Hours of babble take many minutes.
        raise InputError(f"--out {out} must name a file in a folder that exists")
    noise = make_babble(
        seconds, first_clips, kind, seed, second_references=second_clips, tracks=tracks, corpus=words
    )
    write_wav(out, noise, subtype="PCM_16")
