"""SDR beside mir_eval and fast_bss_eval, and STOI beside pystoi."""

import time
import timeit
import warnings

import fast_bss_eval
import mir_eval
import numpy as np
import pystoi

from micbench.signals.audio import Audio
from micbench.speech.corpus import open_corpus
from micbench.speech.scoring.scores import sdr_db, stoi
from tests.benchmarks.rows import Row


def cpu_ms(work):
    return 1000 * np.median(timeit.repeat(work, timer=time.process_time, number=1, repeat=9))


def compare(seconds):
    talkers = list(open_corpus().speakers.values())
    clean, other = (talker.split(seconds)[0].samples.astype(float) for talker in talkers[:2])
    heard = clean + other
    pair = Audio(clean, 16_000), Audio(heard, 16_000)
    ours = {"SDR": lambda: sdr_db(*pair), "STOI": lambda: stoi(*pair)}
    for score, peer, theirs, least_ratio in [
        ("SDR", "mir_eval", lambda: mir_eval.separation.bss_eval_sources(clean, heard)[0][0], 8),
        ("SDR", "fast_bss_eval", lambda: fast_bss_eval.sdr(clean[None], heard[None])[0], 3),
        ("STOI", "pystoi", lambda: pystoi.stoi(clean, heard, 16_000), None),
    ]:
        agree = abs(theirs() - ours[score]()) < 1e-5
        work = f"{score} of {seconds} s, CPU"
        yield Row(work, cpu_ms(ours[score]), "ms", peer, cpu_ms(theirs), least_ratio, is_right=agree)


def rows():
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return [*compare(3), *compare(30)]
