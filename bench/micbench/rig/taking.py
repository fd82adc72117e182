"""One take: play, record on all phones, check each recording, and try again for those that failed."""

import os
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from micbench.analysis.validation import LASTING_FAULTS, check_clip
from micbench.rig.drivers.hardware import retried
from micbench.rig.recorders import Recorders
from micbench.runs.records import OK, Clip
from micbench.signals.audio import Audio
from micbench.signals.timeline import Timeline
from micbench_devices.recorder import PhoneError, Recording

TAKE_ATTEMPTS = 3
NOT_ATTACHED = Clip("not attached", "it records with its own app: add the file with `micbench attach`")

# From the attempt's number, and a call that starts the phones.
Play = Callable[[int, Callable[[], None]], Timeline]


def _record(
    recorders: Recorders, names: Sequence[str], attempt: int, play: Play
) -> tuple[Timeline, dict[str, Recording | PhoneError]]:
    recorders.get_ready(names)
    try:
        timeline = play(attempt, recorders.start)
    except Exception:
        recorders.stop()
        raise
    return timeline, recorders.stop(timeline)


def _judge(timeline: Timeline, result: Recording | PhoneError) -> Clip:
    if isinstance(result, PhoneError):
        return Clip(result.status, str(result))
    return replace(check_clip(Audio(result.samples, result.rate_hz), timeline), settings=result.settings)


def record_take(
    recorders: Recorders, names: Sequence[str], play: Play, already_failing: Collection[str]
) -> tuple[tuple[Timeline, ...], dict[str, Clip], dict[str, Audio]]:
    """Returns each attempt's timeline, and each phone's last clip and audio.

    A phone that also failed the take before gets one try, so that it does not triple the others' bench time.
    """
    clips = dict.fromkeys(names, NOT_ATTACHED)
    timelines: list[Timeline] = []
    audio: dict[str, Audio] = {}
    pending = [name for name in names if name in recorders]
    for attempt in range(TAKE_ATTEMPTS):
        timeline, results = retried(partial(_record, recorders, pending, attempt, play))
        timelines.append(timeline)
        with ThreadPoolExecutor(os.cpu_count()) as pool:  # The bench waits for this.
            verdicts = pool.map(partial(_judge, timeline), results.values())
        for (name, result), clip in zip(results.items(), verdicts, strict=True):
            clips[name] = replace(clip, attempt=attempt)
            audio.pop(name, None)
            if isinstance(result, Recording) and len(result.samples):
                audio[name] = Audio(result.samples, result.rate_hz)
        pending = [name for name in pending if clips[name].status not in (OK, *LASTING_FAULTS)]
        if all(name in already_failing for name in pending):
            break
    return tuple(timelines), clips, audio
