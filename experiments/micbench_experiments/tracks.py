"""How the number of voices in babble changes the words it leaves (the MyBabble paper's Fig. 4).

Speech and babble are added in the computer, on an ideal channel. Each voice is called a track.
"""

from typing import Annotated

from micbench.lab import Report, speech
from micbench.lab.speech import IdealChannel, options

TRACKS = (1, 2, 4, 8, 16, 32, 64, 118)


def compute(
    report: Report,
    tracks: Annotated[tuple[options.Tracks, ...], "The numbers of voices to compare"] = TRACKS,
    kinds: options.Kinds = ("generic", "mybabble", "dense"),
    snr_db: Annotated[options.Snr, "How far the speech is above the babble, in both power and loudness"] = 0,
    recognisers: options.Recognisers = None,
    words: options.Words = 1000,
    corpus: options.Corpus = None,
    speakers: options.Speakers = (),
    talkers: options.Talkers = None,
    enrolment_s: options.Enrolment = options.ENROLMENT_S,
) -> None:
    targets = speech.open_targets(corpus, words, speakers, enrolment_s)
    channel = IdealChannel(report.run, targets, options.chosen_recognisers(recognisers))
    trials = []
    for count in sorted(set(tracks)):
        for noise in speech.open_noises(kinds, targets, talkers, tracks=count):
            trials += channel.masked(noise, [snr_db], tracks=count)
    rows, title = channel.score(trials), f"The number of tracks, at {snr_db:g} dB SNR"
    summary = speech.report_words(report, "tracks", rows, ["tracks", "noise"], title)
    speech.plot_words(report, summary, x="tracks", by="noise", log_x=True)
