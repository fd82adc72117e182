"""What a listening page does to a run's audio, and how often the intervals hold for scripted listeners.

python -m tests.benchmarks.listening RUN
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit

from micbench.analysis.levels import heard
from micbench.lab import Run
from micbench.speech.listening.page import encoded, loudness_lufs
from micbench.speech.scoring.scores import stoi
from tests.speech.listening.listeners import alone, decoded, key_of, sheet, summary_of, takes_of

STUDIES = 200


def audio_changes(run):
    stoi_changes, loudness = [], []
    with tempfile.TemporaryDirectory() as folder:
        for take in (each for each in run.takes if "target" in each.entry.sounds):
            for phone in take.valid_phones:
                before, target = heard(take, phone), take.sound("target")
                after = decoded(encoded(before), Path(folder)).cut(0, before.duration_s)
                stoi_changes.append(stoi(target, after) - stoi(target, before))
                loudness.append(loudness_lufs(after))
    print(f"{len(loudness)} clips: STOI changes by at most {np.abs(stoi_changes).max():.4f}")
    print(f"loudness {min(loudness):.2f} to {max(loudness):.2f} LUFS")


def coverage(listeners, sentences):
    """Listeners and sentences both differ, by 0.7 in log odds, around a true share of one half."""
    key, rng, held = key_of(takes_of(alone(sentences))), np.random.default_rng(0), 0
    for _ in range(STUDIES):
        ease, sheets = rng.normal(0, 0.7, sentences), []
        for listener, skill in enumerate(rng.normal(0, 0.7, listeners), 1):

            def reply(clip, odds=ease + skill):
                return " ".join(w for w in clip.text.split() if rng.random() < expit(odds[clip.take // 2])), 3

            sheets.append(sheet(key, listener, reply))
        row = summary_of(key, sheets).loc["off"]
        held += row.recovered_low_percent <= 50 <= row.recovered_high_percent
    print(f"{listeners} listeners, {sentences} sentences: the interval held in {held} of {STUDIES} studies")


if __name__ == "__main__":
    audio_changes(Run(sys.argv[1]))
    coverage(6, 10)
    coverage(10, 20)
