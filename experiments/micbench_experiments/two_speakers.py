"""One babble for two people who talk in turn, on an ideal channel (the MyBabble paper's section 4.8).

The speakers are paired. Each one's sentences are masked by babble in both voices, with half the tracks in
each. Babble in their own voice alone, and in their partner's alone, shows what sharing costs and gains.
"""

from micbench.lab import InputError, Report, speech
from micbench.lab.speech import IdealChannel, options


def compute(
    report: Report,
    kinds: options.Kinds = ("generic", "mybabble"),
    snrs_db: options.Snrs = (-5, 0, 5, 10),
    recognisers: options.Recognisers = None,
    words: options.Words = 1000,
    corpus: options.Corpus = None,
    speakers: options.Speakers = (),
    talkers: options.Talkers = None,
    enrolment_s: options.Enrolment = options.ENROLMENT_S,
) -> None:
    targets = speech.open_targets(corpus, words, speakers, enrolment_s)
    if len(targets) < 2:
        raise InputError("this takes sentences of two speakers or more: name more, or raise --words")
    # With an odd number, the last one talks with the first.
    partner = {target: targets[(index ^ 1) % len(targets)] for index, target in enumerate(targets)}
    voices = {
        "both": lambda one: [one, partner[one]],
        "own": lambda one: [one],
        "partner's": lambda one: [partner[one]],
    }
    channel = IdealChannel(report.run, targets, options.chosen_recognisers(recognisers))
    trials = []
    for kind in kinds:
        if kind == "generic":
            trials += channel.masked(speech.generic_noise(targets, talkers), snrs_db, voice="strangers'")
            continue
        for name, whose in voices.items():
            trials += channel.masked(speech.babble_noise(kind, voices=whose), snrs_db, voice=name)
    pairs = ", ".join(f"{target.name} and {partner[target].name}" for target in targets[::2])
    notes = [f"Partners: {pairs}."]
    by = ["noise", "voice", "snr_db"]
    summary = speech.report_words(report, "two_speakers", channel.score(trials), by, "Two speakers", notes)
    summary["babble"] = summary.noise + ", " + summary.voice
    speech.plot_words(report, summary, x="snr_db", by="babble")
