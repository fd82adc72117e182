"""Table III through each make of generator: its errors against the simulator's truth, and its bench time.

python -m tests.benchmarks.generators [ROOM]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from micbench.lab import Simulator, run_experiment
from tests.truth import against_truth


def measure(generator, room):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_experiment("table3", Simulator(room=room, generator=generator), folder, show_progress=False)
        rows, cost = against_truth(folder), pd.read_csv(folder / "tables" / "cost.csv").iloc[0]
    return {
        "generator": generator,
        "right": f"{(rows.is_right & (rows.status == 'ok')).sum()} of {len(rows)}",
        "worst_edge_hz": round(1000 * rows.edge_error_khz.max()),
        "worst_distance": f"{rows.distance_error.max():.1%}",
        "distances_covered": rows.is_covered.sum(),
        "bench_s": round(cost.bench_s),
    }


if __name__ == "__main__":
    room = sys.argv[1] if len(sys.argv) > 1 else "lab"
    rows = [measure(generator, room) for generator in ("keysight", "siglent", "rigol")]
    print(pd.DataFrame(rows).to_string(index=False))
