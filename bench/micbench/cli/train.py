"""micbench train"""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from micbench.errors import InputError
from micbench.speech.installed import require_extra

if TYPE_CHECKING:
    from micbench.speech.training.mixtures import Mixtures

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
out_option = click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for caches, checkpoints and the result. Name it again to resume.",
)
device_option = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"]),
    help="What to train on.  [default: cuda if there is a GPU]",
)
noise_option = click.option("--noise", multiple=True, type=FOLDER, help="A folder of noise; may be repeated.")


def minutes_option(default: float) -> Callable[[Any], Any]:
    return click.option(
        "--minutes",
        type=click.FloatRange(0, min_open=True),
        default=default,
        show_default=True,
        help="Training time in all. The learning rate falls to zero over it.",
    )


@click.group()
def train() -> None:
    """Train the speech models. Needs the train extra."""


@train.command()
@click.argument("speech", type=FOLDER)
@click.option(
    "--teacher",
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="pretrained.pt from the Resemblyzer package.",
)
@out_option
@minutes_option(4)
def encoder(speech: Path, teacher: Path, out: Path, minutes: float) -> None:
    """Train the d-vector encoder on SPEECH, which has a folder per speaker."""
    _prepare(out)
    from micbench.speech.training.encoder import export_encoder, train_encoder
    from micbench.speech.training.voices import load_voices

    export_encoder(train_encoder(*load_voices(speech, out), teacher, out, minutes), out / "encoder.onnx")
    click.echo(f"Wrote {out / 'encoder.onnx'}")


@train.command()
@click.argument("speech", type=FOLDER)
@noise_option
@out_option
@minutes_option(90)
@click.option("--from-shipped", is_flag=True, help="Start from the shipped selector, and not from nothing.")
@click.option(
    "--batch",
    type=click.IntRange(1),
    default=12,
    show_default=True,
    help="Scenes per step. A GPU can take more.",
)
@device_option
def selector(
    speech: Path,
    noise: tuple[Path, ...],
    out: Path,
    minutes: float,
    from_shipped: bool,
    batch: int,
    device: str | None,
) -> None:
    """Train the streaming selector on SPEECH, which has a folder per speaker."""
    _prepare(out)
    from micbench.speech.networks import WEIGHTS_DIR
    from micbench.speech.training.selector import export_selector, train_selector

    start = WEIGHTS_DIR / "selector.onnx" if from_shipped else None
    model = train_selector(*_mixtures(speech, noise, out, device), out, minutes, batch, start)
    export_selector(model, out / "selector.onnx")
    click.echo(f"Wrote {out / 'selector.onnx'}")


@train.command()
@click.argument("speech", type=FOLDER)
@noise_option
@out_option
@minutes_option(240)
@click.option("--batch", type=click.IntRange(1), default=4, show_default=True, help="Clips of 3 s per step.")
@device_option
def paper(
    speech: Path, noise: tuple[Path, ...], out: Path, minutes: float, batch: int, device: str | None
) -> None:
    """Train the paper's full-size selector, with its STFT and its loss."""
    _prepare(out)
    from micbench.speech.training.paper import export_full_size, train_paper_selector

    model = train_paper_selector(*_mixtures(speech, noise, out, device), out, minutes, batch)
    export_full_size(model, out / "paper.onnx")
    click.echo(f"Wrote {out / 'paper.onnx'}")


@train.command()
@click.argument("speech", type=FOLDER)
@out_option
@minutes_option(4)
def voice(speech: Path, out: Path, minutes: float) -> None:
    """Train babble's voice converter on SPEECH, which has a folder per speaker."""
    require_extra("voice", "Training the voice converter")
    _prepare(out)
    from micbench.speech.training.voice import train_converter

    train_converter(speech, out, out / "converter.onnx", minutes)
    click.echo(f"Wrote {out / 'converter.onnx'}")


@train.command()
@click.argument("speech", type=FOLDER)
@out_option
@click.option(
    "--recogniser",
    default="openai/whisper-tiny",
    show_default=True,
    help="The Whisper model that judges. Report the result on another one, and on other speakers.",
)
@minutes_option(36)
def babble(speech: Path, out: Path, recogniser: str, minutes: float) -> None:
    """Train the default babble on SPEECH, which has a folder per speaker, with transcripts.

    Its network learns to leave a recogniser the fewest words, and to be hard for a trained mask to remove.
    """
    for extra in ("voice", "asr"):
        require_extra(extra, "Training babble")
    _prepare(out)
    from micbench.speech.training.dense import export_dense, train_dense

    export_dense(train_dense(speech, out, recogniser, minutes), out / "dense.onnx")
    click.echo(f"Wrote {out / 'dense.onnx'}")


def _prepare(out: Path) -> None:
    require_extra("train", "Training")
    import torch

    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out} cannot be created: {error.strerror}") from error
    torch.manual_seed(0)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("micbench.speech.training").setLevel(logging.INFO)


def _mixtures(
    speech: Path, noise: tuple[Path, ...], out: Path, device: str | None
) -> tuple[Mixtures, Mixtures]:
    """Scenes to train on, and scenes of the speakers set aside."""
    import torch

    from micbench.speech.corpus_files import audio_files
    from micbench.speech.training.mixtures import Mixtures
    from micbench.speech.training.voices import load_voices, read_tape

    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no GPU")
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_float32_matmul_precision("high")
    noises = [read_tape([path]) for folder in noise for path in audio_files(folder)]
    tapes, held_out = ([voice.tape for voice in voices] for voices in load_voices(speech, out, speeds=[1.0]))
    # Unseeded, so that a resumed run does not hear the same scenes again.
    return Mixtures(tapes, noises, device, seed=None), Mixtures(held_out, [], device, seed=0)
