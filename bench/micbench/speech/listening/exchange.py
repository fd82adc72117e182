"""Exporting a run's speech as a listening test, and scoring what comes back."""

import random
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from micbench.analysis.levels import heard_channels
from micbench.errors import InputError
from micbench.runs.run import Run
from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.speech.corpus import Corpus, Speaker, open_corpus
from micbench.speech.listening.answers import latest
from micbench.speech.listening.design import Key, design, random_id, sentence_of
from micbench.speech.listening.files import StoredTest, read_sheets, store_key, stored_tests
from micbench.speech.listening.page import MAX_PAGE_MB, encoded, page, page_mb
from micbench.speech.listening.report import ListeningReport
from micbench.speech.scoring.scores import cosine_distance
from micbench.speech.scoring.take_scores import channel_number, signal_scores

VOICE_SAMPLE_S = 5


def export_test(
    run: Run,
    out: Path,
    *,
    question: str = "hidden",
    sentences: int = 20,
    by: Sequence[str] = (),
    only: Mapping[str, Sequence[str]] | None = None,
    corpus: Path | None = None,
) -> StoredTest:
    """Writes the page to `out`, and its key into the run."""
    if out.exists():
        raise InputError(f"{out} exists already. Choose another --out")
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out} must end in .html, so that it opens in a browser")
    rng, takes = random.SystemRandom(), {take.number: take for take in run.takes}
    key = design(takes.values(), question, rng, most_sentences=sentences, by=by, only=only)
    clip_takes = {name: takes[clip.take] for name, clip in key.clips.items()}
    lengths_s = _lengths_s(key, clip_takes)
    _check_size(key, list(lengths_s.values()))
    voices: dict[str, str] = {}
    samples: dict[str, Audio] = {}
    if any(take.tags.get("other_text") for take in clip_takes.values()):
        voices, samples = _voice_samples(_corpus_of(run, corpus), clip_takes, rng)
        _check_size(key, [*lengths_s.values(), *(audio.duration_s for audio in samples.values())])
    sounds = {name: encoded(audio) for name, audio in samples.items()}
    scores_of = cache(partial(signal_scores, None))
    for name, clip in key.clips.items():
        take = clip_takes[name]
        channels, best = heard_channels(take, clip.phone), 0
        if len(channels) > 1:  # An eavesdropper would listen to the microphone that hears the target best.
            best = scores_of(take)[clip.phone].get("target", {}).get("channel", 0)
        by_number = {channel_number(take.clips[clip.phone], at): audio for at, audio in enumerate(channels)}
        sounds[name] = encoded(by_number.get(best, channels[0]).cut(0, lengths_s[name]))
    return _write(run, key, out, page(key.test, question, key.lists, sounds, voices))


def score_answers(run: Run, paths: Sequence[Path] = ()) -> ListeningReport:
    """Adds the files to the run, and writes the tables of all the answers that it holds."""
    tests = stored_tests(run)
    report = ListeningReport(run, "What listeners made of this run's recordings.")
    with run.exclusively():
        sheets = read_sheets(tests, paths)
        if not sheets:
            raise InputError(f"{run.folder} holds no answers yet. Name the files that listeners sent back")
        for sheet in sheets:
            tests[sheet.test].store(sheet)
        for name, test in tests.items():
            if its_sheets := latest(sheet for sheet in sheets if sheet.test == name):
                report.add_test(test.number, test.key, its_sheets)
        report.write()
    return report


def _lengths_s(key: Key, clip_takes: Mapping[str, Take]) -> dict[str, float]:
    """A sentence lasts equally long in every condition: as long as its shortest take."""
    sentences = {name: sentence_of(clip.text) for name, clip in key.clips.items()}
    longest_first = sorted(((take.entry.attempts[0].body_s, name) for name, take in clip_takes.items()))[::-1]
    shortest_s = {sentences[name]: body_s for body_s, name in longest_first}
    return {name: shortest_s[sentence] for name, sentence in sentences.items()}


def _check_size(key: Key, durations_s: Sequence[float]) -> None:
    if (size_mb := page_mb(durations_s)) > MAX_PAGE_MB:
        raise InputError(
            f"{len(key.lists[0])} sentences in {len(key.lists)} conditions (by {', '.join(key.factors)}) "
            f"would make a page of {size_mb:.0f} MB, and the limit is {MAX_PAGE_MB} MB. "
            "Use fewer --sentences, or fewer conditions with --only or --by"
        )


def _corpus_of(run: Run, moved_to: Path | None) -> Corpus:
    folder = moved_to or run.header.options.get("corpus")
    try:
        return open_corpus(Path(folder) if folder else None)
    except InputError as error:
        raise InputError(f"{error}. Listeners need a sample of each talker: name it with --corpus") from error


def _voice_samples(
    corpus: Corpus, clip_takes: Mapping[str, Take], rng: random.Random
) -> tuple[dict[str, str], dict[str, Audio]]:
    """Where two people talk, listeners must know whom to follow. Each clip's sample id, and the samples."""
    in_test = {
        sentence_of(take.tags.get(tag))
        for take in clip_takes.values()
        for tag in ("target_text", "other_text")
    }
    speakers = {take: _speaker_of(take, corpus) for take in set(clip_takes.values())}
    ids = {speaker.name: random_id(rng) for speaker in speakers.values()}
    samples = {}
    for name, sample_id in ids.items():
        # An utterance without a transcript is never a target.
        spare = (
            utterance
            for utterance in corpus.speakers[name].utterances
            if not utterance.text or sentence_of(utterance.text) not in in_test
        )
        if not (utterance := next(spare, None)):
            raise InputError(f"speaker {name} has no sentence left for a voice sample: use fewer --sentences")
        samples[sample_id] = utterance.audio.cut(0, min(utterance.duration_s, VOICE_SAMPLE_S))
    return {clip: ids[speakers[take].name] for clip, take in clip_takes.items()}, samples


def _speaker_of(take: Take, corpus: Corpus) -> Speaker:
    text = take.tags["target_text"]
    said = [
        utterance
        for speaker in corpus.speakers.values()
        for utterance in speaker.utterances
        if utterance.text == text
    ]
    if not said:
        raise InputError(
            f"nobody in {corpus.label} says the sentence of take {take.number}. "
            "Listeners need a sample of each talker: name the run's corpus with --corpus"
        )
    if len(said) > 1:  # In some corpora all speakers read the same sentences.
        target = take.sound("target")
        said.sort(key=lambda utterance: cosine_distance(target, utterance.audio.cut(0, target.duration_s)))
    return corpus.speakers[said[0].speaker]


def _write(run: Run, key: Key, out: Path, html: str) -> StoredTest:
    """No page is left without its key."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.touch(exist_ok=False)
        try:
            out.write_text(html, "utf-8")
            with run.exclusively():
                return store_key(run, key)
        except BaseException:
            out.unlink()
            raise
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
