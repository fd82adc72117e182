"""The distortion of each modulation scheme, through Modulation In and as an uploaded waveform.

am is the NEC paper's equation 7. suppressed is its equation 9 as written, which a microphone demodulates to
the signal's square. square_root is am, pre-distorted so that the square is the signal. Each carries a tone,
for harmonic distortion, and a sentence, for SDR.
"""

import numpy as np
import pandas as pd

from micbench import lab
from micbench.lab import Audio, Playback, Report, Rig, Run, Take, Ultrasound, speech
from micbench.lab.speech import options

RATE_HZ = 16_000
TONE_HZ, TONE_S, PEAK = 700, 1.0, 0.9
HARMONICS = np.arange(1, 6)
LISTEN_S = 0.6
MIN_SNR_DB = 10
SETTLE_S = 0.2
SENTENCE_S = 3  # A generator's standard memory holds 4 s.


def measure(
    rig: Rig,
    schemes: options.Schemes = options.SCHEMES,
    routes: options.Routes = options.ROUTES,
    carrier_hz: options.Carrier = 27_200,
    distance_m: options.Distance = 0.3,
    drive_vpp: options.Drive = None,
    phone: options.Phone = None,
    corpus: options.Corpus = None,
) -> None:
    drive_vpp = drive_vpp or rig.drive_vpp
    sentence = speech.open_corpus(corpus).mixtures(1, rig.seed, max_s=SENTENCE_S)[0].target
    sentence = sentence.scaled(PEAK / abs(sentence.samples).max()).cut(
        -SETTLE_S, sentence.duration_s + 2 * SETTLE_S
    )
    tone = Audio(PEAK * np.sin(2 * np.pi * TONE_HZ * np.arange(TONE_S * RATE_HZ) / RATE_HZ), RATE_HZ)
    phones = [phone or speech.strongest_phone(rig, carrier_hz, drive_vpp, distance_m)]
    for route in dict.fromkeys(routes):
        for scheme in dict.fromkeys(schemes):
            tags = {"route": route, "scheme": scheme, "depth": rig.depth(route)}
            for label, signal, references in (("tone", tone, {}), ("speech", sentence, {"speech": sentence})):
                playback = Playback(
                    None, Ultrasound(signal, carrier_hz, drive_vpp, scheme, route), references
                )
                rig.take_in_turns(playback, distance_m, label=label, tags=tags, phones=phones)


def without_thumps(heard: Audio, take: Take) -> Audio:
    """The carrier demodulates to a thump where it starts and stops, which is no distortion of the speech."""
    return heard.cut(SETTLE_S, heard.duration_s - 2 * SETTLE_S).cut(-SETTLE_S, heard.duration_s)


def tone_row(take: Take) -> dict:
    ((phone, clip),) = take.clips.items()
    row = {"phone": phone, "route": take.tags["route"], "scheme": take.tags["scheme"], "status": clip.status}
    if phone not in take.valid_phones:
        return row
    samples = lab.heard(take, phone, RATE_HZ).cut((TONE_S - LISTEN_S) / 2, LISTEN_S).samples
    power = abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    bins = np.round(HARMONICS * TONE_HZ * LISTEN_S).astype(int)
    noise = power[bins[:, None] + np.r_[-40:-5, 6:41]].mean(axis=1)
    if power[bins].sum() < noise.sum() * 10 ** (MIN_SNR_DB / 10):
        return row | {"status": "not heard"}
    second = PEAK * take.tags["depth"] / 4  # Against the first harmonic, for a pure square law.
    ideal = {"am": second / np.hypot(1, second), "suppressed": 1, "square_root": 0}[take.tags["scheme"]]
    return row | {
        "depth_percent": 100 * take.tags["depth"],
        "distortion_percent": 100 * np.sqrt(power[bins[1:]].sum() / power[bins].sum()),
        "square_law_percent": 100 * ideal,
        "noise_floor_percent": 100 * np.sqrt(noise[1:].sum() / power[bins].sum()),
    }


def analyze(run: Run, report: Report) -> None:
    takes, given = run.takes, run.options
    spoken = speech.score_takes(takes, treat=without_thumps)[["phone", "route", "scheme", "sdr_db"]].rename(
        columns={"sdr_db": "speech_sdr_db"}
    )
    rows = pd.DataFrame(tone_row(take) for take in takes if take.label == "tone").merge(spoken, how="left")
    notes = [
        f"Distortion is the share of harmonics 2 to 5 in the recorded amplitude of a {TONE_HZ} Hz "
        f"tone at {PEAK:g} of full scale.",
        "Square law is what a flat, purely quadratic microphone would give. It grows with the depth, so "
        "routes that reach different depths differ for that reason alone.",
        f"Speech: {speech.speech_label(run)}. The room's noise, and a phone's AGC, also lower its SDR.",
        report.conditions(
            f"distance {given.distance_m:g} m",
            f"carrier {given.carrier_hz / 1e3:g} kHz",
            f"drive {given.drive_vpp or run.conditions.drive_vpp:g} Vpp",
        ),
    ]
    report.table("modulation", rows, title="Distortion by scheme and route", notes=notes)
    depths = {take.tags["route"]: take.tags["depth"] for take in takes if take.label == "tone"}
    labelled = rows.assign(route=[f"{route}, {100 * depths[route]:.0f} % deep" for route in rows.route])
    for y, title in (("distortion_percent", "A tone's distortion"), ("speech_sdr_db", "A sentence's SDR")):
        if y in rows:
            speech.plot_bars(report, y, labelled, x="scheme", y=y, by="route", title=title)
