"""Training the default babble against a recogniser, and against a mask that learns to remove the babble."""

import logging
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import fft
from torch.nn import functional

from micbench.errors import InputError
from micbench.speech.babble.babbler import converted_speech
from micbench.speech.babble.dense import FEATURES, TRACKS, DenseVoice
from micbench.speech.corpus import RATE_HZ
from micbench.speech.masks import FRAME, a_weighting
from micbench.speech.training.attack_masks import MaskAttacker, mask_loss
from micbench.speech.training.dense_judge import Judge
from micbench.speech.training.dense_net import DenseNet
from micbench.speech.training.export import export
from micbench.speech.training.fitting import fit
from micbench.speech.training.hearing import triangles
from micbench.speech.training.transform import spectrogram, waveform
from micbench.speech.trials.targets import joined, open_targets

log = logging.getLogger(__name__)

MOST_WORDS = 30_000
SENTENCE_S = (2, 8)
PHRASE_S = 2
RATE = 2e-3
PLAIN_SNR_DB = (1, 6)  # A small judge hears as much here as a larger recogniser does at 0 dB.
CUTOFF_HZ = (3_500, 7_500)  # Or the babble would lean on treble, which a simple filter removes.

# The mask must keep up. Against a weaker one, the babble turns into a sound that a real attacker removes.
MASK_RATE, MASK_STEPS, MASK_LESSONS = 1.5e-3, 3, 40
MASKED_STRETCHES = 4
MASK_WEIGHT = 50  # Of the likeness behind the mask, against what the recogniser hears without it.
LIKENESS_HZ, LIKENESS_BANDS, LIKENESS_FRAMES = (100, 5_000), 16, 24


@dataclass(frozen=True, eq=False)
class _Sentence:
    samples: torch.Tensor
    text: str
    voice: DenseVoice
    tape: torch.Tensor
    """All that its speaker says."""


