"""Tuning the default babble's style against a recogniser and a mask, under the fair rule of `with_noise`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.babble.babbler import DEFAULT_KIND, STYLES, converted_speech, styled_tracks, sum_tracks
from micbench.speech.babble.style import OCTAVES_HZ, Style
from micbench.speech.babble.vocoder import Frames
from micbench.speech.corpus import RATE_HZ, Speaker
from micbench.speech.masks import with_noise
from micbench.speech.recognisers import Recogniser
from micbench.speech.training.attack_masks import MaskAttacker, train_mask_attacker
from micbench.speech.trials.targets import Sentence, Target, joined, open_targets

log = logging.getLogger(__name__)

# Each setting's step in the search, and its limits. The tracks and the pitch are left out: one voice at
# another pitch beats the search's briefly trained mask, and a fully trained one then removes it easily.
SETTINGS = {
    "tempo": (0.2, 0.8, 2.5),
    "range_db": (4, 10, 50),
    "flattening": (0.15, -0.5, 1),
    "contrast": (0.15, 0.5, 2),
    "colour": (0.1, 0, 1),
}
STEPS, LOWEST, HIGHEST = np.transpose([*SETTINGS.values(), *[(2, -20, 20)] * len(OCTAVES_HZ)])
PAIRS, SPEAKERS_AT_ONCE = 6, 4  # In each round.
MOST_WORDS = 3_000
WINDOW_S = 30  # What Whisper hears at once.
BABBLE_S = 10  # It repeats within the window, which saves time and tells Whisper nothing.
HELD_S = 60
FIRST_MASK_STEPS, LATER_MASK_STEPS = 400, 120


@dataclass(frozen=True, eq=False)
class _Case:
    """One speaker: a window of sentences, their converted voice, and other speech for the attacker."""

    sentences: list[Sentence]
    voice: Frames
    held: Audio

    @classmethod
    def of(cls, target: Target) -> _Case:
        sentences: list[Sentence] = []
        for sentence in target.sentences:
            if sum(said.audio.duration_s for said in (*sentences, sentence)) <= WINDOW_S:
                sentences.append(sentence)
        held = (
            Speaker(target.name, tuple(target.spare)).split(HELD_S)[0] if target.spare else target.enrolment
        )
        return cls(sentences, converted_speech([target.enrolment]), held)

    def babble(self, style: Style, seed: int) -> Audio:
        return sum_tracks(styled_tracks([self.voice], style), BABBLE_S, seed)

    def masked_by(self, babble: Audio) -> list[Audio]:
        """Each sentence in its own stretch of the babble, at 0 dB."""
        looped, mixes = np.resize(babble.samples, WINDOW_S * RATE_HZ), []
        for sentence in self.sentences:
            mixes.append(with_noise(sentence.audio, Audio(looped, RATE_HZ), 0))
            looped = looped[len(sentence.audio.samples) :]
        return mixes


def tune_style(speech: Path, work_dir: Path, recogniser: str, rounds: int) -> Style:
    """Search from the shipped style, or go on from the checkpoint in `work_dir`.

    Each round tries pairs of opposite changes on a few speakers, and moves toward the better of each pair.
    """
    judge = Recogniser(recogniser)
    if not judge.is_whisper:
        raise InputError(f"Tuning needs a Whisper model, which {recogniser} is not")
    cases = [case for case in map(_Case.of, open_targets(speech, MOST_WORDS)) if case.sentences]
    if not cases or not cases[0].sentences[0].text:
        raise InputError(f"{speech} has no transcribed sentence of up to {WINDOW_S} s to tune on")
    checkpoint, attacker = work_dir / "babble.pt", MaskAttacker()
    done, values = 0, _values(STYLES[DEFAULT_KIND])
    if checkpoint.exists():
        done, stored, weights = torch.load(checkpoint)
        values = np.array(stored)
        attacker.load_state_dict(weights)
    for turn in range(done, rounds):
        rng = np.random.default_rng(turn)
        some = [cases[at] for at in rng.permutation(len(cases))[:SPEAKERS_AT_ONCE]]
        changes = rng.choice([-1, 1], (PAIRS, len(values)))
        styles = [_style(values + sign * change * STEPS) for change in changes for sign in (1, -1)]
        # The attacker learns these very styles, so none can win by being unfamiliar.
        lessons = [
            (case.held, case.babble(style, 2 * turn))
            for style, case in zip(styles, some * len(styles), strict=False)
        ]
        train_mask_attacker(lessons, LATER_MASK_STEPS if turn else FIRST_MASK_STEPS, turn, attacker)
        shares = np.array([_shares_heard(judge, attacker, some, style, 2 * turn + 1) for style in styles])
        costs = np.log(shares).sum(axis=1)
        gains = costs[1::2] - costs[::2]
        stride = 1.5 * (1 - turn / rounds) + 0.4
        downhill = gains @ changes / (PAIRS * gains @ gains + 1e-12) ** 0.5
        values = (values + stride * downhill * STEPS).clip(LOWEST, HIGHEST)
        log.info("Round %d: %.1f %% heard, and %.1f %% behind the mask", turn + 1, *100 * shares.mean(axis=0))
        torch.save((turn + 1, values.tolist(), attacker.state_dict()), checkpoint.with_suffix(".part"))
        checkpoint.with_suffix(".part").replace(checkpoint)
    return _style(values)


def _values(style: Style) -> np.ndarray:
    return np.array([*(getattr(style, name) for name in SETTINGS), *style.octaves_db], float)


def _style(values: np.ndarray) -> Style:
    rounded = values.clip(LOWEST, HIGHEST).round(2).tolist()
    named = dict(zip(SETTINGS, rounded, strict=False))
    return replace(STYLES[DEFAULT_KIND], **named, octaves_db=tuple(rounded[len(SETTINGS) :]))


def _shares_heard(
    judge: Recogniser, attacker: MaskAttacker, cases: Sequence[_Case], style: Style, seed: int
) -> np.ndarray:
    """As the mix is, and after the attacker's ratio mask."""
    shares = []
    for case in cases:
        mixes = case.masked_by(case.babble(style, seed))
        text = " ".join(str(sentence.text) for sentence in case.sentences)
        cleaned = [attacker.separate(mix, "irm") for mix in mixes]
        shares.append([_share_heard(judge, joined(clips), text) for clips in (mixes, cleaned)])
    return np.mean(shares, axis=0)


@torch.inference_mode()
def _share_heard(judge: Recogniser, heard: Audio, text: str) -> float:
    """The mean probability that Whisper gives each piece of the text, when told the pieces before it.

    It varies far less than a count of words does, and babble cannot win by making Whisper give up.
    """
    tokenizer = judge.processor.tokenizer
    if getattr(judge.network.generation_config, "is_multilingual", False):
        tokenizer.set_prefix_tokens(language="en", task="transcribe")
    tokens = torch.tensor(tokenizer(" " + text.lower()).input_ids[:-1], device=judge.network.device)
    features = judge.features([heard.scaled(0.05 / heard.rms).samples.astype(np.float32)])
    first = len(tokenizer.prefix_tokens)
    logits = judge.network(features, decoder_input_ids=tokens[None, :-1]).logits[0, first - 1 :]
    return logits.float().softmax(-1).gather(1, tokens[first:, None]).mean().item()
