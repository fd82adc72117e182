"""How many words each noise leaves at each SNR, on an ideal channel (the MyBabble paper's Tables 1, 2).

Speech and noise are added in the computer, and a recogniser transcribes the sum. The noise is scaled so that
neither its power nor its loudness exceeds what the SNR allows.
"""

from micbench.lab import Report, speech
from micbench.lab.speech import IdealChannel, options


def compute(
    report: Report,
    kinds: options.Kinds = ("generic", "mybabble", "dense"),
    noises: options.Noises = (),
    snrs_db: options.Snrs = (-15, -13, -10, -8, -5, -3, 0, 5, 10),
    recognisers: options.Recognisers = None,
    words: options.Words = 1000,
    corpus: options.Corpus = None,
    speakers: options.Speakers = (),
    talkers: options.Talkers = None,
    enrolment_s: options.Enrolment = options.ENROLMENT_S,
) -> None:
    targets = speech.open_targets(corpus, words, speakers, enrolment_s)
    channel = IdealChannel(report.run, targets, options.chosen_recognisers(recognisers))
    trials = channel.clean()
    for noise in speech.open_noises(kinds, targets, talkers, noises):
        trials += channel.masked(noise, snrs_db)
    rows = channel.score(trials)
    summary = speech.report_words(report, "masking", rows, ["noise", "snr_db"], "What each noise leaves")
    speech.plot_words(report, summary, x="snr_db", by="noise")
