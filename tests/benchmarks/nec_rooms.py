"""The selector in measured rooms: python tests/benchmarks/nec_rooms.py ROOMS --corpus DIR

ROOMS holds impulse responses measured at 1.5 m. Files whose names agree up to the first "_" are one room.
The talkers get different responses where a room has several, and otherwise the same one, which is harder.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy.signal import fftconvolve

from micbench.analysis.intervals import bootstrap_interval
from micbench.signals.audio import Audio, read_channels
from micbench.speech.corpus import RATE_HZ, open_corpus
from micbench.speech.corpus_files import audio_files
from micbench.speech.nec.selector import Selector
from micbench.speech.networks import WEIGHTS_DIR
from micbench.speech.scoring.scores import sdr_db

MEASURED_AT_M, NEAR_M, DIRECT_S = 1.5, 0.4, 0.0025


def read_rooms(folder):
    rooms = defaultdict(list)
    for path in audio_files(folder):
        rooms[path.name.partition("_")[0]].append(read_channels(path)[0].loaded().at_rate(RATE_HZ).samples)
    return rooms


def heard(sound, response, distance_m=MEASURED_AT_M):
    """At the sound's own power. Nearer, the direct sound grows against everything after its first 2.5 ms."""
    response = response.copy()
    response[abs(response).argmax() + round(DIRECT_S * RATE_HZ) :] *= distance_m / MEASURED_AT_M
    arrived = Audio(fftconvolve(sound.samples, response)[: len(sound.samples)], RATE_HZ)
    return arrived.scaled(sound.rms / arrived.rms)


def changes_db(selector, target, other):
    """How far `cancel` lowers the target and raises the other talker, each as it reaches the microphone."""
    mix = Audio(target.samples + other.samples, RATE_HZ)
    left = Audio(mix.samples - selector.target(mix).samples, RATE_HZ)
    return sdr_db(target, mix) - sdr_db(target, left), sdr_db(other, left) - sdr_db(other, mix)


def measure(mixtures, rooms, weights):
    rng, names = np.random.default_rng(0), list(rooms)
    for index, mixture in enumerate(mixtures):
        room, elsewhere = names[index % len(names)], names[(index + 1) % len(names)]
        first, second = rng.choice(len(rooms[room]), 2, replace=len(rooms[room]) == 1)
        other = heard(mixture.other, rooms[room][second])
        enrolments = {
            "close": mixture.target_references,
            "another room": [heard(clip, rooms[elsewhere][0]) for clip in mixture.target_references],
        }
        for enrolment, references in enrolments.items():
            selector = Selector(references, weights)
            for distance_m in (NEAR_M, MEASURED_AT_M):
                target = heard(mixture.target, rooms[room][first], distance_m)
                yield enrolment, distance_m, room, *changes_db(selector, target, other)


def cell(values):
    return "{:.1f} ({:.1f}–{:.1f})".format(values.median(), *bootstrap_interval(np.median, values))


@click.command()
@click.argument("folder", metavar="ROOMS", type=Path)
@click.option("--corpus", type=Path, help="Speakers the models never heard. [default: built-in sentences]")
@click.option("--mixtures", "count", default=200, show_default=True)
@click.option("--weights", type=Path, default=WEIGHTS_DIR / "selector.onnx", help="[default: the shipped]")
def main(folder, corpus, count, weights):
    rooms = read_rooms(folder)
    columns = ["enrolment", "target_m", "room", "lowered_db", "raised_db"]
    rows = pd.DataFrame(measure(open_corpus(corpus).mixtures(count), rooms, weights), columns=columns)
    print(f"{count} mixtures at 0 dB in {len(rooms)} rooms, the other talker at {MEASURED_AT_M} m\n")
    print("| Enrolment | Target at (m) | Target lowered (dB) | Other raised (dB) | Wrong talker |")
    for (enrolment, target_m), group in rows.groupby(["enrolment", "target_m"], sort=False):
        wrong = (group.lowered_db + group.raised_db < 0).mean()
        print(
            f"| {enrolment} | {target_m} | {cell(group.lowered_db)} | {cell(group.raised_db)} | {wrong:.0%} |"
        )
    by_room = rows[rows.enrolment == "close"].groupby(["target_m", "room"])[columns[3:]].median()
    print(f"\n{by_room.round(1)}")


if __name__ == "__main__":
    main()
