"""A lab's own shadows: a folder for each trial, with target.wav, other.wav and shadow.wav."""

from pathlib import Path

from micbench.errors import InputError
from micbench.signals.audio import Audio, read_audio
from micbench.signals.stimuli import MAX_TAKE_S
from micbench.speech.corpus import MIXTURE_RMS, RATE_HZ, Mixture

FILES = ("target.wav", "other.wav", "shadow.wav")


def read_own_shadows(folder: Path) -> list[tuple[Mixture, Audio]]:
    """The files start together. The talkers keep their ratio, and a shadow its level up to full scale."""
    trials = sorted(
        path for path in folder.glob("*") if path.is_dir() and not path.name.startswith((".", "__"))
    )
    if not trials:
        raise InputError(f"{folder} must hold a folder for each trial, with {', '.join(FILES)}")
    return [_read_trial(trial) for trial in trials]


def _read_trial(folder: Path) -> tuple[Mixture, Audio]:
    named = {path.name.lower(): path for path in folder.iterdir()}
    target, other, shadow = (read_audio(named.get(name, folder / name)).at_rate(RATE_HZ) for name in FILES)
    seconds = max(target.duration_s, other.duration_s)
    if not 1 <= seconds <= MAX_TAKE_S:
        raise InputError(f"the talkers in {folder} last {seconds:.1f} s; a trial takes 1 to {MAX_TAKE_S} s")
    target, other, shadow = (audio.cut(0, seconds) for audio in (target, other, shadow))
    for name, audio in zip(FILES, (target, other, shadow), strict=True):
        if not audio.rms:
            raise InputError(f"{folder / name} is silent")
    gain = MIXTURE_RMS / target.rms
    mixture = Mixture(target.scaled(gain), other.scaled(gain), [], [], None, None, folder.name, folder.name)
    return mixture, shadow.scaled(1 / max(float(abs(shadow.samples).max()), 1))
