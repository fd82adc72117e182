"""Finding a corpus's recordings, with their speakers and texts, in the layouts that corpora come in."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from micbench.errors import InputError
from micbench.signals.decoding import stated_duration_s

AUDIO_SUFFIXES = frozenset({
    *(".wav", ".flac", ".sph", ".aif", ".aiff", ".aifc", ".caf", ".opus", ".ogg", ".oga", ".webm", ".mka"),
    *(".mp3", ".m4a", ".aac", ".qta", ".mp4", ".mov", ".3gp", ".3gpp", ".3ga", ".amr", ".awb", ".wma"),
})  # fmt: skip
# Texts, labels and descriptions that corpora keep beside their recordings.
_COMPANION_SUFFIXES = {"", ".txt", ".tsv", ".csv", ".phn", ".wrd", ".md", ".json", ".ini", ".db"}
# A folder with such a name holds a part of a corpus, with many speakers in it.
_NOT_A_SPEAKER = re.compile(r"(clips|wavs?|flac|audio|data|recordings|train|dev|test|val(id(ation)?)?)", re.I)
_LAYOUTS = (
    "LibriSpeech, LibriTTS, TIMIT, VCTK, or a folder for each speaker with the recordings directly in it"
)

_LIBRI_NAME = re.compile(r"(\d+)(?:-\d+-\d+|_\d+_\d+_\d+)")  # LibriSpeech, and LibriTTS.
_LISTED = re.compile(r'^[ \t"]*([^\s",;|]+)"?[ \t,;|]+(.*)', re.M)  # A recording's name, and its words.
_TIMIT_NAME = re.compile(r"S[AXI]\d+", re.I)
_VCTK_NAME = re.compile(r"(([ps]\d+)_\d+)(_mic\d)?")


@dataclass(frozen=True)
class Recording:
    path: Path
    speaker: str
    text: str | None
    duration_s: float  # As its header states it.


def find_recordings(folder: Path) -> tuple[list[Recording], Counter[str]]:
    """Each sentence once, and the number of files that were skipped for each reason."""
    files = _visible_files(folder)
    known = AUDIO_SUFFIXES | _COMPANION_SUFFIXES
    skipped = Counter(
        f"{suffix}, not a known kind of audio"
        for path in files
        if (suffix := path.suffix.lower()) not in known
    )
    texts = _Texts(files)
    recordings: dict[tuple[str, str], Recording] = {}
    for path in _audio_among(files, folder):
        sentence = _sentence_name(path)
        speaker = _speaker_of(path, sentence, folder)
        if (speaker, sentence) in recordings:
            # It would be tested as a new sentence, though the speaker may have been enrolled on it.
            skipped["a second copy of a sentence"] += 1
        elif (duration_s := _duration_s(path, path.stat().st_mtime_ns)) is None:
            skipped[f"unreadable: {path.relative_to(folder)}"] += 1
        else:
            recordings[speaker, sentence] = Recording(path, speaker, texts.of(path, sentence), duration_s)
    if not recordings:
        raise InputError(f"none of the audio files in {folder} can be read")
    return list(recordings.values()), skipped


def audio_files(folder: Path) -> list[Path]:
    """At any depth, and at least one."""
    return _audio_among(_visible_files(folder), folder)


def read_words(path: Path) -> str:
    """A text file's words on one line."""
    return " ".join(_read_text(path).split())


def _audio_among(files: list[Path], folder: Path) -> list[Path]:
    if not (paths := [path for path in files if path.suffix.lower() in AUDIO_SUFFIXES]):
        raise InputError(f"{folder} holds no audio files, such as .wav, .flac or .m4a")
    return paths


def _visible_files(folder: Path) -> list[Path]:
    return sorted(
        path
        for entry in folder.iterdir()
        for path in (entry, *entry.rglob("*"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts) and path.is_file()
    )


@cache
def _duration_s(path: Path, changed_ns: int) -> float | None:
    """Remembered until the file changes, since a run opens its corpus several times."""
    try:
        return stated_duration_s(path)
    except InputError:
        return None


def _without_audio_suffixes(name: str) -> str:
    while (suffix := Path(name).suffix).lower() in AUDIO_SUFFIXES:
        name = name.removesuffix(suffix)
    return name


def _sentence_name(path: Path) -> str:
    """The same for a sentence in another format, or from VCTK's second microphone."""
    name = _without_audio_suffixes(path.name)
    return vctk[1] if (vctk := _VCTK_NAME.fullmatch(name)) else name


def _speaker_of(path: Path, sentence: str, folder: Path) -> str:
    *_, grandparent, parent = "", "", *path.absolute().parts[:-1]
    if (libri := _LIBRI_NAME.fullmatch(sentence)) and libri[1] in (grandparent, parent):
        return libri[1]
    is_timit = _TIMIT_NAME.fullmatch(sentence) and re.fullmatch(r"DR\d", grandparent, re.I)
    is_vctk = (vctk := _VCTK_NAME.fullmatch(sentence)) and vctk[2] == parent
    if is_timit or is_vctk:
        return parent
    if path.parent == folder or _NOT_A_SPEAKER.fullmatch(parent):
        raise InputError(f"{path} belongs to no speaker. A corpus is {_LAYOUTS}")
    if path.parent.parent != folder:
        raise InputError(f"it is not clear which folder of {path} names its speaker. A corpus is {_LAYOUTS}")
    return parent


class _Texts:
    """What is said in each recording, from a file of its own or else from a list."""

    def __init__(self, files: list[Path]) -> None:
        self._own = {path.with_suffix(""): path for path in files if path.suffix.lower() == ".txt"}
        self._listed = {
            (path.parent, _without_audio_suffixes(name).casefold()): " ".join(words.split())
            for path in files
            if path.name.lower().endswith(".trans.txt")
            for name, words in _LISTED.findall(_read_text(path))
        }

    def of(self, recording: Path, sentence: str) -> str | None:
        for name in (f"{sentence}.normalized", sentence, recording.stem):
            if path := self._own.get(recording.parent / name):
                # TIMIT's texts begin with the sentence's first and last sample.
                numbers = r"^\d+ \d+ " if _TIMIT_NAME.fullmatch(sentence) else "^"
                return re.sub(numbers, "", read_words(path)) or None
        if _VCTK_NAME.fullmatch(sentence):
            path = recording.resolve().parent / f"../../txt/{recording.parent.name}/{sentence}.txt"
            if path.is_file():
                return read_words(path) or None
        return self._listed.get((recording.parent, sentence.casefold())) or None


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from error
