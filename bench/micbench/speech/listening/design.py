"""Which listener hears which recording: a Latin square over a run's conditions, and the key to it."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from micbench.errors import InputError
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.speech.scoring.words import normalise

_BOOKKEEPING = ("control", "clipped_percent", "corrected_for")
Condition = tuple[str, ...]


@dataclass(frozen=True)
class KeyClip:
    take: int
    phone: str
    condition: Condition
    text: str


@dataclass(frozen=True)
class Key:
    """All that the page hides. It stays in the run."""

    test: str  # Random, and in every answers file.
    question: str
    factors: tuple[str, ...]
    clips: dict[str, KeyClip]  # By random id, in the table's order.
    lists: tuple[tuple[str, ...], ...]
    notes: tuple[str, ...]

    def list_of(self, listener: int) -> tuple[str, ...]:
        return self.lists[(listener - 1) % len(self.lists)]


@dataclass(frozen=True, eq=False)
class Recording:
    """One phone's part of a take whose words are known."""

    take: Take
    phone: str

    @property
    def is_valid(self) -> bool:
        return self.take.clips[self.phone].status == Status.OK

    @cached_property
    def sentence(self) -> str:
        return sentence_of(self.take.tags.get("target_text"))

    @cached_property
    def background_sentence(self) -> str:
        return sentence_of(self.take.tags.get("other_text"))

    @cached_property
    def settings(self) -> dict[str, str]:
        tags = {
            name: value
            for name, value in self.take.tags.items()
            if name not in _BOOKKEEPING and not name.endswith("_text")
        }
        at_m = self.take.placement.distance_m
        return {
            name: f"{value:g}" if isinstance(value, float) else str(value)
            for name, value in {**tags, "distance_m": at_m and round(at_m, 2), "phone": self.phone}.items()
            if value is not None
        }

    def condition(self, factors: Iterable[str]) -> Condition:
        return tuple(self.settings.get(name, "") for name in factors)


def sentence_of(text: str | None) -> str:
    return " ".join(normalise(text or ""))


def random_id(rng: random.Random) -> str:
    return rng.randbytes(8).hex()


def design(
    takes: Iterable[Take],
    question: str,
    rng: random.Random,
    *,
    most_sentences: int,
    by: Sequence[str] = (),
    only: Mapping[str, Sequence[str]] | None = None,
) -> Key:
    """Each list holds every sentence once, and the lists together hold it in each of its conditions."""
    recordings = _selected(takes, only or {})
    _check_names(by, recordings)
    factors = tuple(dict.fromkeys(by)) or _factors(recordings)
    usable, notes = _matched(recordings, factors)
    sentences = _independent(usable, rng)
    if repeated := len(usable) - len(sentences):
        notes.append(f"Sentences left out, since the other talker says them in another clip: {repeated}.")
    chosen = [_versions(usable[sentence], factors, rng) for sentence in sentences[:most_sentences]]

    conditions = list(dict.fromkeys(recording.condition(factors) for recording in recordings))
    secret_order = rng.sample(conditions, len(conditions))
    ids = {recording: random_id(rng) for versions in chosen for recording in versions.values()}
    rows = [
        [ids[versions[condition]] for condition in secret_order if condition in versions]
        for versions in chosen
    ]
    lists = [
        [row[(index + turn) % len(row)] for index, row in enumerate(rows)]
        for turn in range(max(map(len, rows)))
    ]
    clips = {
        ids[recording]: KeyClip(
            recording.take.number,
            recording.phone,
            recording.condition(factors),
            recording.take.tags["target_text"],
        )
        for recording in sorted(ids, key=lambda recording: conditions.index(recording.condition(factors)))
    }
    if others := [f"{name} {' / '.join(its)}" for name, its in _values(ids).items() if name not in factors]:
        notes.append(f"Other settings: {', '.join(others)}.")
    shuffled = tuple(tuple(rng.sample(clip_ids, len(clip_ids))) for clip_ids in lists)
    return Key(random_id(rng), question, factors, clips, shuffled, tuple(notes))


