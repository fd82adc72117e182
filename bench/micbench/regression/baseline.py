"""A phone's profile: the figures that a sweep gave, their limits, and what they were measured under.

A baseline is a profile that was kept.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from micbench.carriers.problems import NO_DEMODULATION
from micbench.carriers.response import Edge, Response
from micbench.regression.setups import Record, Setup
from micbench.runs.records import Phone, stacked_with
from micbench.runs.status import Status

FigureName = Literal[
    "noise_db",
    "low_khz",
    "high_khz",
    "centre_khz",
    "best_khz",
    "peak_db",
    "slope_db_per_db",
    "max_distance_m",
]


class Metric(NamedTuple):
    title: str
    unit: str
    limit: float  # The change that fails, unless the phone's own error asks for more.

    @property
    def heading(self) -> str:
        return f"{self.title.capitalize()} ({self.unit})"


METRICS: dict[FigureName, Metric] = {
    "noise_db": Metric("noise floor", "dB", 5.0),
    "low_khz": Metric("low edge", "kHz", 0.3),
    "high_khz": Metric("high edge", "kHz", 0.3),
    # The emitter's own peak holds one edge back when a resonance shifts. The two together show it.
    "centre_khz": Metric("band centre", "kHz", 0.2),
    "best_khz": Metric("best carrier", "kHz", 0.6),
    "peak_db": Metric("demodulated level", "dB", 1.5),
    "slope_db_per_db": Metric("slope", "dB/dB", 0.2),
    "max_distance_m": Metric("maximum distance", "m", 0.2),  # As a share of the distance.
}
LIMIT_PER_ERROR = 2.0
SUPPRESSOR_LEEWAY_DB = 0.3  # What a suppressor leaves of the pilot varies with the room's noise.
LIMIT_DEVIATIONS = 4.0
USUAL_LIMIT_SEATINGS = 3  # A spread from few seatings is uncertain, so the usual limit counts as this many.
CURVE_STEP_HZ = 250


class Figure(Record):
    value: float
    limit: PositiveFloat
    bound: Literal["at most", "at least"] | None = None


class Profile(Record):
    """One phone's result. It has figures, or is immune, or has a status that says why it has neither."""

    name: str
    model: str = ""
    os_build: str = ""
    is_reference: bool = False
    date: str = ""
    run: str = ""
    seatings: int = 1
    status: str = Status.OK
    detail: str = ""
    floor_db: float | None = None  # Where no demodulation was heard: the level that it stays under.
    setup: Setup
    figures: dict[FigureName, Figure] = Field(default_factory=dict)
    own_limits: dict[FigureName, PositiveFloat] = Field(default_factory=dict)  # The lab's, set by hand.
    accepted: dict[FigureName, float] = Field(default_factory=dict)  # Empty until an update moves them.
    curve_khz_db: list[tuple[float, float]] = Field(default_factory=list)

    @property
    def is_immune(self) -> bool:
        return self.status == Status.OK and self.floor_db is not None

    @property
    def immune_below_db(self) -> float | None:
        return self.floor_db if self.is_immune else None

    def as_accepted(self) -> Profile:
        """With the values that a person last accepted, so that small changes cannot add up over updates."""
        figures = {
            name: figure.model_copy(update={"value": self.accepted.get(name, figure.value)})
            for name, figure in self.figures.items()
        }
        return self.model_copy(update={"figures": figures, "accepted": {}})


def with_immunity(profiles: Mapping[str, Profile], phones: Sequence[Phone] = ()) -> dict[str, Profile]:
    """One run's profiles, in which a phone that gave no demodulation is immune if another phone gave some.

    With no such witness, the amplifier may simply be off. Given the run's `phones`, a witness counts only
    within its own batch.
    """
    witnesses = [name for name, profile in profiles.items() if profile.figures]
    witnessed = stacked_with(phones or list(map(Phone, profiles)), witnesses)
    return {
        name: profile.model_copy(update={"status": Status.OK, "detail": ""})
        if name in witnessed and profile.status == NO_DEMODULATION and profile.floor_db is not None
        else profile
        for name, profile in profiles.items()
    }


