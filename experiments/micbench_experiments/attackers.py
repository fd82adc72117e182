"""What an attacker wins back from babble, on an ideal channel (the MyBabble paper's Table 3, appendix C).

The attackers know the kind of babble, and hold recordings of the speakers that are not tested.
tuned is wav2vec2 fine-tuned on those recordings, and tuned-in-noise is the same with the noises added.
selector is NEC's selector, enrolled on the target. ibm and irm are a binary and a ratio mask, trained to
remove each noise. oracle-ibm and oracle-irm are told the clean speech, so they are bounds and not attacks.
"""

from typing import Annotated

from pydantic import Field

from micbench.lab import Report, speech
from micbench.lab.speech import Attackers, IdealChannel, options


def compute(
    report: Report,
    attacks: Annotated[
        tuple[options.Attack, ...] | None,
        "The attacks to try. Without it, all that the installed extras allow",
    ] = None,
    kinds: options.Kinds = ("generic", "mybabble", "dense"),
    noises: options.Noises = (),
    snrs_db: options.Snrs = (0,),
    recognisers: Annotated[
        options.RecogniserNames,
        "The attacker's recognisers. Without it, whisper and wav2vec2 if they can run",
    ] = None,
    mask_steps: Annotated[int, Field(ge=20, le=1_000_000), "How many steps to train each mask for"] = 1500,
    words: options.Words = 1000,
    corpus: options.Corpus = None,
    speakers: options.Speakers = (),
    talkers: options.Talkers = None,
    enrolment_s: options.Enrolment = options.ENROLMENT_S,
) -> None:
    targets = speech.open_targets(corpus, words, speakers, enrolment_s)
    channel = IdealChannel(
        report.run, targets, options.chosen_recognisers(recognisers, ("whisper", "wav2vec2"))
    )
    attackers = Attackers(channel, speech.open_noises(kinds, targets, talkers, noises), attacks, mask_steps)
    rows = attackers.score(snrs_db)
    notes = [
        "A bound is no attack: it is told the clean speech, and returns its outline from any noise.",
        "Attackers learn from the targets' untested speech, and from the same noises with another seed.",
        *attackers.left_out,
    ]
    by = ["attack", "noise", "snr_db"]
    summary = speech.report_words(report, "attackers", rows, by, "What attackers win back", notes)
    for snr_db, at_snr in summary.groupby("snr_db"):
        prefix = f"{'minus' if snr_db < 0 else ''}{abs(snr_db):g}db-"
        speech.plot_words(report, at_snr, x="attack", by="noise", prefix=prefix, setting=f"{snr_db:g} dB SNR")