def _selected(takes: Iterable[Take], only: Mapping[str, Sequence[str]]) -> list[Recording]:
    recordings = [Recording(take, phone) for take in takes if take.entry.sounds for phone in take.clips]
    recordings = [recording for recording in recordings if recording.sentence]
    if not recordings:
        raise InputError(
            "the run has no speech takes whose words are known. Run table4, hiding or baselines "
            "on the built-in speech, or on a corpus with transcripts and sentences that are not cut short"
        )
    _check_names(only, recordings)
    known = _values(recordings)
    for name, wanted in only.items():
        for value in set(wanted) - set(known[name]):
            raise InputError(f"no take has {name} {value!r}; the run has {', '.join(known[name])}")
    # A take without the setting stays: a control has no carrier.
    return [
        recording
        for recording in recordings
        if all(
            name not in recording.settings or recording.settings[name] in wanted
            for name, wanted in only.items()
        )
    ]


def _values(recordings: Iterable[Recording]) -> dict[str, list[str]]:
    values = defaultdict(list)
    for name, value in dict.fromkeys(item for recording in recordings for item in recording.settings.items()):
        values[name].append(value)
    return dict(values)


def _check_names(names: Iterable[str], recordings: Sequence[Recording]) -> None:
    known = _values(recordings)
    for name in names:
        if recordings and name not in known:
            raise InputError(f"the takes have no setting {name!r}; they have {', '.join(known)}")


def _factors(recordings: Sequence[Recording]) -> tuple[str, ...]:
    """The settings that tell one sentence's recordings apart. Its speaker or its number does not."""

    def versions(names: Sequence[str]) -> int:
        return len({(recording.sentence, recording.condition(names)) for recording in recordings})

    factors: list[str] = []
    for name in sorted(_values(recordings), key=lambda name: name in ("distance_m", "phone")):
        if versions([*factors, name]) > versions(factors):
            factors.append(name)
    return tuple(factors) or ("phone",)


def _matched(
    recordings: Sequence[Recording], factors: Sequence[str]
) -> tuple[dict[str, list[Recording]], list[str]]:
    """Valid recordings by sentence. One that a condition lost leaves them all, to keep them comparable."""
    alive = {recording.condition(factors) for recording in recordings if recording.is_valid}
    by_sentence = defaultdict(list)
    for recording in recordings:
        if recording.condition(factors) in alive:
            by_sentence[recording.sentence].append(recording)
    usable = {}
    for sentence, versions in by_sentence.items():
        valid = [recording for recording in versions if recording.is_valid]
        if {recording.condition(factors) for recording in valid} == {
            recording.condition(factors) for recording in versions
        }:
            usable[sentence] = valid
    faults = Counter(
        f"{recording.phone} ({recording.take.clips[recording.phone].status})"
        for recording in recordings
        if not recording.is_valid
    )
    invalid = ", ".join(f"{count} of {fault}" for fault, count in faults.items())
    if not usable:
        raise InputError(
            "no sentence has a valid recording in every condition that --only allows"
            + (f". Invalid: {invalid}. Choose the good phones with --only phone=NAME" if faults else "")
        )
    notes = [f"Invalid recordings, left out: {invalid}."] if faults else []
    if lost := len(by_sentence) - len(usable):
        notes.append(f"Sentences left out, since one condition has no valid recording of them: {lost}.")
    return usable, notes


def _independent(usable: Mapping[str, Sequence[Recording]], rng: random.Random) -> list[str]:
    """Sentences of which none is in the background of another, where a listener could learn it."""
    clashes = defaultdict(set)
    for sentence, versions in usable.items():
        for other in {recording.background_sentence for recording in versions} & usable.keys():
            clashes[sentence].add(other)
            clashes[other].add(sentence)
    kept: list[str] = []
    for sentence in sorted(
        rng.sample(list(usable), len(usable)), key=lambda sentence: len(clashes[sentence])
    ):
        if clashes[sentence].isdisjoint(kept):
            kept.append(sentence)
    return rng.sample(kept, len(kept))


def _versions(
    recordings: Sequence[Recording], factors: Sequence[str], rng: random.Random
) -> dict[Condition, Recording]:
    """One sentence's recording for each condition. Pooled settings are drawn once, for all of them."""
    draws: dict[tuple[str, str], float] = defaultdict(rng.random)
    pooled = sorted(_values(recordings).keys() - set(factors), key=lambda name: (name != "phone", name))

    def rank(recording: Recording) -> list[float]:
        settings = [
            *zip(pooled, recording.condition(pooled), strict=True),
            ("other", recording.background_sentence),
        ]
        return [*(draws[setting] for setting in settings), recording.take.number]

    return {
        recording.condition(factors): recording for recording in sorted(recordings, key=rank, reverse=True)
    }
