"""The options that speech experiments share: each is a type with its help, such as `corpus: options.Corpus`.

One that needs an extra which is not installed is refused as it is read, before the bench is opened.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, get_args

from pydantic import AfterValidator, Field

from micbench.errors import InputError
from micbench.runner.options import ANALYSIS_ONLY
from micbench.signals import modulation, stimuli
from micbench.signals.units import CarrierHz, Decibels, Metres, Seconds, Vpp
from micbench.speech.babble.babbler import KINDS, MAX_TRACKS, check_kind
from micbench.speech.defences import defence_names, find_defence
from micbench.speech.installed import has_extra, require_extra
from micbench.speech.scoring.take_scores import load_recogniser
from micbench.speech.trials import attack_names, loudness, targets

NO_RECOGNISER = "none"
TALKER_DB_SPL, ENROLMENT_S = loudness.TALKER_DB_SPL, targets.ENROLMENT_S
SCHEMES, ROUTES = get_args(modulation.Scheme), get_args(stimuli.Route)
LONGEST_S = {"modulation_in": 8, "arb": 4}  # Of a mixture. A generator's standard memory holds 4 s.


def _check_defence(name: str) -> str:
    find_defence(name)
    return name


def _check_recogniser(name: str) -> str:
    if not name:
        raise InputError("a recogniser needs a name, such as whisper or wav2vec2")
    if name != NO_RECOGNISER:
        require_extra("asr", "Speech recognition")
    return name


def chosen_recognisers(named: Sequence[str] | None, usual: Sequence[str] = ("whisper",)) -> list[str]:
    """What `--recognisers` stands for: those `named`, or else the `usual` ones if they can run."""
    if named is None:
        named = usual if has_extra("asr") else ()
    return [name for name in dict.fromkeys(named) if name != NO_RECOGNISER]


def check_recognisers(names: Sequence[str]) -> None:
    """Load those recognisers, so that a wrong name is found before the work. The first stays loaded."""
    for name in reversed(names):
        load_recogniser(name)


_Some = Field(min_length=1)
_Distinct = AfterValidator(lambda values: tuple(dict.fromkeys(values)))
_Defence = Annotated[str, AfterValidator(_check_defence)]
_RecogniserName = Annotated[str, AfterValidator(_check_recogniser)]
_DEFENCES = ", ".join(defence_names())

Count = Annotated[int, Field(ge=1, le=10_000)]
Snr = Annotated[Decibels, Field(ge=-60, le=60)]
Attack = Annotated[attack_names.Name, AfterValidator(attack_names.check_attack)]
Tracks = Annotated[int, Field(ge=1, le=MAX_TRACKS)]

# The speech.
Corpus = Annotated[
    Path | None, "A folder of speech: LibriSpeech, or a folder for each speaker. Without it, synthetic voices"
]
Mixtures = Annotated[Count, "How many mixtures of two talkers to use"]
Longest = Annotated[Seconds, "The length at which a mixture is cut off"]
Words = Annotated[Count, "How many words to test in each condition"]
Speakers = Annotated[tuple[str, ...], "The speakers of the corpus to protect. Without it, all of them"]
Enrolment = Annotated[
    Seconds, Field(ge=5, le=600), "How much of each speaker's speech to learn their voice from"
]
TalkerLevel = Annotated[Decibels, "The talkers' A-weighted level at 5 cm, in dB SPL"]

# The beam.
Carrier = Annotated[CarrierHz, "The frequency of the ultrasonic carrier"]
Drive = Annotated[Vpp | None, "The generator's amplitude. Without it, the bench file's drive_vpp"]
Distance = Annotated[Metres, "The distance from the emitter to the phones"]
Distances = Annotated[tuple[Metres, ...], _Some, "The distances from the emitter to the phones"]
Phone = Annotated[str | None, "The phone that records. Without it, the one that demodulates best"]
CancelledPhone = Annotated[
    str | None,
    "The phone that a cancelling shadow is corrected for. Without it, the one that demodulates best",
]
Scheme = Annotated[modulation.Scheme, "How the signal is put on the carrier"]
Route = Annotated[
    stimuli.Route, "How the signal reaches the generator: from the sound card, or as an uploaded waveform"
]
Schemes = Annotated[tuple[modulation.Scheme, ...], _Some, "The ways of putting the signal on the carrier"]
Routes = Annotated[tuple[stimuli.Route, ...], _Some, "The routes by which the signal reaches the generator"]

# The defences.
Shadow = Annotated[_Defence, f"The shadow to send, one of {_DEFENCES}"]
Shadows = Annotated[tuple[_Defence, ...], _Some, _Distinct, f"The shadows to compare, from {_DEFENCES}"]
Kinds = Annotated[
    tuple[Annotated[str, AfterValidator(check_kind)], ...],
    _Some,
    _Distinct,
    f"The kinds of babble to compare, from {', '.join(KINDS)}",
]
Talkers = Annotated[
    Path | None, "A folder of other speakers to make generic babble from. Without it, synthetic voices"
]
Noises = Annotated[tuple[Path, ...], "Your own recordings of noise, to compare with the babble"]
Snrs = Annotated[
    tuple[Snr, ...], _Some, _Distinct, "How far the speech is above the noise, in both power and loudness"
]

# The listeners.
Recogniser = Annotated[
    _RecogniserName | None,
    ANALYSIS_ONLY,
    AfterValidator(lambda name: None if name == NO_RECOGNISER else name),
    "Also count the words that this recogniser recovers: whisper, wav2vec2, a Hugging Face name or a folder",
]
RecogniserNames = Annotated[tuple[_RecogniserName, ...] | None, ANALYSIS_ONLY]
Recognisers = Annotated[
    RecogniserNames,
    "What tries to recover the words: whisper, wav2vec2, Hugging Face names or folders, or none. "
    "Without it, whisper if the asr extra is installed",
]
