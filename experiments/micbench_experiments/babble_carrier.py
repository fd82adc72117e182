"""Babble on the ultrasonic carrier, which the phones record and nobody hears.

The target speaks alone from beside the emitter, with the carrier off and then with each kind of babble on it.
Every phone records. For babble beside NEC's shadows, with a second talker to keep, see `baselines`.
"""

from micbench.lab import Report, Rig, Run, speech
from micbench.lab.speech import Beam, Scene, options

BABBLE_RMS = 0.25  # Of full modulation, at most. Its rare peaks, over 12 dB higher, are limited.


def measure(
    rig: Rig,
    kinds: options.Kinds = ("generic", "mybabble", "dense"),
    carrier_hz: options.Carrier = 27_200,
    distance_m: options.Distance = 0.3,
    drive_vpp: options.Drive = None,
    talker_db_spl: options.TalkerLevel = options.TALKER_DB_SPL,
    scheme: options.Scheme = "am",
    route: options.Route = "modulation_in",
    recognisers: options.Recognisers = None,
    words: options.Words = 300,
    corpus: options.Corpus = None,
    speakers: options.Speakers = (),
    talkers: options.Talkers = None,
    enrolment_s: options.Enrolment = options.ENROLMENT_S,
) -> None:
    targets = speech.open_targets(corpus, words, speakers, enrolment_s)
    beam = Beam(carrier_hz, drive_vpp, scheme, route)
    noises = speech.open_noises(kinds, targets, talkers)
    made = {target: {noise.name: noise.over(target, rig.seed) for noise in noises} for target in targets}
    options.check_recognisers(options.chosen_recognisers(recognisers))
    talks = [mixture for target in targets for mixture in target.mixtures]
    scene = Scene(rig, talks, [beam], [distance_m], [], every_phone=True, talker_db_spl=talker_db_spl)
    rig.expect(len(talks) * (1 + len(noises)))
    for target, stretches in made.items():
        for index, mixture in enumerate(target.mixtures):
            control = scene.control(mixture, distance_m, speaker=target.name)
            for name, its in stretches.items():
                # No kind may gain by being brighter than the others, and so louder at the same power.
                gain = speech.fair_gain(mixture.target, its[index]) * BABBLE_RMS / mixture.target.rms
                signal = its[index].scaled(gain)
                scene.play_with(mixture, distance_m, signal, beam, control, name=name, speaker=target.name)


def analyze(run: Run, report: Report) -> None:
    rows = speech.score_words(run.takes, options.chosen_recognisers(run.options.recognisers))
    speech.report_phones(
        report, "babble_carrier", rows, "Babble on the carrier", speech.scene_notes(report, rows)
    )
