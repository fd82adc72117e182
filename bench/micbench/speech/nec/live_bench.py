"""Live mode on any bench. It needs no phones, meter or rail, and keeps no run."""

import contextlib
from pathlib import Path
from typing import Any

from micbench.rig.config.bench_reader import parse_bench, read_bench
from micbench.runner.benches import BenchSource, Embedded, Simulator
from micbench.speech.nec.live import LiveResult, run_live


def live_session(source: BenchSource, *arguments: Any, **options: Any) -> LiveResult:
    """`source` is a bench file or "sim". The rest is as for `micbench.speech.nec.live.run_live`."""
    with contextlib.ExitStack() as stack:
        if source == "sim":
            source = Simulator()
        if isinstance(source, Simulator):
            source = Embedded(stack.enter_context(source.build()))
        if not isinstance(source, Embedded):
            return run_live(read_bench(Path(source)), *arguments, **options)
        bench = parse_bench(source.settings or source.sim.bench_file())
        return run_live(bench, *arguments, **options, embedded_clock=source.sim.clock)
