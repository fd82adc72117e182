"""What each stage costs for a second of audio, on one core of this computer (the NEC paper's Table II).

With the train extra, the paper's selector and a VoiceFilter-sized network are timed too.
"""

import platform
from typing import Annotated

import pandas as pd

from micbench.lab import Report, speech
from micbench.lab.speech import options

# The paper's Table II: on a 1080 Ti, and on a Raspberry Pi 4.
PAPER_MS = {
    "encoder": (0.467, 12.7),
    "modulation": (11.96, 11.96),
    "the paper's selector": (1.51, 293.7),
    "VoiceFilter-sized network": (3.65, 446.2),
}


def compute(
    report: Report, repeats: Annotated[options.Count, "How many times to time each stage"] = 5
) -> None:
    times_ms = speech.stage_times_ms(speech.open_corpus().mixtures(1)[0], repeats)
    rows = pd.DataFrame(
        [(stage, times_ms.get(stage), *PAPER_MS.get(stage, (None, None))) for stage in times_ms | PAPER_MS],
        columns=["stage", "here_ms", "paper_on_a_gpu_ms", "paper_on_a_pi_ms"],
    )
    notes = [
        f"Processor time on {platform.processor() or platform.machine()}, the median of {repeats}.",
        "Live is the selector with its resampling, in 10 ms blocks. Modulation is for an upload at 250 kHz; "
        "through Modulation In the generator does it.",
    ]
    if PAPER_MS.keys() - times_ms.keys():
        notes.append('The empty rows need the train extra: pip install ".[train]"')
    shown = rows.set_axis(
        ["Stage", "Here (ms)", "Paper, GPU (ms)", "Paper, Raspberry Pi (ms)"], axis="columns"
    )
    report.table("timing", rows, title="Time for a second of audio", notes=notes, shown=shown)
    with report.axes("timing", "Time for a second of audio", "Processor time (ms)", "") as axes:
        axes.bar_label(axes.barh(list(times_ms)[::-1], list(times_ms.values())[::-1]), fmt=" %.1f")
