"""How loud babble is for people nearby, against distance (the MyBabble paper's Fig. 6).

The loudspeaker stands beside the emitter and moves with it. The meter sets the babble to --level at the
nearest distance, and then reads it and the background at each. The paper's earbuds gave 42 dB at 10 cm.
"""

from typing import Annotated

from pydantic import Field

from micbench.lab import Decibels, Metres, Report, Rig, Run, speech
from micbench.lab.speech import options

READING_S = 2


def measure(
    rig: Rig,
    distances_m: Annotated[tuple[Metres, ...], Field(min_length=1), "The distances to the meter"] = (
        0.1,
        0.25,
        0.5,
        1,
        2,
    ),
    level_db_spl: Annotated[
        Decibels, "The babble's A-weighted level at the nearest distance, in dB SPL"
    ] = 60,
    kinds: options.Kinds = ("mybabble", "dense"),
    repeats: Annotated[int, Field(ge=1, le=100), "How many readings to take at each distance"] = 9,
    corpus: options.Corpus = None,
    speaker: Annotated[str | None, "The speaker in whose voice the babble is. Without it, the first"] = None,
    talkers: options.Talkers = None,
    enrolment_s: options.Enrolment = options.ENROLMENT_S,
) -> None:
    distances = sorted(set(distances_m))
    rig.check(distances_m=distances)
    (target,) = speech.open_targets(corpus, 1, [speaker] if speaker else [], enrolment_s)
    babbles = {
        noise.name: noise.make(target, repeats * READING_S, rig.seed)
        for noise in speech.open_noises(kinds, [target], talkers)
    }
    gains = {
        kind: speech.set_level(rig, babble, level_db_spl, distances[0], talker=True)
        for kind, babble in babbles.items()
    }
    for distance_m in distances:
        for repeat in range(repeats):
            rig.read_meter(None, distance_m, seconds=READING_S, label="quiet", talker=True)
            for kind, babble in babbles.items():
                sound, tags = babble.cut(repeat * READING_S, READING_S).scaled(gains[kind]), {"noise": kind}
                rig.read_meter(sound, distance_m, seconds=READING_S, label="babble", tags=tags, talker=True)


def analyze(run: Run, report: Report) -> None:
    quiet = [reading for reading in run.readings if reading.label == "quiet"]
    babble = [reading for reading in run.readings if reading.label == "babble"]
    speech.report_disturbance(report, babble, quiet)
