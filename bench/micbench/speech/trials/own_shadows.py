"""A lab's own trials for Table IV: a folder for each, with its talkers and its shadow."""

from dataclasses import dataclass
from pathlib import Path

from micbench.errors import InputError
from micbench.signals.audio import Audio, read_audio
from micbench.signals.stimuli import MAX_TAKE_S
from micbench.speech.corpus import MIXTURE_RMS, RATE_HZ, Mixture
from micbench.speech.corpus_files import AUDIO_SUFFIXES, read_words

LAYOUT = "target.wav, shadow.wav and, unless the target talks alone, other.wav"


@dataclass(frozen=True)
class OwnTrial:
    """One of a lab's trials. Its files are read on each use, so that many trials take little memory."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def mixture(self) -> Mixture:
        """The talkers start together, and keep their ratio."""
        target = self._sound("target")
        other = self._sound("other", may_be_silent=True) if self._files("other") else target.scaled(0)
        seconds = max(target.duration_s, other.duration_s)
        if not 1 <= seconds <= MAX_TAKE_S:
            raise InputError(
                f"the talkers in {self.folder} last {seconds:.1f} s; a trial takes 1 to {MAX_TAKE_S} s"
            )
        target, other = target.cut(0, seconds), other.cut(0, seconds)
        gain, texts = MIXTURE_RMS / target.rms, (self._text("target"), self._text("other"))
        return Mixture(target.scaled(gain), other.scaled(gain), [], [], *texts, self.name, self.name)

    def shadow(self, seconds: float) -> Audio:
        """It keeps its level, unless it peaks above full scale."""
        shadow = self._sound("shadow").cut(0, seconds)
        return shadow.scaled(1 / max(float(abs(shadow.samples).max()), 1))

    def _files(self, stem: str, is_text: bool = False) -> list[Path]:
        named = (path for path in sorted(self.folder.iterdir()) if path.stem.lower() == stem)
        return [path for path in named if path.suffix.lower() in ((".txt",) if is_text else AUDIO_SUFFIXES)]

    def _sound(self, stem: str, may_be_silent: bool = False) -> Audio:
        paths = self._files(stem)
        if not paths:
            raise InputError(f"{self.folder} has no {stem}.wav. A trial holds {LAYOUT}")
        if len(paths) > 1:
            raise InputError(f"{self.folder} has both {paths[0].name} and {paths[1].name}: keep one")
        audio = read_audio(paths[0]).at_rate(RATE_HZ)
        if not (may_be_silent or audio.rms):
            raise InputError(f"{paths[0]} is silent")
        return audio

    def _text(self, stem: str) -> str | None:
        return next((read_words(path) for path in self._files(stem, is_text=True)), None)


def open_own_trials(folder: Path) -> list[OwnTrial]:
    """A lab's trials, one for each subfolder, with target.wav, shadow.wav and perhaps other.wav.

    Each has a `name`, a `mixture` and a `shadow(seconds)`. A target.txt may hold the words.
    """
    paths = sorted(
        path for path in folder.glob("*") if path.is_dir() and not path.name.startswith((".", "__"))
    )
    if not paths:
        raise InputError(f"{folder} must hold a folder for each trial, with {LAYOUT}")
    trials = [OwnTrial(path) for path in paths]
    for trial in trials:
        trial.shadow(trial.mixture.target.duration_s)
    return trials
