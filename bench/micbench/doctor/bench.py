"""The bench that doctor checks: its file is read first, and it is then opened in throwaway runs."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from micbench.errors import InputError
from micbench.rig.config.bench_file import Bench
from micbench.rig.rig import Rig
from micbench.rig.safety.guard import guarded
from micbench.rig.stack import USUAL_DISTANCE_M
from micbench.runner.benches import BenchSource, Embedded, open_bench, set_up
from micbench_instruments import REAL_CLOCK, Clock

if TYPE_CHECKING:
    from micbench.sim.bench import SimBench

PURPOSE = "doctor"


@dataclass(frozen=True)
class CheckedBench:
    """`distance_m` is where the emitter is to stand, and `safety` says how people are protected."""

    bench: Bench
    sim: SimBench | None
    distance_m: float
    safety: str

    @property
    def clock(self) -> Clock:
        return self.sim.clock if self.sim else REAL_CLOCK

    def locked(self) -> contextlib.AbstractContextManager[object]:
        """Hold the bench's lock, under the watchdog."""
        return contextlib.nullcontext() if self.sim else guarded(self.bench, PURPOSE)

    @contextlib.contextmanager
    def rig(self, **sections: Any) -> Iterator[Rig]:
        """A normal Rig, with those sections of the bench file replaced. Nothing of its run is kept."""
        settings = self.bench.model_copy(update=sections).model_dump(mode="json", exclude_none=True)
        with tempfile.TemporaryDirectory(prefix="micbench-doctor-") as name:
            path = Path(name) / "bench.toml"
            path.write_text(tomli_w.dumps(settings), encoding="utf-8")
            source = Embedded(self.sim, settings) if self.sim else path
            with open_bench(source, Path(name) / "run", experiment=PURPOSE, show_progress=False) as rig:
                yield rig


@contextlib.contextmanager
def bench_to_check(source: BenchSource, distance_m: float | None) -> Iterator[CheckedBench]:
    with set_up(source) as setup:
        bench = setup.bench
        near_m, far_m = bench.rail.min_distance_m, bench.rail.max_distance_m
        if distance_m is None:
            distance_m = min(max(USUAL_DISTANCE_M, near_m), far_m)
        if not near_m <= distance_m <= far_m:
            raise InputError(f"the distance must be within the rail's limits, {near_m:g} to {far_m:g} m")
        yield CheckedBench(bench, setup.sim, distance_m, setup.exposure.statement)
