"""Why a phone has no figures, or lacks some of them."""

from dataclasses import dataclass

NOT_MEASURED = "not measured"
NO_DEMODULATION = "no demodulation"
TOO_WEAK = "too weak"
UNDER_THE_NOISE = "under the noise"
COMPRESSED = "compressed"
NOT_SQUARE_LAW = "not square law"
SLOPE_NOT_CHECKED = "slope not checked"
LOW_RATE_CODEC = "low-rate codec"
EMITTER_DISTORTION = "emitter distortion"
OFF_THE_LAW = "off the distance law"
BENCH_CHANGED = "bench changed"
UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True)
class Problem:
    """Why a figure is missing: a short `status` for a table's column, and a `detail` that names the cause.

    For a phone that does not demodulate, `floor_db` is the level that it stays under.
    """

    status: str
    detail: str
    floor_db: float | None = None


RUN_STOPPED = Problem(NOT_MEASURED, "the run stopped before this phone's sweep")
