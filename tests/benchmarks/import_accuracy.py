"""`micbench import` against the full-rate model's truth: python -m tests.benchmarks.import_accuracy"""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import soundfile

from micbench.lab import import_recordings, write_stimulus
from micbench.sim.phones import random_phones
from micbench.sim.physics.emitter import Emitter
from micbench.sim.truth import true_row
from tests.signals.audio_files import save
from tests.sim.full_rate import record
from tests.truth import against_truth


@click.command()
@click.option("--phones", default=25)
@click.option("--seed", default=1000)
def main(phones, seed):
    models = [
        replace(each, name=str(index) + "p", offset_m=0)
        for index, each in enumerate(random_phones(phones, seed))
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        played, _ = soundfile.read(write_stimulus(folder))
        files = [
            save(
                folder / each.name,
                record(played, each, 44_100, lead_in_s=0.2 * index, seed=index),
                44_100,
                "aac",
            )
            for index, each in enumerate(models)
        ]
        import_recordings(folder, files, folder / "run")
        rows = against_truth(folder / "run", [true_row(each, Emitter()) for each in models])
    print(
        f"{(rows.status == 'ok').sum()} of {phones} simulated recordings ok (AAC at 64 kbit/s, "
        "AGC on a third)"
    )
    print(f"worst band edge {rows.edge_error_khz.max():.3f} kHz off")
    print(f"best carrier within 0.3 dB of the peak: {rows.best_is_right.sum()}")


if __name__ == "__main__":
    main()
