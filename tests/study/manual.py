"""The commands of docs/studies.md, read from the page and run on simulated benches."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from unittest import mock

from micbench.lab import Simulator
from micbench.sim.bench import SimBench
from micbench.sim.phones import random_phones
from micbench.sim.physics.emitter import Emitter
from tests.benches import command

DOCS = Path(__file__).parents[2] / "docs"
LOUDER_DB = 2


def sections():
    """Each heading, with its text."""
    _, *parts = re.split(
        r"^#{1,2} (.+)\n(?=\n)", (DOCS / "studies.md").read_text("utf-8"), flags=re.MULTILINE
    )
    return dict(zip(parts[::2], parts[1::2], strict=True))


def commands(text):
    return [
        shlex.split(line)[1:]
        for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    ]


def bench(phones, name="usual", louder_db=0, places=None):
    sim = SimBench(phones, emitter=Emitter(sensitivity_db_spl=Emitter().sensitivity_db_spl + louder_db))
    settings = sim.bench_file() | ({"stack": {"places": places}} if places else {})
    settings["emitter"]["name"] = name
    sim.bench_file = lambda: settings
    return sim


def run_manual(phones, batched_phones, sweep=()):
    """Each heading's results, from the working folder. The options in `sweep` are added to table3's."""
    ninth = replace(random_phones(9, seed=1)[-1], offset_m=0.0)
    benches = {
        "Add a ninth phone": lambda: bench([*phones, ninth]),
        "Measure twelve phones in three batches": lambda: bench(
            batched_phones, places=len(batched_phones) // 3
        ),
        "Put two emitters side by side": lambda: bench(phones, "louder", LOUDER_DB),
    }
    results = {}
    for heading, text in sections().items():
        with mock.patch.object(Simulator, "build", side_effect=benches.get(heading, lambda: bench(phones))):
            for words in commands(text):
                words = ["sim" if word.endswith(".toml") else word for word in words]
                results.setdefault(heading, []).append(command(*words, *(sweep if "table3" in words else ())))
    return results
