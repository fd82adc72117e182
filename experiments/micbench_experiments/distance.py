"""How far away a shadow still protects against each phone (the NEC paper's Fig. 15).

The talkers and the emitter move away together. At each distance the meter hears the target alone, and the
phones record the mixtures with and without the shadow. The result is each phone's speech distance, out to
which the shadow lowers the target by 3 dB.
"""

from typing import Annotated

import pandas as pd

from micbench.lab import Report, Rig, Run, speech
from micbench.lab.speech import Beam, Scene, options


def measure(
    rig: Rig,
    distances_m: options.Distances = (0.3, 0.5, 0.7, 1, 1.5, 2, 3),
    shadows: options.Shadows = ("overshadow",),
    mixtures: options.Mixtures = 10,
    carrier_hz: options.Carrier = 27_200,
    drive_vpp: options.Drive = None,
    phone: Annotated[
        str | None, "The only phone that records. Without it all do, unless a shadow cancels"
    ] = None,
    corpus: options.Corpus = None,
    talker_db_spl: options.TalkerLevel = options.TALKER_DB_SPL,
    scheme: options.Scheme = "am",
    route: options.Route = "modulation_in",
) -> None:
    talks = speech.open_corpus(corpus).mixtures(mixtures, rig.seed, max_s=options.LONGEST_S[route])
    beam, distances = Beam(carrier_hz, drive_vpp, scheme, route), sorted(set(distances_m))
    scene = Scene(
        rig,
        talks,
        [beam],
        distances,
        shadows,
        phone=phone,
        in_turns=True,
        talker_db_spl=talker_db_spl,
    )
    rig.expect(len(distances) * (1 + mixtures * (1 + len(shadows))))
    for distance_m in distances:
        if rig.has_meter:
            rig.read_meter(scene.steady_target, distance_m, label="target", talker=True)
        scene.compare(talks, distance_m, shadows, beam)


def analyze(run: Run, report: Report) -> None:
    rows = speech.compare_takes(run.takes).round({"distance_m": 2})
    summary = speech.medians(rows, ["phone", "distance_m", "shadow"], ["target_sonr_db"])
    shadowed = summary[summary.shadow != "off"]
    speech.report_speech_distances(report, shadowed)
    notes = [
        "SONR is the recording's power over the target's part in it. It counts the target's late echoes as "
        "other sound, so in a room it rises with distance even with no shadow."
    ]
    loudness = pd.DataFrame(
        {"distance_m": round(reading.placement.distance_m or 0, 2), "target_db_spl": reading.level_db_spl}
        for reading in run.readings
        if reading.label == "target"
    )
    if len(loudness):
        background = next(reading for reading in run.readings if reading.label == "background")
        summary = summary.merge(loudness.groupby("distance_m").median(), on="distance_m", how="left")
        notes.append(
            f"The target's A-weighted level includes a background of {background.level_db_spl:.1f} dB."
        )
    notes += speech.scene_notes(report, rows)
    speech.report_medians(report, "distance", summary, "Each phone at each distance", notes)
    report.data("trials", rows)
    for name, its in shadowed.groupby("shadow", sort=False):
        title = f"What {name} does to the target"
        report.plot(f"fall_{name}", its, x="distance_m", y="target_change_db", by="phone", title=title)
    if len(loudness):
        title = "The target's level at the phones"
        report.plot("loudness", loudness, x="distance_m", y="target_db_spl", title=title)
    report.plot("sonr", rows, x="distance_m", y="target_sonr_db", by="shadow", title="SONR against distance")
