"""What each stage of NEC costs on one core of this computer."""

import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from micbench.rig.drivers.modulators import ARB_RATE_HZ
from micbench.signals.audio import Audio
from micbench.signals.modulation import modulate
from micbench.speech.corpus import Mixture
from micbench.speech.encoder import D_VECTOR, enrol
from micbench.speech.installed import has_extra
from micbench.speech.nec.live import BLOCK_S
from micbench.speech.nec.live_shadow import LiveShadow
from micbench.speech.nec.selector import Selector
from micbench.speech.networks import network

FULL_SIZE = ("the paper's selector", "VoiceFilter-sized network")
MIN_TIMED_S = 0.1  # Windows counts processor time in steps of 16 ms.

Stages = Iterator[tuple[str, Callable[[], object]]]


def stage_times_ms(mixture: Mixture, repeats: int, *, full_size: bool = True) -> dict[str, float]:
    """Each stage's processor time for a second of the `mixture`, as the median of `repeats` timings.

    `full_size` adds the paper's networks, if the `train` extra is installed.
    """
    second = mixture.mixed.cut(0.5, 1)
    times_ms = {name: _time_ms(work, repeats) for name, work in _our_stages(mixture, second)}
    if full_size and has_extra("train"):
        times_ms |= {name: _time_ms(work, repeats) for name, work in _full_size_stages(second)}
    return times_ms


def _time_ms(work: Callable[[], object], repeats: int) -> float:
    number = int(MIN_TIMED_S / timeit.timeit(work, number=1)) + 1
    return (
        1e3
        * float(np.median(timeit.repeat(work, timer=time.process_time, number=number, repeat=repeats)))
        / number
    )


def _our_stages(mixture: Mixture, second: Audio) -> Stages:
    selector, live = Selector(mixture.target_references), LiveShadow(mixture.target_references, 48_000)
    blocks = np.split(second.at_rate(48_000).samples, round(1 / BLOCK_S))
    yield "encoder", lambda: enrol([second])
    yield "selector", lambda: selector.target(second)
    yield "selector, live", lambda: list(map(live, blocks))
    yield "modulation", lambda: modulate(second, 27_200, ARB_RATE_HZ)


def _full_size_stages(second: Audio) -> Stages:
    """Untrained, since weights do not change the time, and on the same runtime as ours."""
    import torch

    from micbench.speech.training.paper import PaperSelector, VoiceFilterSized, export_full_size, magnitudes

    mixed = magnitudes(torch.from_numpy(second.samples)[None].float()).numpy()
    inputs = {"mixed": mixed, "d_vector": np.zeros((1, D_VECTOR), np.float32)}
    for name, model in zip(FULL_SIZE, (PaperSelector(), VoiceFilterSized()), strict=True):
        with tempfile.TemporaryDirectory() as folder:
            export_full_size(model, Path(folder, "model.onnx"))
            session = network.__wrapped__(Path(folder, "model.onnx"))  # Uncached: it is large.
        yield name, lambda: session.run(None, inputs)  # noqa: B023 (timed before the next is made)
