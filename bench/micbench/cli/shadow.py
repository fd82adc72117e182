"""micbench shadow"""

from pathlib import Path

import click

from micbench.cli.references import WithFileLists, reference_option
from micbench.errors import InputError


@click.command(cls=WithFileLists)
@click.argument("mix", type=Path)
@click.option("--out", required=True, type=Path, metavar="WAV", help="The WAV file to write the shadow to.")
@reference_option()
@click.option(
    "--strategy",
    metavar="NAME",
    default="overshadow",
    show_default=True,
    help="overshadow (everything else, louder), cancel (minus the speaker), white, scramble, or any other "
    "defence that is installed.",
)
@click.option("--key", default="micbench", show_default=True, help="Decides the white noise or the scramble.")
def shadow(
    mix: Path,
    out: Path,
    references: tuple[Path, ...],
    strategy: str,
    key: str,
) -> None:
    """Write the shadow that hides one speaker in the audio file MIX.

    A shadow is the audible sound that should arrive at the microphone together with MIX. It has MIX's rate,
    scale and timing, so MIX + WAV is the ideal recording. Give MIX before --reference.
    """
    from micbench.signals.audio import read_audio, read_spooled, write_wav
    from micbench.speech import defences

    heard, clips = read_spooled(mix), [read_audio(path) for path in references]
    if out.exists() and any(out.samefile(path) for path in (mix, *references)):
        raise InputError(f"--out {out} would overwrite an input")
    write_wav(out, defences.long_shadow(heard, clips, strategy, key=key))
