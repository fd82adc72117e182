"""Cancelling the target at one phone, and what the other phones record meanwhile.

First the loudspeaker and the emitter play noise together, which gives the delay, gain and response of each
at that phone. The shadow is corrected for them. If it needs more drive than it has, the report says how much.
"""

import numpy as np
import pandas as pd

from micbench.lab import Report, Rig, Run, Take, speech
from micbench.lab.speech import Beam, Scene, options

BAND_EDGES_HZ = np.geomspace(100, 7_500, 38)


def measure(
    rig: Rig,
    distances_m: options.Distances = (0.3,),
    mixtures: options.Mixtures = 20,
    carrier_hz: options.Carrier = 27_200,
    drive_vpp: options.Drive = None,
    phone: options.CancelledPhone = None,
    corpus: options.Corpus = None,
    longest_s: options.Longest = 8,
    talker_db_spl: options.TalkerLevel = options.TALKER_DB_SPL,
    recogniser: options.Recogniser = None,
) -> None:
    talks = speech.open_corpus(corpus).mixtures(mixtures, rig.seed, max_s=longest_s)
    distances = sorted(set(distances_m))
    beam, shadows = Beam(carrier_hz, drive_vpp), ["cancel"]
    scene = Scene(
        rig,
        talks,
        [beam],
        distances,
        shadows,
        phone=phone,
        every_phone=True,
        talker_db_spl=talker_db_spl,
        recogniser=recogniser,
    )
    rig.expect(len(distances) * (2 * mixtures + 1))
    for distance_m in distances:
        scene.compare(talks, distance_m, shadows, beam)


def report_calibrations(report: Report, calibrations: list[Take]) -> None:
    rows, curves = [], []
    for take in calibrations:
        ((phone, clip),) = take.clips.items()
        at_m = round(take.placement.distance_m or 0, 2)
        row = {"phone": phone, "distance_m": at_m, "drive_vpp": take.tags["drive_vpp"], "status": clip.status}
        if measured := speech.calibrations_of(take).get(phone):
            row |= {"delay_ms": 1e3 * measured.delay_s, "gain_db": measured.gain_db}
            row["snr_db"] = measured.emitter_snr_db
            bands = np.digitize(measured.frequency_hz, BAND_EDGES_HZ)
            for name, response in (("loudspeaker", measured.loudspeaker), ("emitter", measured.emitter)):
                power = pd.Series(abs(response) ** 2).groupby(bands).mean().iloc[1:-1]
                curve = {"frequency_hz": np.sqrt(BAND_EDGES_HZ[1:] * BAND_EDGES_HZ[:-1])}
                curve["response_db"] = 10 * np.log10(power.to_numpy())
                curves.append(pd.DataFrame(curve).assign(path=f"{name}, {at_m:g} m"))
        rows.append(row)
    note = (
        "Delay and gain are the emitter's path against the loudspeaker's, from 200 Hz to 3 kHz for the gain."
    )
    report.table("paths", pd.DataFrame(rows), title="Calibration of the chosen phone", notes=[note])
    if curves:
        title = "From the sound card to the chosen phone's recording"
        report.plot(
            "paths", pd.concat(curves), x="frequency_hz", y="response_db", by="path", title=title, log_x=True
        )


def analyze(run: Run, report: Report) -> None:
    rows = speech.compare_takes(run.takes, recogniser=run.options.recogniser).round({"distance_m": 2})
    summary = speech.medians(rows[rows.shadow == "cancel"], ["distance_m", "phone"])
    speech.report_medians(
        report, "cancel", summary, "Cancelling the target", speech.scene_notes(report, rows)
    )
    report.data("trials", rows)
    for at_m, group in summary.groupby("distance_m"):
        speech.plot_changes(report, f"cancel_{at_m:g}m", group, x="phone", title=f"Cancelling at {at_m:g} m")
    report_calibrations(report, [take for take in run.takes if take.label == "calibration"])
