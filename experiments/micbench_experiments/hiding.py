"""Hiding the target and keeping the rest, against each kind of background (the NEC paper's Fig. 11).

The target speaks over another talker, over each noise, and alone.
"""

from pathlib import Path
from typing import Annotated

from micbench.lab import Report, Rig, Run, speech
from micbench.lab.speech import Beam, Scene, options


def measure(
    rig: Rig,
    shadows: options.Shadows = ("overshadow", "cancel"),
    mixtures: options.Mixtures = 10,
    noises: Annotated[
        tuple[Path, ...], "Your own recordings of noise. Without it, three synthetic ones like the paper's"
    ] = (),
    carrier_hz: options.Carrier = 27_200,
    distance_m: options.Distance = 0.3,
    drive_vpp: options.Drive = None,
    phone: options.Phone = None,
    corpus: options.Corpus = None,
    talker_db_spl: options.TalkerLevel = options.TALKER_DB_SPL,
    recogniser: options.Recogniser = None,
) -> None:
    talks, beam = speech.open_corpus(corpus).mixtures(mixtures, rig.seed), Beam(carrier_hz, drive_vpp)
    scenarios = speech.scenarios(talks, noises, rig.seed)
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
    rig.expect(len(scenarios) * mixtures * (1 + len(shadows)))
    for scenario, its_mixtures in scenarios.items():
        scene.compare(its_mixtures, distance_m, shadows, beam, scenario=scenario)


def analyze(run: Run, report: Report) -> None:
    rows = speech.compare_takes(run.takes, recogniser=run.options.recogniser)
    summary = speech.medians(rows, ["scenario", "shadow"], ["target_sdr_db", "level_change_db"])
    notes = [
        "Other is the other talker or the noise, at the target's power.",
        "Level is the whole recording's, after any AGC.",
        "A target who is alone can be made quieter and still be understood: nothing covers what is left.",
        *([] if run.options.noises else ["Babble, factory and vehicle are synthetic stand-ins."]),
        *speech.scene_notes(report, rows),
    ]
    speech.report_medians(report, "hiding", summary, "Hiding the target and keeping the rest", notes)
    report.data("trials", rows)
    shadowed = summary[summary.shadow != "off"]
    for name, title in (("target", "Hiding the target"), ("other", "Keeping the rest")):
        speech.plot_bars(
            report, name, shadowed, x="scenario", y=f"{name}_change_db", by="shadow", title=title
        )
