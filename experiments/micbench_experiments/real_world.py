"""Speech and babble at set levels, recorded by every phone (the MyBabble paper's section 4.5).

The meter sets each speaker, and each noise, to its level at the phones. The loudspeaker by the phones then
plays each sentence alone, and with each noise. The paper had two loudspeakers; here one plays both.
"""

from typing import Annotated

from micbench.lab import Audio, Decibels, Playback, Report, Rig, Run, speech
from micbench.lab.speech import options


def measure(
    rig: Rig,
    kinds: options.Kinds = ("generic", "mybabble", "dense"),
    noises: options.Noises = (),
    speech_db_spl: Annotated[Decibels, "The speech's A-weighted level at the phones, in dB SPL"] = 50,
    noise_db_spl: Annotated[Decibels, "The noise's A-weighted level at the phones, in dB SPL"] = 50,
    recognisers: options.Recognisers = None,
    words: options.Words = 300,
    corpus: options.Corpus = None,
    speakers: options.Speakers = (),
    talkers: options.Talkers = None,
    enrolment_s: options.Enrolment = options.ENROLMENT_S,
) -> None:
    targets = speech.open_targets(corpus, words, speakers, enrolment_s)
    maskers = speech.open_noises(kinds, targets, talkers, noises)
    made = {target: {noise.name: noise.over(target, rig.seed) for noise in maskers} for target in targets}
    options.check_recognisers(options.chosen_recognisers(recognisers))
    rig.expect(sum(len(target.sentences) for target in targets) * (1 + len(maskers)))
    for target, stretches in made.items():
        spoken = speech.joined([sentence.audio for sentence in target.sentences])
        gain = speech.set_level(rig, spoken, speech_db_spl)
        # The meter caps each noise's loudness. Its power is capped too, or a deep rumble would be free.
        most_rms = gain * spoken.rms * 10 ** ((noise_db_spl - speech_db_spl) / 20)
        gains = {}
        for name, its in stretches.items():
            noise = speech.joined(its)
            gains[name] = min(speech.set_level(rig, noise, noise_db_spl), most_rms / noise.rms)
        for index, sentence in enumerate(target.sentences):
            said, references = sentence.audio.scaled(gain), {"target": sentence.audio}
            tags = {"shadow": "off", "control": None, "speaker": target.name, "target_text": sentence.text}
            control = rig.take(Playback(said, references=references), label="noise off", tags=tags)
            for name, its in stretches.items():
                both = Audio(said.samples + its[index].scaled(gains[name]).samples, said.rate_hz)
                its_tags = tags | {"shadow": name, "control": control.number}
                rig.take(Playback(both, references=references), label=f"noise {name}", tags=its_tags)


def analyze(run: Run, report: Report) -> None:
    given = run.options
    rows = speech.score_words(run.takes, options.chosen_recognisers(given.recognisers))
    backgrounds = [reading.level_db_spl or 0 for reading in run.readings if reading.label == "background"]
    notes = [
        f"Speech at {given.speech_db_spl:g} and noise at up to {given.noise_db_spl:g} dB SPL (A-weighted, "
        f"by the meter at the phones, ±{run.conditions.meter_tolerance_db:g} dB), from one loudspeaker. "
        f"The background read up to {max(backgrounds):.1f} dB.",
        "A noise is turned down further if its power would otherwise exceed what those two levels allow.",
    ]
    speech.report_phones(report, "real_world", rows, "Babble from a loudspeaker", notes)
