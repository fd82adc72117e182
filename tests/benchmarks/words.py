"""Word scores for a run's sentences, beside a plain transformers pipeline with the same model and cores.

python tests/benchmarks/words.py --corpus LIBRISPEECH [--model whisper] [--sentences 100]

The sentences are stored as a run, a third each clean, and under another talker at 10 and 5 dB SNR.
Times leave out loading the model. Ours includes reading the run, the score store and counting the words.
"""

import tempfile
import time
from functools import partial
from itertools import cycle, zip_longest
from pathlib import Path

import click
import transformers

from micbench.runs.records import Conditions, Header, Placement, TakeEntry
from micbench.runs.run import Run
from micbench.speech.corpus import open_corpus
from micbench.speech.recognisers import NAMES
from micbench.speech.scoring.store import stored_results
from micbench.speech.scoring.take_scores import ideal_mix, ideal_transcripts, load_recogniser
from micbench.speech.scoring.words import WordCounts, count_words
from micbench.speech.scoring.workers import each_batch

SNRS_DB = (60, 10, 5)


def stored_trials(folder, corpus, count):
    run = Run.create(folder, Header("words", {}, 0, "computed", Conditions(), ()))
    rounds = zip_longest(*(speaker.utterances for speaker in corpus.speakers.values()))
    sentences = [sentence for round_ in rounds for sentence in round_ if sentence and sentence.text][:count]
    trials = []
    for number, (sentence, snr_db) in enumerate(zip(sentences, cycle(SNRS_DB))):
        talker = sentences[number - 1].audio.cut(0, sentence.duration_s)
        entry = TakeEntry(
            number=number,
            request="",
            label="ideal",
            placement=Placement(),
            tags={"snr_db": snr_db, "text": sentence.text},
            attempts=(),
            clips={},
            sounds=run.store_sounds({"target": sentence.audio, "noise": talker}),
        )
        trials.append(run.take(entry))
    return trials


def timed(name, trials, transcribe):
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    texts = transcribe()
    counts = sum(map(count_words, (trial.tags["text"] for trial in trials), texts, strict=True), WordCounts())
    wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
    print(f"| {name} | {wall_s:.1f} | {cpu_s:.1f} | {counts.recovered:.1%} of {counts.words} |", flush=True)


@click.command(help=__doc__)
@click.option("--corpus", type=Path)
@click.option("--model", default="whisper", show_default=True)
@click.option("--sentences", default=100, show_default=True)
@click.option(
    "--peers", default="plain,greedy", show_default=True, help="greedy is the pipeline with one beam."
)
def main(corpus, model, sentences, peers):
    with tempfile.TemporaryDirectory() as folder:
        trials = stored_trials(Path(folder), open_corpus(corpus), sentences)
        print("| | Wall, s | CPU, s | Words recovered |\n|---|---|---|---|")

        def ours():
            inputs = {trial: [trial.number] for trial in trials}
            transcribe = partial(each_batch, partial(ideal_transcripts, model, None))
            return stored_results(Path(folder), inputs, transcribe, model).values()

        recogniser = load_recogniser(model)
        timed(f"micbench, {recogniser.network.dtype}", trials, ours)

        pipeline = transformers.pipeline("automatic-speech-recognition", NAMES.get(model, model))
        clips = [ideal_mix(trial).samples for trial in trials]
        for peer in filter(None, peers.split(",")):
            options = {"language": "en"} | ({"num_beams": 1} if peer == "greedy" else {})
            transcribe = partial(
                pipeline, clips, **({"generate_kwargs": options} if recogniser.is_whisper else {})
            )
            timed(f"pipeline, {peer}", trials, lambda call=transcribe: [row["text"] for row in call()])


if __name__ == "__main__":
    main()
