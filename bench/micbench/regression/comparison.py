"""Profiles then and now: what changed, whether it matters, and whether the bench is to blame."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import median

from micbench.carriers.problems import NO_DEMODULATION, TOO_WEAK
from micbench.regression.baseline import METRICS, Figure, FigureName, Profile
from micbench.runs.status import Status

PASS, MARGINAL, FAIL = VERDICTS = ("pass", "marginal", "fail")
NOT_JUDGED = "not judged"
MARGINAL_SHARE = 0.75  # Of the limit.
MIN_PHONES_TOGETHER = 3
# What a phone reports when too little ultrasound reaches it.
FAINT = (NO_DEMODULATION, TOO_WEAK)
_LEVELS = ("noise_db", "peak_db", "max_distance_m")


@dataclass(frozen=True)
class Check:
    name: FigureName
    then: Figure
    now: Figure
    limit: float

    @property
    def change(self) -> float:
        return self.now.value - self.then.value

    @property
    def verdict(self) -> str:
        share = abs(self.change) / self.limit
        return FAIL if share > 1 else MARGINAL if share > MARGINAL_SHARE else PASS


@dataclass(frozen=True)
class PhoneComparison:
    phone: str
    then: Profile | None
    now: Profile | None
    checks: dict[FigureName, Check]
    obstacle: str  # Why the phone cannot pass, whatever its checks say.
    blames_bench: bool = False
    is_judged: bool = True  # Its changes are only shown where runs of different setups stand side by side.

    @property
    def setup_differs(self) -> bool:
        return bool(self.then and self.now and self.then.setup.differences(self.now.setup))

    @property
    def immunity_changed(self) -> bool:
        """It was immune and now demodulates, or the reverse."""
        if not self.then or not self.now or self.setup_differs:
            return False
        return (
            _demodulates(self.now) if self.then.is_immune else self.now.is_immune and bool(self.then.figures)
        )

    @property
    def verdict(self) -> str:
        return self.verdict_of(*self.checks)

    @property
    def blame(self) -> str:
        """For a failure. It is empty where the two could not be compared."""
        if self.blames_bench:
            return "bench"
        return "phone" if self.immunity_changed or not self.obstacle else ""

    def verdict_of(self, *names: FigureName) -> str:
        if not self.is_judged:
            return NOT_JUDGED
        if self.obstacle:
            return FAIL
        return max(
            (self.checks[name].verdict for name in names if name in self.checks),
            key=VERDICTS.index,
            default=PASS,
        )


@dataclass(frozen=True)
class Comparison:
    phones: dict[str, PhoneComparison]
    bench_faults: list[str]  # The evidence that the bench changed. Empty if there is none.

    @property
    def failed(self) -> bool:
        return any(phone.verdict == FAIL for phone in self.phones.values())


def compare(then: Mapping[str, Profile], now: Mapping[str, Profile]) -> Comparison:
    """Every phone on either side. The limits are those of `then`."""
    phones = [_compare_phone(name, then.get(name), now.get(name)) for name in {**now, **then}]
    faults = _figures_moved(phones) | _results_lost(phones)
    explained = {name for names in faults.values() for name in names}
    if faults:
        explained |= {phone.phone for phone in phones if phone.now and _heard(phone.now) in FAINT}
    return Comparison(
        {phone.phone: replace(phone, blames_bench=phone.phone in explained) for phone in phones}, list(faults)
    )


def _heard(profile: Profile) -> str:
    """The status of its sweep, before any immunity was granted."""
    return NO_DEMODULATION if profile.is_immune else profile.status


def _demodulates(profile: Profile) -> bool:
    return bool(profile.figures) or profile.status == TOO_WEAK


def _limit(name: FigureName, then: Figure, now: Figure) -> float:
    """The baseline's. A room that is busy only now widens that of the noise floor too."""
    return (
        max(then.limit, now.limit) if name == "noise_db" and now.limit > METRICS[name].limit else then.limit
    )


