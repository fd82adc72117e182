"""Shadows on an ideal channel, and their cost: python tests/benchmarks/nec_ideal.py --corpus DIR"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time
import timeit
from pathlib import Path

import click
import numpy as np
import pandas as pd

from micbench.analysis.intervals import bootstrap_interval
from micbench.signals.audio import Audio
from micbench.signals.limiter import at_limited_level
from micbench.speech.corpus import open_corpus
from micbench.speech.defences import shadow
from micbench.speech.encoder import enrol
from micbench.speech.masks import a_weighted_rms
from micbench.speech.nec.scramble import recover
from micbench.speech.nec.selector import Selector
from micbench.speech.nec.shadow_level import MOST_RMS
from micbench.speech.nec.timing import stage_times_ms
from micbench.speech.scoring.scores import sdr_db
from micbench.speech.spectra import HOP


def recorded(mix, references, strategy):
    return Audio(mix.samples + shadow(mix, references, strategy).samples, mix.rate_hz)


def figures(mixture):
    mix, target, other = mixture.mixed, mixture.target, mixture.other
    references = mixture.target_references
    heard = {name: recorded(mix, references, name) for name in ("cancel", "overshadow", "white", "scramble")}
    heard["scramble, recovered"] = recover(heard["scramble"])
    heard["cancel, other talker enrolled"] = recorded(mix, mixture.other_references, "cancel")
    row = {}
    for name, rate_hz in (("cancel, mix at 48 kHz", 48_000), ("cancel, mix at 8 kHz", 8_000)):
        recording = recorded(mix.at_rate(rate_hz), references, "cancel")
        for talker, clean in (("target", target.at_rate(rate_hz)), ("other", other.at_rate(rate_hz))):
            change_db = sdr_db(clean, recording) - sdr_db(clean, mix.at_rate(rate_hz))
            row[f"{name}: {talker}'s SDR changes by"] = change_db
    for name, recording in heard.items():
        row[f"{name}: target's SDR changes by"] = sdr_db(target, recording) - sdr_db(target, mix)
        row[f"{name}: other's SDR changes by"] = sdr_db(other, recording) - sdr_db(other, mix)
    row["cancel, target absent: other's SDR"] = sdr_db(other, recorded(other, references, "cancel"))
    limited = at_limited_level(shadow(mix, references), MOST_RMS).samples
    for talker, clean in (("target", target), ("other", other)):
        row[f"overshadow at its highest level: % correlation with the {talker}"] = (
            100 * np.corrcoef(limited, clean.samples)[0, 1]
        )
    row["the target's power over its A-weighted level"] = 20 * np.log10(target.rms / a_weighted_rms(target))
    left = recorded(target, references, "cancel")
    row["cancel, target alone: level changes by"] = 20 * np.log10(left.rms / target.rms)
    return row


def print_separation(mixtures):
    rows = pd.DataFrame(map(figures, mixtures))
    print("| dB | Median | 95 % interval | 10th to 90th percentile |\n|---|---|---|---|")
    for name, values in rows.items():
        spans = [*bootstrap_interval(np.median, values), *np.percentile(values, [10, 90])]
        print("| {} | {:.1f} | {:.1f} to {:.1f} | {:.1f} to {:.1f} |".format(name, values.median(), *spans))
    wrong = (rows["cancel: target's SDR changes by"] > rows["cancel: other's SDR changes by"]).mean()
    print(f"\n`cancel` favours the wrong talker in {wrong:.1%} of {len(rows)} mixtures.")


def print_encoder(speakers):
    enrolled = np.array([enrol(speaker.enrolment) for speaker in speakers])
    trials = [(i, test) for i, speaker in enumerate(speakers) for test in speaker.tests[:10]]
    cosines = np.array([enrolled @ enrol([test.audio.cut(0, 3)]) for _, test in trials])
    same = np.eye(len(speakers), dtype=bool)[[i for i, _ in trials]]
    equal_error = min(max((cosines[same] < t).mean(), (cosines[~same] >= t).mean()) for t in cosines[same])
    print(
        f"Encoder, {len(trials)} clips of 3 s: equal error rate {equal_error:.1%}, "
        f"top-1 {np.mean(cosines.argmax(1) == same.argmax(1)):.1%}, "
        f"mean cosine {cosines[same].mean():.2f} (same speaker), {cosines[~same].mean():.2f} (others).\n"
    )


def print_costs(mixture):
    stream, blocks = (
        Selector(mixture.target_references).stream(),
        mixture.mixed.cut(0, 1).samples.reshape(-1, HOP),
    )
    blocks_s = timeit.repeat(
        lambda: list(map(stream.push, blocks)), timer=time.process_time, number=1, repeat=21
    )
    times_ms = stage_times_ms(mixture, 7) | {"selector, 20 ms blocks": 1e3 * np.median(blocks_s)}
    print("| Stage | CPU ms per second of audio |\n|---|---|")
    for name, time_ms in times_ms.items():
        print(f"| {name} | {time_ms:.1f} |")


@click.command()
@click.option("--corpus", type=Path, help="Speakers the models never heard. [default: built-in sentences]")
@click.option("--mixtures", "count", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(corpus, count, seed):
    speech = open_corpus(corpus)
    mixtures = speech.mixtures(count, seed)
    print(f"{speech.label}: {len(speech.speakers)} speakers, two talkers at 0 dB, ideal channel\n")
    print_separation(mixtures)
    print_encoder(list(speech.speakers.values()))
    print_costs(mixtures[0])


if __name__ == "__main__":
    main()
