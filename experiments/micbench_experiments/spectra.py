"""Long-time average spectra, and how they correlate within and between speakers (the NEC paper's Figs. 4, 5).

A spectrum is the mean magnitude over 20 ms frames (its equation 1).
"""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from micbench.lab import Audio, InputError, Report, speech
from micbench.lab.speech import options

FRAME = 320  # 20 ms at the corpus's 16 kHz.
FREQUENCY_HZ = np.fft.rfftfreq(FRAME, 1 / 16_000)
Several = Annotated[int, Field(ge=2, le=100)]


def long_time_spectrum(audio: Audio) -> np.ndarray:
    frames = audio.samples[: len(audio.samples) // FRAME * FRAME].reshape(-1, FRAME) / audio.rms
    return abs(np.fft.rfft(frames * np.hanning(FRAME))).mean(axis=0)


def compute(
    report: Report,
    speakers: Annotated[Several, "How many speakers to compare"] = 4,
    utterances: Annotated[Several, "How many recordings of each speaker to use"] = 10,
    corpus: options.Corpus = None,
) -> None:
    source = speech.open_corpus(corpus)
    able = [speaker for speaker in source.speakers.values() if len(speaker.utterances) >= 2]
    if len(able) < 2:
        raise InputError(f"{source.label} needs two speakers with two recordings each")
    chosen = [
        able[at]
        for at in sorted(np.random.default_rng(report.run.header.seed).permutation(len(able))[:speakers])
    ]
    names, spectra = [], []
    for utterance in (spoken for speaker in chosen for spoken in speaker.utterances[:utterances]):
        audio = utterance.audio
        if len(audio.samples) < FRAME or not audio.rms:
            raise InputError(f"{utterance.path} is silent, or shorter than 20 ms")
        names.append(utterance.speaker)
        spectra.append(long_time_spectrum(audio))
    whose, correlation = np.array(names), np.corrcoef(spectra)
    same, apart = whose[:, None] == whose, ~np.eye(len(whose), dtype=bool)
    groups = [(speaker.name, whose == speaker.name) for speaker in chosen] + [
        ("all", np.full(len(whose), True))
    ]
    rows = pd.DataFrame(
        {
            "speaker": name,
            "utterances": its.sum(),
            "within_speaker": correlation[its][(same & apart)[its]].mean(),
            "between_speakers": correlation[its][~same[its]].mean(),
            "highest_between": correlation[its][~same[its]].max(),
        }
        for name, its in groups
    )
    notes = [
        f"Mean Pearson correlation between utterances of {source.label}.",
        "The paper has 0.96 within a speaker, and generally below 0.75 between speakers.",
        "A speaker's microphone and room are part of the spectrum, so they too can tell speakers apart.",
    ]
    report.table("spectra", rows, title="Correlation of long-time spectra", notes=notes)

    caption = "Each line is a speaker's mean, and its band spans that speaker's recordings."
    with report.axes(
        "spectra", "Long-time spectra", "Frequency (Hz)", "Magnitude (dB)", caption=caption
    ) as axes:
        for name, its in groups[:-1]:
            curves_db = 20 * np.log10(np.array(spectra)[its] + 1e-6)
            (line,) = axes.plot(FREQUENCY_HZ, curves_db.mean(axis=0), label=name)
            axes.fill_between(
                FREQUENCY_HZ, curves_db.min(0), curves_db.max(0), color=line.get_color(), alpha=0.15, lw=0
            )
    title, caption = "Correlation between utterances", "Each cell compares the spectra of two recordings."
    with report.axes("correlation", title, "Speaker", "Speaker", caption=caption) as axes:
        axes.figure.colorbar(axes.imshow(correlation, vmax=1), ax=axes)
        middles = [np.flatnonzero(its).mean() for _, its in groups[:-1]]
        axes.set_xticks(middles, [speaker.name for speaker in chosen])
        axes.set_yticks(middles, [speaker.name for speaker in chosen])
        axes.grid(False)