def _compare_phone(name: str, then: Profile | None, now: Profile | None) -> PhoneComparison:
    checks = {}
    if then and now:
        same_unit = then.setup.level_unit == now.setup.level_unit
        checks = {
            figure: Check(
                figure,
                old,
                now.figures[figure],
                then.own_limits.get(figure, _limit(figure, old, now.figures[figure])),
            )
            for figure, old in then.figures.items()
            if figure in now.figures and (same_unit or figure not in _LEVELS)
        }
    return PhoneComparison(name, then, now, checks, _obstacle(then, now))


def _obstacle(then: Profile | None, now: Profile | None) -> str:
    if not now:
        return "it is not in the later run"
    if then and then.is_immune and _demodulates(now) and not then.setup.differences(now.setup):
        level = f", at {now.figures['peak_db'].value:.1f}" if now.figures else " faintly"
        return f"it was {immunity_text(then)}, and now demodulates{level}"
    if now.status != Status.OK:
        return f"no valid result ({now.status}): {now.detail}"
    if not then:
        return "it has no baseline"
    if then.status != Status.OK:
        return f"it had no valid result before ({then.status})"
    if differences := then.setup.differences(now.setup):
        return f"the setup differs: {'; '.join(differences)}"
    if now.floor_db is None:
        return ""
    if then.floor_db is None:
        return f"it demodulated at {then.figures['peak_db'].value:.1f}, and is now {immunity_text(now)}"
    if now.floor_db - then.floor_db > then.own_limits.get("noise_db", METRICS["noise_db"].limit):
        return f"it was {immunity_text(then)}, but the noise now hides anything below {now.floor_db:.1f}"
    return ""


def immunity_text(profile: Profile) -> str:
    return f"immune, below {profile.floor_db:.1f} {profile.setup.level_unit}"


def _is_reference(phone: PhoneComparison) -> bool:
    return bool(phone.now and phone.now.is_reference)


def _figures_moved(phones: list[PhoneComparison]) -> dict[str, list[str]]:
    """Each sign of a changed bench, with the phones whose failure it explains."""
    moved: dict[tuple[FigureName, bool], list[tuple[PhoneComparison, Check]]] = defaultdict(list)
    for phone in phones:
        for check in () if phone.obstacle else phone.checks.values():
            if check.verdict == FAIL:
                moved[check.name, check.change > 0].append((phone, check))
    faults = {}
    for (name, _), group in moved.items():
        title, unit, _ = METRICS[name]
        for phone, check in group:
            if _is_reference(phone):
                evidence = (
                    f"the {title} of the reference phone, {phone.phone}, moved by {check.change:+.2f} {unit}"
                )
                faults[evidence] = _alike(group, check.change)
        change = median(check.change for _, check in group)
        if len(together := _alike(group, change)) >= MIN_PHONES_TOGETHER:
            faults[f"the {title} of {len(together)} phones moved together, by {change:+.2f} {unit}"] = (
                together
            )
    return faults


def _alike(group: list[tuple[PhoneComparison, Check]], change: float) -> list[str]:
    return [phone.phone for phone, check in group if abs(check.change - change) <= check.limit]


def _results_lost(phones: list[PhoneComparison]) -> dict[str, list[str]]:
    lost: dict[str, list[PhoneComparison]] = defaultdict(list)
    for phone in phones:
        if phone.then and phone.now and phone.then.figures and not phone.now.figures:
            lost[_heard(phone.now)].append(phone)
    faults = {}
    for status, group in lost.items():
        names = [phone.phone for phone in group]
        if len(group) >= MIN_PHONES_TOGETHER:
            faults[f"{len(group)} phones lost their result together ({status})"] = names
        elif status in FAINT and any(map(_is_reference, group)):
            faults[f"the reference phone lost its result ({status})"] = names
    return faults
