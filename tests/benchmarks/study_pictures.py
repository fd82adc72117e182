"""The pictures of docs/studies.md, from its commands: python -m tests.benchmarks.study_pictures [DIR]"""

import contextlib
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from PIL import Image

from micbench.sim.changes import changed
from micbench.sim.phones import built_in_phones, random_phones
from tests.benches import command, phone
from tests.report.browser import chromium, resize, wait_for_spectrograms
from tests.study.manual import DOCS, run_manual
from tests.study.runs import copy_of
from tests.testing.benches import suite_run

WIDTH_PX = 560
PICTURES = {
    "again": "results/again/plots/response.png",
    "merged": "merged/plots/range.png",
    "twelve": "results/twelve/plots/response.png",
    "heat-map": "results/map/plots/carrier-distance-galaxy-s9.png",
    "angle": "results/angles/plots/angle.png",
    "case": "results/case/plots/carrier-condition-galaxy-s9.png",
    "emitters": "emitters/plots/max_distance_m.png",
    "paper": "paper/plots/response.png",
    "player": "player.png",
    "trend": "drift/plots/trend-galaxy-s9.png",
}


def photograph_player(folder):
    with chromium(folder) as browser:
        tab = browser.open((folder / "results" / "map" / "report.html").as_uri())
        resize(tab, 700)
        tab.wait_until("document.readyState === 'complete'")
        tab.evaluate("[...document.querySelectorAll('button[title^=Listen]')].at(-44).click()")
        wait_for_spectrograms(tab, 1)
        tab.screenshot(folder / "player.png")
        box = tab.evaluate("JSON.stringify(Object.values($('player').getBoundingClientRect().toJSON()))")
    left, top, width, height = map(float, box.strip("[]").split(",")[:4])
    Image.open(folder / "player.png").crop((left, top, left + width, top + height)).save(
        folder / "player.png"
    )


def follow_a_phone(folder):
    """Twelve runs of the suite's sweep. The phone loses 2.5 dB before the ninth."""
    for number in range(12):
        phones = [changed(phone("Galaxy S9"), level_db=-2.5 * (number >= 8))]
        with tempfile.TemporaryDirectory() as scratch:
            run = suite_run(Path(scratch), phones, seating=number)
            command("analyze", copy_of(run.folder, folder / "nightly" / str(number), day=1 + 2 * number))
    command("trends", folder / "nightly", "--out", folder / "drift")


def main(folder):
    twelve = [
        replace(model, offset_m=0.008 * (index % 4 - 1.5)) for index, model in enumerate(random_phones(12, 0))
    ]
    with contextlib.chdir(folder):
        for heading, results in run_manual(built_in_phones(), twelve).items():
            print(heading, [result.exit_code for result in results])
    photograph_player(folder)
    follow_a_phone(folder)
    for name, source in PICTURES.items():
        picture = Image.open(folder / source).convert("RGB")
        picture.thumbnail((WIDTH_PX, 2 * WIDTH_PX), Image.Resampling.LANCZOS)
        picture.quantize(256, Image.Quantize.FASTOCTREE).save(
            DOCS / "pictures" / f"{name}.png", optimize=True
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
