"""`micbench import` through ordinary rooms and real processing: python -m tests.benchmarks.import_accuracy

The chain is the full-rate model. ROOMS holds impulse responses as WAV files. MICROPHONES holds a folder of
192 kHz sweep recordings for each microphone. Without them, those conditions are left out.
"""

import tempfile
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path

import click
import numpy as np
import pandas as pd
import soundfile
import soxr

from micbench.lab import import_recordings, write_stimulus
from micbench.sim.phones import random_phones
from micbench.sim.physics.emitter import Emitter
from micbench.sim.truth import true_row
from tests.carriers import ordinary
from tests.carriers.suppressors import SUPPRESSORS
from tests.signals.audio_files import save
from tests.sim.full_rate import RATE_HZ, record
from tests.truth import against_truth

CODECS = {"aac 64k": ("aac", 64_000), "opus 32k": ("libopus", 32_000), "opus 16k": ("libopus", 16_000)}


def room_response(path):
    response, rate_hz = soundfile.read(path)
    response = soxr.resample(response[: rate_hz // 2], rate_hz, RATE_HZ)
    return response / np.sqrt(np.mean(abs(np.fft.rfft(response, RATE_HZ)[500:1_600]) ** 2))


def measured_phone(model, folder):
    """The recordings hold their speaker's response too, so the model's emitter is divided out."""
    frequency_hz = np.fft.rfftfreq(3_840, 1 / RATE_HZ)
    gain = np.mean(
        [abs(np.fft.rfft(soundfile.read(path)[0], 3_840)) for path in folder.glob("*.wav")], axis=0
    )
    gain /= abs(Emitter().response(frequency_hz.clip(17_000, 40_000)))
    gain *= 10 ** (model.resonance_db / 20) / gain[(frequency_hz > 20_000) & (frequency_hz < 35_000)].max()
    return ordinary.MeasuredPhone(**asdict(model), measured=(tuple(frequency_hz), tuple(gain)))


def recordings(played, model, index, room):
    """Each condition's samples at 48 kHz and its codec, by name."""

    def heard(loudspeaker=None, beam=None, **chain):
        return record(ordinary.in_a_room(played, loudspeaker, beam), model, seed=index, **chain)

    plain = heard(room, ordinary.table(0.3), lead_in_s=0.5 + 0.7 * index)
    yield "room and table", plain, ("flac", None)
    for name, suppress in SUPPRESSORS.items():
        yield name, suppress(plain), ("flac", None)
    for name, codec in CODECS.items():
        yield name, plain, codec
    yield (
        "desk and standing wave",
        heard(ordinary.desk_echo(0.12), ordinary.standing_wave(0.3)),
        ("flac", None),
    )
    yield "desensitised", heard(overload_pa=ordinary.overload_pa(model, 3)), ("flac", None)


@click.command()
@click.option("--phones", default=8)
@click.option("--seed", default=1000)
@click.option("--rooms", type=Path)
@click.option("--microphones", type=Path)
@click.option("--keep", type=Path, help="Keep the recordings and runs in this folder.")
def main(phones, seed, rooms, microphones, keep):
    models = [replace(model, offset_m=0) for model in random_phones(phones, seed)]
    for index, folder in enumerate(sorted(microphones.glob("mic*"))[: phones // 2] if microphones else ()):
        models[2 * index] = measured_phone(models[2 * index], folder)
    responses = cycle([room_response(path) for path in sorted(rooms.glob("*.wav"))] if rooms else [None])
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        played, _ = soundfile.read(write_stimulus(folder), dtype="float32")
        for index, model in enumerate(models):
            (own := folder / str(index)).mkdir()
            files = [
                save(own / name, samples, 48_000, codec, bit_rate)
                for name, samples, (codec, bit_rate) in recordings(played, model, index, next(responses))
            ]
            import_recordings(folder, files, own / "run")
            truth = pd.DataFrame([true_row(model, Emitter()) | {"phone": path.stem} for path in files])
            truth.to_csv(own / "run" / "truth.csv", index=False)
            rows.append(against_truth(own / "run"))
    print(f"The stimulus file lasts {len(played) / RATE_HZ:.1f} s. All recordings are simulated.")
    for name, group in pd.concat(rows).groupby("phone", sort=False):
        is_ok = group.status == "ok"
        print(
            f"{name:24} {(is_ok & group.carriers_right).sum()} right, "
            f"{(is_ok & ~group.carriers_right).sum()} wrong, "
            f"worst edge {group.edge_error_khz.max():.2f} kHz off, "
            f"{(group.noise_suppression == 1).sum()} said to suppress; "
            f"{group.status[~is_ok].value_counts().to_dict()}"
        )


if __name__ == "__main__":
    main()