class _Eavesdropper:
    """The mask of `micbench run attackers`, which goes on learning from the latest babble."""

    def __init__(self) -> None:
        self.mask = MaskAttacker()
        self.optimiser = torch.optim.AdamW(self.mask.parameters(), MASK_RATE, fused=True)
        self._lessons: deque[list[np.ndarray]] = deque(maxlen=MASK_LESSONS)

    def likeness(self, speech: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
        """Of what it wins back, for stretches (count, samples) of speech that are each put in the noise."""
        clean = spectrogram(speech, FRAME)
        gains = torch.stack([fair_gain(stretch, noise) for stretch in speech])
        mixed = (clean + gains[:, None, None] * spectrogram(noise, FRAME)).abs()
        return envelope_likeness(clean.abs(), mixed * self.mask(mixed)[1].sigmoid())

    def learn(self, speech: torch.Tensor, noise: torch.Tensor, rng: np.random.Generator) -> None:
        self._lessons.append([spectrogram(sound / sound.std(), FRAME).numpy() for sound in (speech, noise)])
        for _ in range(MASK_STEPS):
            self.optimiser.zero_grad()
            mask_loss(self.mask, list(self._lessons), rng).backward()
            self.optimiser.step()


def train_dense(speech: Path, work_dir: Path, recogniser: str, minutes: float) -> DenseNet:
    """Each step hides one sentence in new babble, so the network cannot learn what is said when."""
    sentences, rng = _sentences(speech), np.random.default_rng()
    judge = Judge(recogniser, [(sentence.samples, sentence.text) for sentence in sentences])
    net, eavesdropper = DenseNet(), _Eavesdropper()
    lesson: list[torch.Tensor] = []

    def batch_loss() -> torch.Tensor:
        if lesson:  # Only now, since the last step's gradient needed the mask as it was.
            eavesdropper.learn(lesson[0], lesson[1], rng)
        index = int(rng.integers(len(sentences)))
        sentence = sentences[index]
        noise = _babble_over(sentence, net, rng)
        tokens, letters = judge.chances(index, _plain_mix(sentence.samples, noise, rng))
        starts = torch.from_numpy(rng.integers(len(sentence.tape), size=(1 + MASKED_STRETCHES, 1)))
        stretches = sentence.tape[(starts + torch.arange(len(noise))) % len(sentence.tape)]
        lesson[:] = stretches[0], noise.detach()
        # The floors leave little to gain from what is already lost.
        heard = (tokens + 0.05).log().sum() / 15 + (letters + 0.1).log().sum() / 40
        return heard + MASK_WEIGHT * eavesdropper.likeness(stretches[1:], noise)

    # The mask grows stronger, so no score could compare an early network with a late one.
    opponent = eavesdropper.mask, eavesdropper.optimiser
    fit(net, batch_loss, None, work_dir / "dense.pt", minutes=minutes, rate=RATE, also_saved=opponent)
    return net


def export_dense(net: DenseNet, path: Path) -> None:
    export(net, {"features": torch.zeros(1, 50, FEATURES)}, ["envelopes"], path)


def fair_gain(speech: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
    """`masks.fair_gain`, in a form that gradients pass through."""
    size = fft.next_fast_len(len(speech), real=True)
    weights = torch.from_numpy(a_weighting(fft.rfftfreq(size, 1 / RATE_HZ))).float()
    loudness = (torch.fft.rfft(torch.stack([speech, noise]), size).abs().square() @ weights).sqrt()
    return torch.minimum(speech.std() / noise.std(), loudness[0] / loudness[1])


def envelope_likeness(clean: torch.Tensor, heard: torch.Tensor) -> torch.Tensor:
    """How alike the bands of two magnitude spectra (clips, frames, bins) rise and fall. 1 is the same.

    It follows extended STOI (Jensen and Taal, 2016), and so rests on the quirks of no recogniser.
    """
    mels = (torch.fft.rfftfreq(FRAME, 1 / RATE_HZ) / 700).log1p()
    low, high = np.log1p(np.divide(LIKENESS_HZ, 700))
    centres = torch.linspace(low, high, LIKENESS_BANDS + 2)
    bands = triangles(mels, centres)[1:-1].T
    shapes = []
    for size in (clean, heard):
        power = size.square() @ bands
        segments = (power + 1e-4 * power.mean()).sqrt().unfold(1, LIKENESS_FRAMES, LIKENESS_FRAMES // 4)
        for axis in (3, 2):
            segments = functional.normalize(segments - segments.mean(axis, keepdim=True), dim=axis)
        shapes.append(segments)
    return (shapes[0] * shapes[1]).sum(2).mean()


def _sentences(speech: Path) -> list[_Sentence]:
    sentences, (shortest_s, longest_s) = [], SENTENCE_S
    for target in open_targets(speech, MOST_WORDS):
        usable = [
            (torch.tensor(said.audio.samples / said.audio.rms).float(), said.text)
            for said in target.sentences
            if said.text and shortest_s <= said.audio.duration_s <= longest_s
        ]
        if usable:
            voice = DenseVoice(converted_speech([target.enrolment]))
            tape = torch.tensor(joined([said.audio for said in target.sentences]).samples).float()
            sentences += [_Sentence(samples, text, voice, tape) for samples, text in usable]
    if not sentences:
        raise InputError(f"{speech} has no transcribed sentence of {shortest_s} to {longest_s} s to train on")
    log.info("%d sentences of %d speakers", len(sentences), len({sentence.voice for sentence in sentences}))
    return sentences


def _babble_over(sentence: _Sentence, net: DenseNet, rng: np.random.Generator) -> torch.Tensor:
    length = len(sentence.samples)
    count = -(-length // (PHRASE_S * RATE_HZ))
    phrases = [sentence.voice.phrase(length / RATE_HZ / count + 0.01, rng) for _ in range(TRACKS * count)]
    return net.sound(phrases).reshape(TRACKS, -1)[:, :length].sum(0)


def _plain_mix(speech: torch.Tensor, noise: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Half the time, it has lost its treble."""
    mixed = speech + noise * fair_gain(speech, noise) * 10 ** (-rng.uniform(*PLAIN_SNR_DB) / 20)
    if rng.random() < 0.5:
        return mixed
    passed = ((rng.uniform(*CUTOFF_HZ) - torch.fft.rfftfreq(FRAME, 1 / RATE_HZ)) / 100).sigmoid()
    return waveform(spectrogram(mixed, FRAME) * passed)[: len(mixed)]
