"""The copy of a lab's script that a run keeps, and whether it may be run unasked.

A run can come from anyone. So its copy runs unasked only if this user has run that very code before.
"""

import contextlib
import hashlib
from pathlib import Path

import platformdirs

from micbench.errors import InputError, quoted
from micbench.runner.experiments import Experiment, load_script
from micbench.runs.files import write_durably, write_whole
from micbench.runs.run import Run

SCRIPT_COPY = "experiment.py"


def keep_script(run: Run, experiment: Experiment) -> None:
    """Copy the script into its run, and remember that this user ran it."""
    if experiment.source is not None:
        write_whole(run.folder / SCRIPT_COPY, experiment.source)
        remember(run, experiment.source)


def remember(run: Run, source: bytes) -> None:
    with contextlib.suppress(OSError):  # Without a home folder, the script has to be named each time.
        write_durably(_receipt(run, source), b"")


def original_script(run: Run) -> Path | None:
    """The script at the path that the run was started with, unless that file came with the run."""
    path = Path(run.header.experiment)
    is_outside = path.is_absolute() and not path.resolve().is_relative_to(run.folder.resolve())
    return path if is_outside and path.is_file() else None


def stored_script(run: Run) -> Experiment:
    """The run's copy of its script."""
    copy, original = run.folder / SCRIPT_COPY, original_script(run)
    if not copy.is_file():
        raise InputError(
            f"{run.folder} has no copy of its script, {run.header.experiment}. Name it with --script FILE"
        )
    source = copy.read_bytes()
    if not _receipt(run, source).exists() and not (original and original.read_bytes() == source):
        raise InputError(
            f"{run.folder} comes with a script that you have not run before, and a script can do anything "
            f"that you can. Read it, and if you trust it add: --script {quoted(copy)}"
        )
    return load_script(copy, home=original or copy.resolve())


def _receipt(run: Run, source: bytes) -> Path:
    """The script's path counts too, since it says where the script's imports are found."""
    digest = hashlib.sha256(run.header.experiment.encode() + b"\0" + source).hexdigest()
    return platformdirs.user_config_path("micbench") / "scripts" / digest
