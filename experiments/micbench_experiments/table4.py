"""How many phones a shadow protects against at once (the NEC paper's Table IV).

Each mixture of two talkers is played to all the phones twice with no shadow, and then with the shadow on
each carrier. The table counts the mixtures in which the target was hidden from one phone, two, and so on.
"""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from micbench.lab import CarrierHz, Report, Rig, Run, Seconds, speech
from micbench.lab.speech import Beam, Scene, options

MIXTURES = 20


def measure(
    rig: Rig,
    carriers_hz: Annotated[tuple[CarrierHz, ...], Field(min_length=1), "The carriers to compare"] = (
        26_300,
        27_200,
        27_400,
    ),
    mixtures: Annotated[
        options.Count | None, f"How many mixtures to play. Without it, {MIXTURES}, or all your own trials"
    ] = None,
    distance_m: options.Distance = 0.3,
    drive_vpp: options.Drive = None,
    shadow: options.Shadow = "overshadow",
    shadow_files: Annotated[
        Path | None,
        "Your own trials, in place of --shadow and --corpus: a folder with a subfolder for each, which holds "
        "target.wav, shadow.wav and, unless the target talks alone, other.wav",
    ] = None,
    corpus: options.Corpus = None,
    longest_s: Annotated[
        Seconds | None, "The length at which a mixture is cut off. Without it, 8 s, or 4 s with --route arb"
    ] = None,
    talker_db_spl: options.TalkerLevel = options.TALKER_DB_SPL,
    phone: options.CancelledPhone = None,
    scheme: options.Scheme = "am",
    route: options.Route = "modulation_in",
    recogniser: options.Recogniser = None,
) -> None:
    own = speech.open_own_trials(shadow_files)[:mixtures] if shadow_files else []
    if own:
        talks = speech.LazyMixtures(own, lambda trial: trial.mixture)
    else:
        max_s = options.LONGEST_S[route] if longest_s is None else longest_s
        talks = speech.open_corpus(corpus).mixtures(mixtures or MIXTURES, rig.seed, max_s=max_s)
    beams = [Beam(carrier_hz, drive_vpp, scheme, route) for carrier_hz in dict.fromkeys(carriers_hz)]
    scene = Scene(
        rig,
        talks,
        beams,
        [distance_m],
        [] if own else [shadow],
        phone=phone,
        every_phone=True,
        talker_db_spl=talker_db_spl,
        recogniser=recogniser,
    )
    rig.expect(len(talks) * (2 + len(beams)) + (0 if own else len(beams)))
    for index, mixture in enumerate(talks):
        trial = own[index].name if own else f"mixture {index + 1}"
        sent = own[index].shadow(mixture.target.duration_s) if own else shadow
        control = scene.control(mixture, distance_m, trial=trial)
        scene.control(mixture, distance_m, repeats=control, trial=trial)
        for beam in beams:
            scene.play_with(mixture, distance_m, sent, beam, control, trial=trial)


def analyze(run: Run, report: Report) -> None:
    speech.report_table4(report, speech.compare_takes(run.takes, recogniser=run.options.recogniser))
