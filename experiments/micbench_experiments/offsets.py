"""How much delay and how much gain a shadow tolerates, on an ideal channel (the NEC paper's Fig. 9).

The recording is a × mix + the delayed shadow (its equation 11), where the shadow has its own talkers' scale:
a = 1 is what cancel needs, and a = 0.5 is overshadow as it is usually played.
"""

from typing import Annotated

import pandas as pd
from pydantic import Field

from micbench.lab import Audio, Report, speech
from micbench.lab.speech import Mixture, options

USUAL_A = {"overshadow": 0.5, "cancel": 1.0}
DELAYS_MS = (0, 0.1, 0.25, 1, 10, 50, 100, 300, 500)
Milliseconds = Annotated[float, Field(ge=0, le=1000)]
Ratio = Annotated[float, Field(gt=0, le=100)]


def scores(mixture: Mixture, shadow: Audio, a: float, delay_ms: float) -> dict[str, float]:
    mix, delay_s = mixture.mixed, delay_ms / 1e3
    heard = Audio(a * mix.samples + shadow.cut(-delay_s, mix.duration_s).samples, mix.rate_hz)
    # A listener follows whichever copy of a talker is clearer, the direct one or the shadow's.
    targets, others = (
        (talker, talker.cut(-delay_s, mix.duration_s)) for talker in (mixture.target, mixture.other)
    )
    return {
        "target_sdr_db": max(speech.sdr_db(copy, heard) for copy in targets),
        "other_sdr_db": max(speech.sdr_db(copy, heard) for copy in others),
        "other_cosine_distance": min(speech.cosine_distance(copy, heard) for copy in others),
    }


def compute(
    report: Report,
    delays_ms: Annotated[tuple[Milliseconds, ...], "How late the shadow is, in ms"] = DELAYS_MS,
    ratios: Annotated[tuple[Ratio, ...], "The values of a, the mix's amplitude against the shadow's"] = (
        0.25,
        0.5,
        1,
        2,
    ),
    mixtures: options.Mixtures = 20,
    corpus: options.Corpus = None,
) -> None:
    source, scored = speech.open_corpus(corpus), []
    for mixture in source.mixtures(mixtures, report.run.header.seed):
        scored.append(
            {"shadow": "off", "a": 1.0, "delay_ms": 0.0, **scores(mixture, mixture.mixed.scaled(0), 1, 0)}
        )
        for kind, usual_a in USUAL_A.items():
            shadow = speech.shadow_of(mixture, kind).scaled(usual_a)
            scored += [
                {"shadow": kind, "a": a, "delay_ms": delay_ms, **scores(mixture, shadow, a, delay_ms)}
                for a in ratios
                for delay_ms in sorted(delays_ms)
            ]
    rows = pd.DataFrame(scored).groupby(["shadow", "a", "delay_ms"], sort=False, as_index=False).median()
    notes = [
        f"Medians over {mixtures} mixtures of {source.label}, two talkers at 0 dB, on an ideal channel.",
        "Each talker is credited with the better of the direct and the delayed copy.",
        "SDR counts a copy more than 32 ms from that one as distortion. So a late shadow lowers the target's "
        "SDR as any echo would, which does not show that the words are hidden.",
    ]
    shown = rows[(rows.delay_ms == rows.delay_ms.min()) | (rows.a == rows.shadow.map(USUAL_A))]
    report.table(
        "offsets",
        shown.round(2).rename(columns={"a": "ratio_a"}),
        title="Time and power offsets",
        notes=notes,
    )
    report.data("offsets_grid", rows)
    labelled = rows.assign(delay_ms=rows.delay_ms.map("{:g}".format), ratio=rows.a.map("a = {:g}".format))
    for kind in USUAL_A:
        its = labelled[labelled.shadow == kind]
        for y, name in (("target_sdr_db", "the target"), ("other_sdr_db", "the other talker")):
            report.plot(f"{kind}_{y}", its, x="delay_ms", y=y, by="ratio", title=f"{kind}: {name}")
    its, y = labelled[labelled.shadow == "overshadow"], "other_cosine_distance"
    report.plot(
        "cosine", its, x="delay_ms", y=y, by="ratio", title="overshadow: distance from the other talker"
    )
