import shutil

import pytest
import soundfile

from micbench.lab import Run, open_bench, speech
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from tests.benches import pair
from tests.speech.listening.listeners import SENTENCES


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Scene's takes of one-second sentences, with and without noise, on a healthy phone and a muted one."""
    folder, voices = tmp_path_factory.mktemp("listening"), speech.open_corpus().speakers
    for name in ("john", "cori"):
        (folder / "corpus" / name).mkdir(parents=True)
        voice = voices[name].split(14)[0]
        # Both speakers read the same sentences, so only the audio tells who is the target.
        parts = [("Enrolment", 0, 9), *((text, 9 + index, 1.1) for index, text in enumerate(SENTENCES))]
        for index, (text, start_s, length_s) in enumerate(parts):
            path = folder / "corpus" / name / f"{index}.wav"
            soundfile.write(path, voice.cut(start_s, length_s).samples, voice.rate_hz)
            path.with_suffix(".txt").write_text(text)
    speakers = speech.open_corpus(folder / "corpus").speakers
    mixtures = [
        speech.Mixture(
            each.audio.scaled(0.3),
            speakers["cori"].tests[-1].audio.scaled(0.3),
            [],
            [],
            each.text,
            SENTENCES[-1],
            "",
            "",
        )
        for each in speakers["john"].tests[:-1]
    ]
    options, beam = {"corpus": str(folder / "corpus")}, speech.Beam(27_200)
    with (
        SimBench(pair(silent_sources=("voice_recognition",)), room="free") as sim,
        open_bench(Embedded(sim), folder / "run", options=options, show_progress=False) as rig,
    ):
        scene = speech.Scene(rig, mixtures, [beam], [0.3], [], every_phone=True)
        for mixture in mixtures:
            longer = mixture.other.cut(0, 1.4)  # As a shadow with a tail would be.
            scene.play_with(mixture, 0.3, longer, beam, scene.control(mixture, 0.3))
    return folder / "run"


@pytest.fixture
def run(recorded, tmp_path):
    return Run(shutil.copytree(recorded, tmp_path / "run"))
