"""How deep under noise `micbench score` finds its reference, and whether it ever finds a wrong one.

python -m tests.benchmarks.alignment --corpus LIBRISPEECH [--pairs 1000] [--trials 10]
"""

from functools import cache
from pathlib import Path

import click
import numpy as np
import soxr

from micbench.signals.audio import Audio
from micbench.speech.corpus import RATE_HZ, open_corpus
from micbench.speech.scoring.alignment import align
from micbench.speech.scoring.locating import MIN_STRENGTH, best_match, whitened
from micbench.speech.scoring.scores import EARLY_S, sdr_db
from micbench.speech.scoring.unscorable import Unscorable
from tests.speech.scoring.peers import speech_like_noise

LATE_S, LONG_S = 5, 30


@cache
def sound(utterance):
    return utterance.audio


def joined(utterances):
    return Audio(np.concatenate([sound(utterance).samples for utterance in utterances]), RATE_HZ).cut(
        0, LONG_S
    )


def print_false_matches(speakers, pairs, random):
    """Every second pair is two sentences of one speaker. Every twentieth is two stretches of 30 s."""
    strengths = []
    for number in range(pairs):
        first, second = random.choice(len(speakers), 2, replace=False)
        voices = speakers[first], speakers[first if number % 2 else second]
        halves = [random.permutation(voice.utterances[side::2]) for side, voice in enumerate(voices)]
        reference, recording = (joined(half) if number % 40 < 2 else sound(half[0]) for half in halves)
        strengths.append(
            best_match(whitened(reference, is_reference=True), whitened(recording)).spread_strength
        )
    print(
        f"{sum(np.array(strengths) >= MIN_STRENGTH)} false matches in {pairs} pairs. Strength: "
        f"median {np.median(strengths):.1f}, highest {max(strengths):.1f}, accepted from {MIN_STRENGTH}"
    )


def print_depth(speakers, trials, snrs_db, random):
    """30 s references. The recording starts 5 s late, and its clock is up to 100 ppm off."""
    print("| Noise | SNR, dB | Found within 1 ms | Wrong | Largest error of SDR, dB |\n|---|---|---|---|---|")
    for kind, snr_db in ((kind, snr_db) for kind in ("speech-shaped", "babble") for snr_db in snrs_db):
        found, wrong, errors_db = 0, 0, [0]
        for trial in range(trials):
            clean, *others = (joined(speakers[(trial + at) % len(speakers)].utterances) for at in range(7))
            babble = Audio(sum(other.samples / other.rms for other in others), RATE_HZ)
            noise = babble if kind == "babble" else speech_like_noise(clean, random)
            mixed = clean.samples + noise.samples * clean.rms / noise.rms * 10 ** (-snr_db / 20)
            late, pace = mixed[LATE_S * RATE_HZ :], 1 + random.uniform(-100e-6, 100e-6)
            try:
                aligned = align(clean, Audio(soxr.resample(late, RATE_HZ, 48_000 * pace), 48_000))
            except Unscorable:
                continue
            is_right = abs(aligned.offset_s + LATE_S * pace) < 0.001
            found, wrong = found + is_right, wrong + (not is_right)
            true_db = sdr_db(Audio(clean.samples[-len(late) :], RATE_HZ), Audio(late, RATE_HZ))
            errors_db.append(abs(sdr_db(aligned.reference, aligned.audio, early_s=EARLY_S) - true_db))
        print(f"| {kind} | {snr_db:g} | {found} of {trials} | {wrong} | {max(errors_db):.2f} |", flush=True)


@click.command(help=__doc__)
@click.option("--corpus", type=Path)
@click.option("--pairs", default=1000, show_default=True)
@click.option("--trials", default=10, show_default=True)
@click.option("--snr", "snrs_db", multiple=True, default=[-25.0, -30.0], show_default=True)
def main(corpus, pairs, trials, snrs_db):
    speakers, random = list(open_corpus(corpus).speakers.values()), np.random.default_rng(0)
    if trials:
        print_depth(speakers, trials, snrs_db, random)
    if pairs:
        print_false_matches(speakers, pairs, random)


if __name__ == "__main__":
    main()
