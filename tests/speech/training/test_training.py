"""Training, for a few steps each. Needs the train extra."""

import shutil
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from click.testing import CliRunner

from micbench.cli.train import train
from micbench.errors import InputError
from micbench.signals.audio import write_wav
from micbench.speech.corpus import open_corpus
from micbench.speech.encoder import voice_profile
from micbench.speech.nec.selector import Selector
from micbench.speech.networks import WEIGHTS_DIR, network
from micbench.speech.spectra import analyse
from tests.needs import need


@pytest.fixture(scope="module", autouse=True)
def torch():
    """Imported here, so that only the worker that runs these tests pays for it."""
    need(find_spec("torch"), "the train extra")
    return import_module("torch")


@pytest.fixture(scope="module")
def speech_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speech")
    tapes = [speaker.split(12)[0] for speaker in open_corpus().speakers.values()]
    for number in range(15):
        (folder / str(number)).mkdir()
        write_wav(folder / str(number) / "speech.wav", tapes[number % len(tapes)])
    return folder


def run(*words):
    return CliRunner().invoke(train, list(map(str, words)))


def test_speakers_set_aside_are_never_trained_on(speech_dir, tmp_path):
    from micbench.speech.training.voices import load_voices

    trained, held_out = ({voice.speaker for voice in voices} for voices in load_voices(speech_dir, tmp_path))
    assert (len(trained), len(held_out), trained & held_out) == (13, 2, set())


def test_too_few_speakers_are_refused(speech_dir, tmp_path):
    shutil.copytree(speech_dir / "0", tmp_path / "speech" / "0")
    (tmp_path / "speech" / "0" / "._speech.wav").write_text("what macOS leaves on a stick")
    result = run("selector", tmp_path / "speech", "--out", tmp_path / "out")
    assert "more than 14 speaker folders" in str(result.exception)
    assert "begun on other speech" in str(run("selector", speech_dir, "--out", tmp_path / "out").exception)


def test_bad_files_are_named(speech_dir, tmp_path):
    from micbench.speech.training.teacher import Teacher

    (noise := tmp_path / "noise").mkdir()
    arguments = "selector", speech_dir, "--noise", noise, "--out", tmp_path / "out"
    assert "noise holds no audio files" in str(run(*arguments).exception)
    (noise / "broken.wav").write_text("no sound")
    assert "broken.wav cannot be read" in str(run(*arguments).exception)
    with pytest.raises(InputError, match="Resemblyzer"):
        Teacher(noise / "broken.wav")


def test_fitting_learns_and_resumes(tmp_path, torch):
    from micbench.speech.training.fitting import fit

    x = torch.eye(8)

    def loss_after(minutes):
        model = torch.nn.Linear(8, 8)
        start = (model(x) - x).square().mean().item()

        def loss(net=model):
            return (net(x) - x).square().mean()

        fit(model, loss, lambda net: -loss(net).item(), tmp_path / "fit.pt", minutes=minutes, rate=0.1)
        return start, loss().item()

    start, end = loss_after(0.03)
    assert end < start
    assert loss_after(0.01)[1] == end


def test_the_exported_selector_equals_the_network(tmp_path, torch):
    from micbench.speech.training.selector import export_selector
    from micbench.speech.training.selector_net import SelectorNet

    mixture, model = open_corpus().mixtures(1, max_s=2)[0], SelectorNet()
    export_selector(model, tmp_path / "selector.onnx")
    heard = analyse(mixture.mixed.samples)[None], voice_profile(mixture.target_references)[None]
    inputs = [*heard, *(state.numpy() for state in model.rest(1).values())]
    session = network(tmp_path / "selector.onnx")
    target = session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})[
        0
    ]
    error = target - model(*map(torch.from_numpy, inputs))[0].detach().numpy()
    # As a mask, within 0.002.
    assert np.all(np.linalg.norm(error, axis=3) <= 2e-3 * np.linalg.norm(heard[0], axis=3))


def test_exported_weights_load_back_and_another_network_is_refused(tmp_path, torch):
    from micbench.speech.training.selector import export_selector, load_selector
    from micbench.speech.training.selector_net import SelectorNet

    model = SelectorNet()
    export_selector(model, tmp_path / "selector.onnx")
    for loaded, wanted in zip(
        load_selector(tmp_path / "selector.onnx").parameters(), model.parameters(), strict=True
    ):
        assert torch.equal(loaded, wanted.half().float())
    with pytest.raises(InputError, match="another kind of network"):
        load_selector(WEIGHTS_DIR / "encoder.onnx")


def test_one_command_trains_on_from_the_shipped_selector(speech_dir, tmp_path):
    result = run(
        "selector", speech_dir, "--out", tmp_path, "--minutes", 0.001, "--batch", 2, "--from-shipped"
    )
    assert result.exit_code == 0, result.exception
    mixture = open_corpus().mixtures(1, max_s=2)[0]
    estimate = Selector(mixture.target_references, tmp_path / "selector.onnx").target(mixture.mixed)
    assert np.corrcoef(estimate.samples, mixture.target.samples)[0, 1] > 0.85
    assert "another --from-shipped" in str(
        run("selector", speech_dir, "--out", tmp_path, "--batch", 2).exception
    )


def test_one_command_trains_the_papers_selector(speech_dir, tmp_path, torch, monkeypatch):
    from micbench.speech.training.paper import magnitudes

    monkeypatch.setattr("micbench.speech.training.paper.CLIP", 8_000)  # The network stays at its full size.
    result = run("paper", speech_dir, "--out", tmp_path, "--minutes", 0.001, "--batch", 1, "--device", "cpu")
    assert result.exit_code == 0, result.exception
    mixed = magnitudes(torch.randn(1, 8000)).numpy()
    inputs = {"mixed": mixed, "d_vector": np.zeros((1, 64), np.float32)}
    (shadow,) = network(tmp_path / "paper.onnx").run(None, inputs)
    assert shadow.shape == (1, 51, 601)
    assert np.all((-mixed <= shadow) & (shadow <= 0))
