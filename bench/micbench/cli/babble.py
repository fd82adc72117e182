"""micbench babble"""

from pathlib import Path

import click

from micbench.cli.references import FILE_LIST, WithFileLists, reference_option
from micbench.errors import InputError


@click.command(cls=WithFileLists)
@click.option(
    "--seconds",
    required=True,
    type=float,
    metavar="N",
    help="The babble's length in seconds, up to four hours.",
)
@click.option("--out", required=True, type=Path, metavar="WAV", help="Where to write the babble.")
@reference_option("A minute is", required=False)
@click.option(
    "--second", multiple=True, type=Path, metavar=FILE_LIST, help="Recordings of a second speaker to hide."
)
@click.option(
    "--kind",
    default="dense",
    show_default=True,
    metavar="NAME",
    help="dense (tuned to defeat recognisers), mybabble (as in the paper) or generic (20 other talkers).",
)
@click.option("--tracks", type=int, help="How many voices to add up, if not the kind's usual number.")
@click.option(
    "--corpus", type=Path, metavar="DIR", help="Take the words from here, not from built-in speech."
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    help="Make the same babble every time. Only for experiments: whoever can repeat babble can subtract it.",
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
    from micbench.speech.babble.babbler import check_kind
    from micbench.speech.corpus import open_corpus

    if not references and check_kind(kind) != "generic":
        raise click.UsageError(f"Babble of kind {kind} needs --reference.")
    first_clips, second_clips = ([read_audio(path) for path in paths] for paths in (references, second))
    words = open_corpus(corpus) if corpus else None
    sources = (
        [said.path for speaker in words.speakers.values() for said in speaker.utterances] if words else []
    )
    if out.exists() and any(out.samefile(path) for path in (*references, *second, *sources)):
        raise InputError(f"--out {out} would overwrite an input")
    if out.is_dir() or not out.parent.is_dir():  # Hours of babble take many minutes.
        raise InputError(f"--out {out} must name a file in a folder that exists")
    noise = make_babble(
        seconds, first_clips, kind, seed, second_references=second_clips, tracks=tracks, corpus=words
    )
    write_wav(out, noise, subtype="PCM_16")
