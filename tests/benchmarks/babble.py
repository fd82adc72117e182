"""Babble's figures on an ideal channel: python tests/benchmarks/babble.py --help"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import hashlib
import time
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import click
import numpy as np
import pandas as pd

from micbench.analysis.intervals import bootstrap_interval, ratio_of_sums
from micbench.signals.audio import Audio
from micbench.speech.babble.babbler import KINDS, Babbler, babble
from micbench.speech.babble.converter import Converter
from micbench.speech.babble.vocoder import analyse
from micbench.speech.corpus import RATE_HZ, Speaker, Utterance, open_corpus
from micbench.speech.encoder import enrol
from micbench.speech.masks import a_weighted_rms, with_noise
from micbench.speech.recognisers import Recogniser
from micbench.speech.scoring.scores import stoi
from micbench.speech.scoring.words import count_words

ENROLMENT_S = 30
PAPER_STOI = {-5: 0.53, -3: 0.58, 0: 0.65, 5: 0.77, 10: 0.86}


@dataclass(frozen=True, eq=False)
class Target:
    seed: int
    enrolment: Audio
    tests: list[Utterance]
    spare: list[Utterance]
    """All that is not tested."""
    strangers: dict[str, Babbler]

    @cache  # noqa: B019
    def noise(self, kind, seconds, seed):
        if kind == "own voice":  # What a perfect conversion would give: the target's other recordings.
            rng, speech = np.random.default_rng(seed), joined(self.spare, 120).samples
            starts = (np.arange(8) + rng.random(8) / 2) * len(speech) // 8
            tracks = speech.take(starts.astype(int)[:, None] + np.arange(seconds * RATE_HZ), mode="wrap")
            return Audio(tracks.sum(axis=0), RATE_HZ)
        if kind in self.strangers:
            return self.strangers[kind].make(seconds, seed)
        return babble(seconds, [self.enrolment], kind, seed)

    def mixes(self, kind, snr_db):
        utterances = self.tests
        if kind == "none":
            return [each.audio for each in utterances]
        starts_s = np.cumsum([0, *(each.duration_s for each in utterances)])
        noise = self.noise(kind, int(starts_s[-1]) + 1, self.seed)
        return [
            with_noise(each.audio, noise.cut(start_s, each.duration_s), snr_db)
            for each, start_s in zip(utterances, starts_s, strict=False)
        ]


def joined(utterances, seconds):
    return Speaker("", tuple(utterances)).split(seconds)[0]


def choose_targets(corpus, skip, words, talkers):
    speakers = [speaker for name, speaker in corpus.speakers.items() if name not in skip]
    strangers = {
        "generic": Babbler([], "generic", corpus=talkers),
        "generic, built in": Babbler([], "generic"),
    }
    targets, wanted = [], 0
    for seed, speaker in enumerate(speakers):
        enrolment, rest = speaker.split(ENROLMENT_S)
        tests, wanted = [], wanted + words / len(speakers)
        for utterance in reversed(rest):
            if wanted > 0 and utterance.text:
                tests.append(utterance)
                wanted -= count_words(utterance.text, "").words
        spare = [each for each in speaker.utterances if each not in tests]
        targets += [Target(seed, enrolment, tests, spare, strangers)] * bool(tests)
    return targets


def transcribed(recogniser, clips, targets, folder):
    """What was said and what was heard. With a folder, no recording is transcribed twice."""
    key = hashlib.sha256(f"{recogniser.name} {recogniser.network.dtype}".encode())
    for clip in clips:
        key.update(clip.samples.tobytes())
    stored = folder / f"{key.hexdigest()[:24]}.txt" if folder else None
    if stored and stored.exists():
        heard = stored.read_text("utf-8").split("\n")
    else:
        heard = recogniser.transcribe_all(clips)
        if stored:
            folder.mkdir(parents=True, exist_ok=True)
            stored.write_text("\n".join(heard), "utf-8")
    return [utterance.text for target in targets for utterance in target.tests], heard


def counted(said, heard):
    return pd.DataFrame(asdict(count_words(*pair)) for pair in zip(said, heard, strict=True))


def pooled(above, below, form):
    low, high = bootstrap_interval(ratio_of_sums, above, below)
    return f"{above.sum() / below.sum():{form}} ({low:{form}}–{high:{form}})"


def cell(said, heard):
    """Chance is what the transcripts recover of other sentences, of about the same length."""
    counts, order = counted(said, heard), np.argsort([len(text) for text in said])
    chance = counted([said[at] for at in order[1:]], [heard[at] for at in order[:-1]])
    return (
        f"{pooled(100 * counts.hits, counts.words, '.0f')}, "
        f"WER {100 * counts.errors.sum() / counts.words.sum():.0f}, "
        f"chance {100 * chance.hits.sum() / chance.words.sum():.0f}"
    )


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def all_mixes(targets, kind, snr_db):
    return [mix for target in targets for mix in target.mixes(kind, snr_db)]


def words_part(targets, recognisers, folder, snrs_db, rivals, **_):
    kinds = ("generic", *rivals)
    row("Recogniser", "SNR, dB", *kinds, *(f"{kind} / generic" for kind in rivals))
    for recogniser in recognisers():
        for snr_db in snrs_db:
            texts = [
                transcribed(recogniser, all_mixes(targets, kind, snr_db), targets, folder) for kind in kinds
            ]
            generic, *others = (counted(*pair).hits for pair in texts)
            ratios = (pooled(hits, generic, ".2f") for hits in others)
            row(recogniser.name, snr_db, *(cell(*pair) for pair in texts), *ratios)


def controls_part(targets, recognisers, folder, **_):
    kinds = ("none", "own voice", "generic, built in")
    row("At 0 dB", *kinds)
    for recogniser in recognisers():
        row(
            recogniser.name,
            *(cell(*transcribed(recogniser, all_mixes(targets, kind, 0), targets, folder)) for kind in kinds),
        )


def stoi_part(targets, **_):
    clean = all_mixes(targets, "none", 0)
    row(
        "STOI at",
        *(f"{snr_db} dB" for snr_db in PAPER_STOI),
        "95 % interval",
        "power, less the speech's",
        "A-weighted",
    )
    row("the paper's babble", *PAPER_STOI.values(), "", "", "")
    for kind in ("generic, built in", *KINDS):
        scores = np.array(
            [list(map(stoi, clean, all_mixes(targets, kind, snr_db), strict=True)) for snr_db in PAPER_STOI]
        )
        doubt = 1.96 * scores.std(axis=1).max() / np.sqrt(len(clean))
        noises = [
            Audio(mix.samples - said.samples, RATE_HZ)
            for said, mix in zip(clean, all_mixes(targets, kind, 0), strict=True)
        ]
        excess_db = [
            20 * np.log10([noise.rms / said.rms, a_weighted_rms(noise) / a_weighted_rms(said)])
            for said, noise in zip(clean, noises, strict=True)
        ]
        row(
            kind,
            *(f"{mean:.2f}" for mean in scores.mean(axis=1)),
            f"±{doubt:.3f}",
            *(f"{mean_db:+.1f} dB" for mean_db in np.mean(excess_db, axis=0)),
        )


def voice_part(targets, teacher, **_):
    """Against speech that neither enrolment nor conversion has seen."""

    def log_pitch(audio):
        pitch_hz = analyse(audio).pitch_hz
        return np.log2(np.median(pitch_hz[pitch_hz > 0]))

    embed = {"d-vector cosine": lambda audio: enrol([audio])}
    if teacher:
        import torch

        from micbench.speech.training.teacher import Teacher

        net = Teacher(teacher).requires_grad_(False)
        embed["Resemblyzer cosine"] = lambda audio: (
            net(torch.tensor(audio.samples).reshape(3, -1)).mean(0).numpy()
        )
    likeness = {name: [] for name in (*embed, "semitones apart, negated")}
    for target in targets:
        converter = Converter([target.enrolment])
        theirs = joined(target.tests, 9).cut(0, 9)
        for source in open_corpus().speakers.values():
            speech = source.split(18)[0]
            voices = converter.convert(speech.cut(0, 9)), theirs, speech.cut(9, 9)
            for name, vector_of in embed.items():
                converted, *others = (vector / np.linalg.norm(vector) for vector in map(vector_of, voices))
                likeness[name].append(np.array(others) @ converted)
            converted, *others = map(log_pitch, voices)
            likeness["semitones apart, negated"].append(-12 * np.abs(np.array(others) - converted))
    row("Converted speech", "to the target", "to the source", "closer to the target")
    for name, pairs in likeness.items():
        pairs = np.array(pairs)
        doubts = 1.96 * pairs.std(axis=0) / np.sqrt(len(pairs))
        means = (f"{mean:.2f} ± {doubt:.2f}" for mean, doubt in zip(pairs.mean(axis=0), doubts, strict=True))
        row(name, *means, f"{(pairs[:, 0] > pairs[:, 1]).sum()} of {len(pairs)}")


def speed_part(targets, **_):
    row("A minute of babble, with enrolment", "CPU s")
    for kind in ("mybabble", "dense", "generic"):  # The first also analyses the built-in speech.
        start_s = time.process_time()
        babble(60, [targets[0].enrolment], kind)
        row(kind, f"{time.process_time() - start_s:.1f}")


PARTS = {
    "speed": speed_part,
    "voice": voice_part,
    "stoi": stoi_part,
    "words": words_part,
    "controls": controls_part,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--corpus", type=Path, required=True, help="The targets, each with over 30 s of transcribed speech."
)
@click.option("--skip", multiple=True, help="A speaker to leave out.")
@click.option("--talkers", type=Path, help="Other speakers, for generic babble. Built-in speech without it.")
@click.option("--words", default=1000, help="Reference words in each cell.")
@click.option("--recogniser", "models", multiple=True, default=["whisper", "wav2vec2"])
@click.option("--snr", "snrs_db", multiple=True, default=[0, 5])
@click.option(
    "--kind", "rivals", multiple=True, default=KINDS[1:], help="A kind whose words to compare with generic's."
)
@click.option("--teacher", type=Path, help="Resemblyzer's pretrained.pt, for a second opinion on the voice.")
@click.option("--cache", "folder", type=Path, help="Where to keep transcripts.")
def main(parts, corpus, skip, talkers, words, models, **options):
    targets = choose_targets(open_corpus(corpus), skip, words, talkers and open_corpus(talkers))
    said = [count_words(each.text, "").words for target in targets for each in target.tests]
    print(f"{len(targets)} speakers, {len(said)} sentences, {sum(said)} words. Cells: % recovered.")
    for part in parts or PARTS:
        print()
        PARTS[part](
            targets,
            recognisers=lambda: map(Recogniser, models),
            **options,
        )


if __name__ == "__main__":
    main()
