"""Speech plus noise on an ideal channel, for runs that need no bench."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import count
from typing import Any

import pandas as pd

from micbench.rig.events import notify
from micbench.runs.records import Entry, Placement, TakeEntry
from micbench.runs.run import SCORES, Run
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.speech.scoring.run_scores import POOL_PAYS_FROM_S
from micbench.speech.scoring.store import stored_results
from micbench.speech.scoring.take_scores import Treatment, ideal_mix, ideal_stoi, ideal_transcripts
from micbench.speech.scoring.words import count_words
from micbench.speech.scoring.workers import each_batch, each_take
from micbench.speech.trials.noises import QUIET, Noise
from micbench.speech.trials.options import check_recognisers
from micbench.speech.trials.targets import Target


@dataclass(frozen=True)
class Listener:
    """Whoever gets the mix. Their parts are made only if a score is missing, since training is slow."""

    identity: tuple[str, ...] = ()
    """Tells their scores from other listeners' in the store."""
    treatment: Callable[[], Treatment | None] = lambda: None
    transcriber: Callable[[], Callable[[Audio], str]] | None = None
    """A recogniser of their own, in place of a treatment. It stays in this process."""


class IdealChannel:
    """Adds noise to the `targets`' sentences in the computer, and scores the sums with the `recognisers`.

    Its trials are takes of the `run` with no phones, so they are stored and resumed like any others.
    """

    def __init__(self, run: Run, targets: Sequence[Target], recognisers: Sequence[str]) -> None:
        self.run, self.targets, self.recognisers = run, targets, recognisers
        self._numbers = count(1)
        self.check(recognisers)

    @property
    def _is_new(self) -> bool:
        return not (self.run.folder / SCORES).exists()

    def check(self, recognisers: Sequence[str]) -> None:
        """A stored run needs no model until a score is missing."""
        if self._is_new:
            check_recognisers(recognisers)

    def clean(self, **tags: Any) -> list[Take]:
        return [
            self._trial(sounds, {"noise": QUIET, "snr_db": None, **about, **tags})
            for target in self.targets
            for sounds, about in self._sentences(target)
        ]

    def masked(self, noise: Noise, snrs_db: Sequence[float], **tags: Any) -> list[Take]:
        """Every sentence at every SNR. A sentence has the same stretch of noise at each."""
        pairs = [
            (sounds | self.run.store_sounds({"noise": stretch}), about)
            for target in self.targets
            for (sounds, about), stretch in zip(
                self._sentences(target), noise.over(target, self.run.header.seed), strict=True
            )
        ]
        return [
            self._trial(sounds, {"noise": noise.name, "snr_db": snr_db, **about, **tags})
            for snr_db in sorted(snrs_db)
            for sounds, about in pairs
        ]

    def score(
        self,
        trials: Sequence[Take],
        listener: Listener | None = None,
        recognisers: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """A row for each trial and recogniser: its tags, STOI and word counts."""
        listener = listener or Listener()
        if self._is_new:
            notify(f"Scoring. If it stops, go on with: micbench resume {self.run.folder}")
        mean_s = pd.Series([said.audio.duration_s for one in self.targets for said in one.sentences]).mean()

        def stoi(missing: list[Take]) -> Any:
            pays = len(missing) * mean_s >= POOL_PAYS_FROM_S
            return each_take(partial(ideal_stoi, listener.treatment()), missing, use_cores=pays)

        treated_by = () if listener.transcriber else listener.identity
        scores = self._stored(["stoi", treated_by], trials, stoi)
        rows = []
        for name in (self.recognisers if recognisers is None else recognisers) or [""]:
            spoken = [trial for trial in trials if name and trial.tags["target_text"]]
            texts = self._transcripts(name, listener, spoken) if spoken else {}
            for trial in trials:
                row = {**trial.tags, "recogniser": name, **scores[trial]}
                if row["status"] == Status.OK and trial in texts:
                    counts = count_words(trial.tags["target_text"], texts[trial])
                    row |= {"transcript": texts[trial], **asdict(counts)}
                rows.append(row)
        return pd.DataFrame(rows).astype({"snr_db": float})

    def _transcripts(self, name: str, listener: Listener, trials: list[Take]) -> dict[Take, str]:
        def transcripts(missing: list[Take]) -> Any:
            if listener.transcriber:
                transcribe = listener.transcriber()
                return ((trial, transcribe(ideal_mix(trial))) for trial in missing)
            return each_batch(partial(ideal_transcripts, name, listener.treatment()), missing)

        return self._stored(["words", listener.identity], trials, transcripts, name)

    def _stored(
        self, purpose: list, trials: Sequence[Take], compute: Callable, recogniser: str = ""
    ) -> dict[Take, Any]:
        # A sound's file is named by its content.
        inputs = {trial: [purpose, trial.entry.sounds, trial.tags["snr_db"]] for trial in trials}
        return stored_results(self.run.folder, inputs, compute, recogniser)

    def _sentences(self, target: Target) -> list[tuple[dict[str, str], dict[str, Any]]]:
        enrolment = self.run.store_sounds({"enrolment": target.enrolment})
        return [
            (
                enrolment | self.run.store_sounds({"target": sentence.audio}),
                {"speaker": target.name, "target_text": sentence.text},
            )
            for sentence in target.sentences
        ]

    def _trial(self, sounds: dict[str, str], tags: dict[str, Any]) -> Take:
        entry = Entry(number=next(self._numbers), request="", label="ideal", placement=Placement(), tags=tags)
        return self.run.take(TakeEntry(**vars(entry), attempts=(), clips={}, sounds=sounds))
