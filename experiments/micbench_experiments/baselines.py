"""Shadows compared: NEC's, white noise, a keyed scramble and babble (the NEC paper's Fig. 16).

The others go out with the power of overshadow. The scramble is scored twice: as anyone records it, and as
the key's holder recovers it.
"""

import pandas as pd

from micbench.lab import Report, Rig, Run, speech
from micbench.lab.speech import Beam, Scene, options


def measure(
    rig: Rig,
    shadows: options.Shadows = ("overshadow", "white", "scramble", "generic"),
    mixtures: options.Mixtures = 15,
    carrier_hz: options.Carrier = 27_200,
    distance_m: options.Distance = 0.3,
    drive_vpp: options.Drive = None,
    phone: options.Phone = None,
    corpus: options.Corpus = None,
    talker_db_spl: options.TalkerLevel = options.TALKER_DB_SPL,
    recogniser: options.Recogniser = None,
) -> None:
    talks, beam = speech.open_corpus(corpus).mixtures(mixtures, rig.seed), Beam(carrier_hz, drive_vpp)
    scene = Scene(
        rig,
        talks,
        [beam],
        [distance_m],
        shadows,
        phone=phone,
        talker_db_spl=talker_db_spl,
        recogniser=recogniser,
    )
    rig.expect(1 + mixtures * (1 + len(shadows)))
    scene.compare(talks, distance_m, shadows, beam)


def analyze(run: Run, report: Report) -> None:
    recogniser, takes = run.options.recogniser, run.takes
    rows = speech.compare_takes(takes, recogniser=recogniser)
    if "scramble" in run.options.shadows:
        keyed = [take for take in takes if take.tags.get("shadow") in ("off", "scramble")]
        again = speech.compare_takes(keyed, recogniser=recogniser, treat=speech.recover_scramble)
        rows = pd.concat([rows, again[again.shadow == "scramble"].assign(shadow="scramble, recovered")])
    summary = speech.medians(rows, ["shadow"], ["target_stoi", "other_stoi"])
    notes = [
        "White noise and the scramble have the power of overshadow. Babble exceeds neither its power nor its "
        "A-weighted level."
    ]
    if "generic" in run.options.shadows:
        shared = "" if run.options.corpus else ", which are also the talkers' voices"
        notes.append(f"Generic babble is made from three synthetic voices{shared}.")
    notes += speech.scene_notes(report, rows)
    speech.report_medians(report, "baselines", summary, "NEC beside other shadows", notes)
    report.data("trials", rows)
    shadowed = summary[summary.shadow != "off"]
    speech.plot_changes(report, "baselines", shadowed, x="shadow", title="What each does to the two talkers")
