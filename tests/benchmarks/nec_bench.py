"""NEC on the simulated bench, for docs/nec.md: python -m tests.benchmarks.nec_bench --corpus DIR"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import contextlib
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path
from unittest import mock

import click
import numpy as np
import tomli_w

from micbench.lab import Simulator, run_experiment, speech
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.phones import built_in_phones
from micbench.sim.physics.emitter import Emitter
from micbench.sim.truth import demodulated_db_spl, true_row
from micbench.speech.nec.live import BLOCK_S, run_live
from micbench.speech.nec.shadow_level import needed_tone_db
from tests.benches import serve
from tests.instruments import pulse

PARTS = ("cancel", "baselines", "table4", "distance", "live")
MOTO_Z4 = replace(built_in_phones()[0], offset_m=0.0, agc=False)  # The phone of the paper's user study.


def on_one_phone(experiment, phone, out, options):
    with SimBench([phone], room="lab", seed=0) as sim:
        return run_experiment(experiment, Embedded(sim), out, options, show_progress=False)


def print_cancel(folder, options):
    for distance_m, drive_vpp in ((0.3, 1), (1, 2)):
        given = options | {"distances_m": [distance_m], "drive_vpp": drive_vpp}
        print(
            on_one_phone("cancel", MOTO_Z4, folder / f"cancel {distance_m}", given)
            .tables["cancel"]
            .markdown()
        )


def predicted_m(phone, carrier_hz, depth):
    """The speech distance that the phone's true tone level gives."""
    distances_m = np.geomspace(0.05, 5, 200)
    talker_db = 77 - 20 * np.log10(distances_m / 0.05)
    needed_db = talker_db + [needed_tone_db(depth, at_m)[0] for at_m in distances_m]
    return np.interp(
        0, needed_db - demodulated_db_spl(phone, Emitter(), carrier_hz, distances_m), distances_m
    )


def print_distances(folder, options):
    """Each phone on its best carrier, at distances around the prediction."""
    print("| Phone | Predicted (m) | Speech distance (m) | Other talker at the nearer distance (dB) |")
    for phone in (replace(built_in, offset_m=0.0) for built_in in built_in_phones()):
        carrier_hz = 1e3 * true_row(phone, Emitter())["best_khz"]
        expected_m = predicted_m(phone, carrier_hz, depth=0.34)
        distances_m = [max(round(factor * expected_m, 2), 0.1) for factor in (0.55, 0.8, 1.2)]
        given = options | {"carrier_hz": carrier_hz, "distances_m": distances_m}
        tables = on_one_phone("distance", phone, folder / f"distance {phone.name}", given).tables
        measured = tables["speech_distance"].cells[1][2]
        other_db = tables["distance"].rows.other_change_db.dropna().iloc[0]
        print(
            f"| {phone.name} | {expected_m:.2f} | {measured} | {other_db:+.1f} |",
            flush=True,
        )


def print_live(mixture, seconds=20):
    """In real time, while a process of the same priority keeps a core busy."""
    print("| Card | Latency (ms) | Selector and filters (ms) | Dropouts | Blocks | Slowest block (ms) |")
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(Path(folder) / "bench", "--phones", "1") as simulated,
        pulse.null_sink(48_000) as environment,
        mock.patch.dict(os.environ, environment, PULSE_SOURCE="left"),  # PortAudio has yet to be loaded.
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy,
    ):
        try:
            settings = tomllib.loads(simulated.read_text())
            settings["sound_card"]["device"] = "pulse"
            (real := Path(folder) / "pulse.toml").write_text(tomli_w.dumps(settings))
            for card, bench in (("Simulated", simulated), ("PortAudio, on PulseAudio's null sink", real)):
                result = run_live(bench, mixture.target_references, seconds, 27_200, 1, play=mixture.mixed)
                print(
                    f"| {card} | {result.latency_s * 1e3:.1f} | {result.processing_s * 1e3:.1f} | "
                    f"{result.dropouts} | {seconds / BLOCK_S:.0f} | {result.slowest_block_s * 1e3:.1f} |",
                    flush=True,
                )
        finally:
            busy.kill()
    print("The goal is 80 ms and no dropout.\n")


@click.command()
@click.option("--corpus", type=Path, help="Speakers the models never heard. [default: built-in sentences]")
@click.option("--mixtures", "count", default=20, show_default=True)
@click.option("--only", type=click.Choice(PARTS), multiple=True)
@click.option("--out", type=Path, help="Keep the runs in this new folder.")
def main(corpus, count, only, out):
    parts, options = only or PARTS, {"corpus": corpus, "mixtures": count}
    with contextlib.nullcontext(out) if out else tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "cancel" in parts:
            print_cancel(folder, options)
        if "baselines" in parts:
            report = on_one_phone("baselines", MOTO_Z4, folder / "baselines", options)
            print(report.tables["baselines"].markdown())
        if "distance" in parts:
            print_distances(folder, options | {"mixtures": count // 2})
        if "table4" in parts:
            given = {"corpus": corpus, "mixtures": count // 2, "longest_s": 4}
            report = run_experiment("table4", Simulator(), folder / "table4", given, show_progress=False)
            print(report.tables["table4"].markdown())
    if "live" in parts:
        print_live(speech.open_corpus(corpus).mixtures(1)[0])


if __name__ == "__main__":
    main()
