"""The page that listeners get. It is built from ids and audio alone, so it has nothing else to give away."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import av
import numpy as np
from jinja2 import Environment, PackageLoader
from scipy import fft, signal

from micbench.signals.audio import Audio
from micbench.speech.listening.answers import FORMAT, MAX_LISTENER

MAX_PAGE_MB = 50
LOUDNESS_LUFS = -26  # Leaves room for the peaks of clean speech.
RATE_HZ = 16_000
# MP3 plays in every browser. The rate is constant, since a lossless file's size shows how noisy it is.
BITS_PER_S = 64_000
_FADE_S = 0.01
_CODEC_PADDING_S = 0.15
# ITU-R BS.1770's two filters, at 48 kHz.
_K_WEIGHTING = [
    [1.53512485958697, -2.69169618940638, 1.19839281085285, 1, -1.69065929318241, 0.73248077421585],
    [1, -2, 1, 1, -1.99004745483398, 0.99007225036621],
]


@dataclass(frozen=True)
class Question:
    text: str
    labels: tuple[str, ...]  # Of the ratings 1 to 5.


_AGREEMENT = ("Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree")
QUESTIONS = {
    "hidden": Question(
        "How many of the talker's words could you make out?", ("All", "Most", "About half", "A few", "None")
    ),
    "easy": Question("The talker was easy to understand.", _AGREEMENT),
    "noticeable": Question("There was noticeable background noise.", _AGREEMENT),
    "disturbing": Question("The background noise was disturbing.", _AGREEMENT),
}


def page_mb(durations_s: Sequence[float]) -> float:
    """At most this, with sounds of these lengths."""
    return 0.02 + sum((seconds + _CODEC_PADDING_S) * BITS_PER_S / 6 + 100 for seconds in durations_s) / 1e6


def page(
    test: str,
    question: str,
    lists: Sequence[Sequence[str]],
    sounds: Mapping[str, bytes],
    voices: Mapping[str, str],
) -> str:
    """`sounds` are from `encoded`, by random id. `voices` gives each clip's sample of its talker, if any."""
    data = {
        "format": FORMAT,
        "test": test,
        "lists": lists,
        "voices": dict(sorted(voices.items())),
        "sounds": {name: base64.b64encode(sounds[name]).decode() for name in sorted(sounds)},
    }
    environment = Environment(loader=PackageLoader("micbench.speech.listening", ""), autoescape=True)
    return environment.get_template("listening_page.html").render(
        data=data,
        question=QUESTIONS[question],
        max_listener=MAX_LISTENER,
    )


def loudness_lufs(audio: Audio) -> float:
    """BS.1770 without its gate."""
    hz = fft.fftfreq(len(audio.samples), 1 / audio.rate_hz)
    _, response = signal.sosfreqz(_K_WEIGHTING, abs(hz), fs=48_000)
    power = np.mean(abs(fft.fft(audio.samples, norm="ortho") * response) ** 2)
    return float(10 * np.log10(power + 1e-20) - 0.691)


def encoded(audio: Audio) -> bytes:
    """Bare MP3 frames, at the one loudness."""
    samples = audio.at_rate(RATE_HZ).samples
    from_edge = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    faded = Audio((samples - samples.mean()) * np.minimum(from_edge / (_FADE_S * RATE_HZ), 1), RATE_HZ)
    levelled = faded.scaled(10 ** ((LOUDNESS_LUFS - loudness_lufs(faded)) / 20)).samples.clip(-1, 1)
    frame = av.AudioFrame.from_ndarray(levelled.astype(np.float32)[None], "fltp", "mono")
    codec = av.CodecContext.create("libmp3lame", "w")
    assert isinstance(codec, av.AudioCodecContext)
    frame.sample_rate = codec.sample_rate = RATE_HZ
    codec.format, codec.layout, codec.bit_rate = frame.format, frame.layout, BITS_PER_S
    return b"".join(map(bytes, [*codec.encode(frame), *codec.encode(None)]))