def usual_limit(name: FigureName, value: float, error: float = 0.0) -> float:
    """The limit from one seating. A large 95 % `error`, such as a weak phone's, widens it."""
    limit = METRICS[name].limit * (value if name == "max_distance_m" else 1)
    return LIMIT_PER_ERROR * error if LIMIT_PER_ERROR * error > limit else limit  # The error may be NaN.


def figures_of(response: Response, noise_db: float, noise_leeway_db: float) -> dict[FigureName, Figure]:
    """`noise_leeway_db` widens the noise floor's limit, where the room or a suppressor makes it vary."""

    def carrier(name: FigureName, edge: Edge) -> Figure:
        limit = usual_limit(name, edge.hz / 1e3, edge.error_hz / 1e3)
        return Figure(value=edge.hz / 1e3, limit=limit, bound=edge.bound or None)

    low, high = response.low, response.high
    centre = Edge((low.hz + high.hz) / 2, np.hypot(low.error_hz, high.error_hz) / 2)
    return {
        "noise_db": Figure(value=noise_db, limit=METRICS["noise_db"].limit + noise_leeway_db),
        "low_khz": carrier("low_khz", low),
        "high_khz": carrier("high_khz", high),
        "centre_khz": carrier("centre_khz", centre),
        "best_khz": carrier("best_khz", response.best),
        "peak_db": Figure(
            value=response.peak_db,
            limit=METRICS["peak_db"].limit + SUPPRESSOR_LEEWAY_DB * response.suppresses,
        ),
        "slope_db_per_db": Figure(value=response.slope, limit=METRICS["slope_db_per_db"].limit),
    }


def curve_of(response: Response) -> list[tuple[float, float]]:
    known_hz = response.curve.frequency_hz
    at_hz = np.linspace(known_hz[0], known_hz[-1], max(round(np.ptp(known_hz) / CURVE_STEP_HZ), 20) + 1)
    return list(zip(at_hz / 1e3, response.curve.at(at_hz), strict=True))


def _pooled_figure(figures: Sequence[Figure]) -> Figure:
    values, count = [figure.value for figure in figures], len(figures)
    mean_limit = float(np.mean([figure.limit for figure in figures]))
    usual_variance = (mean_limit / LIMIT_DEVIATIONS) ** 2 / 2  # It allows for two seatings: then and now.
    variance = (USUAL_LIMIT_SEATINGS * usual_variance + count * np.var(values)) / (
        USUAL_LIMIT_SEATINGS + count - 1
    )
    return Figure(
        value=float(np.mean(values)),
        # One sitting shows nothing of the drift from day to day, so a limit can at most be halved.
        limit=max(LIMIT_DEVIATIONS * np.sqrt(variance * (1 + 1 / count)), mean_limit / 2),
        bound=next((figure.bound for figure in figures if figure.bound), None),
    )


def pooled(seatings: Sequence[Profile]) -> Profile:
    """The mean of one phone's seatings, with limits from their spread. One that failed spoils it."""
    if failed := [profile for profile in seatings if profile.status != Status.OK]:
        floors_db = [profile.floor_db for profile in failed if profile.floor_db is not None]
        is_always_silent = len(floors_db) == len(seatings)
        return failed[0].model_copy(
            update={"floor_db": max(floors_db) if is_always_silent else None, "seatings": len(seatings)}
        )
    first = seatings[0]
    at_khz = [khz for khz, _ in first.curve_khz_db]
    curves_db = [np.interp(at_khz, *np.transpose(profile.curve_khz_db)) for profile in seatings]
    return first.model_copy(
        update={
            "seatings": len(seatings),
            "figures": {
                name: _pooled_figure([profile.figures[name] for profile in seatings])
                for name in first.figures
            },
            "curve_khz_db": list(zip(at_khz, np.mean(curves_db, axis=0).tolist(), strict=True)),
        }
    )
