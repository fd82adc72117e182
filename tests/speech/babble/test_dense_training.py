import importlib.util
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from micbench.cli.train import train
from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.babble.babbler import Babbler, converted_speech
from micbench.speech.babble.dense import DenseVoice
from micbench.speech.corpus import RATE_HZ, open_corpus
from micbench.speech.masks import fair_gain, spectra_of, with_noise
from tests.needs import need

SPEAKER = open_corpus().speakers["ljspeech"]


@pytest.fixture(scope="module", autouse=True)
def torch():
    for module in ("torch", "onnx", "pyworld", "transformers"):
        need(importlib.util.find_spec(module), module)
    return importlib.import_module("torch")


@pytest.fixture(scope="module")
def converted():
    return converted_speech(SPEAKER.enrolment)


def test_the_exported_network_sounds_as_it_did_in_training(torch, converted, tmp_path):
    from micbench.speech.training.dense import export_dense
    from micbench.speech.training.dense_net import DenseNet

    torch.manual_seed(0)
    net = DenseNet().requires_grad_(False)
    net.last.weight.normal_(0, 0.05)
    export_dense(net, tmp_path / "dense.onnx")
    voice, rng = DenseVoice(converted, tmp_path / "dense.onnx"), np.random.default_rng(0)
    played = voice(np.random.default_rng(0))
    trained = net.sound([voice.phrase(rng.uniform(1.5, 3), rng)])[0].numpy()
    assert np.std(played / played.std() - trained) < 0.01


@pytest.mark.parametrize("noise_hz", [100, 2_000])
def test_training_follows_the_fair_rule(torch, noise_hz):
    from micbench.speech.training import dense

    speech = SPEAKER.utterances[-1].audio
    noise = Audio(np.sin(2 * np.pi * noise_hz / RATE_HZ * np.arange(len(speech.samples))), RATE_HZ)
    gain = dense.fair_gain(*(torch.tensor(audio.samples).float() for audio in (speech, noise)))
    assert gain.item() == pytest.approx(fair_gain(speech, noise), rel=1e-3)


def test_likeness_is_one_at_any_level_and_falls_with_noise(torch):
    from micbench.speech.training.dense import envelope_likeness

    speech = SPEAKER.utterances[-1].audio
    noise = Audio(np.random.default_rng(0).standard_normal(len(speech.samples)), RATE_HZ)

    def likeness(heard):
        return envelope_likeness(*(torch.tensor(abs(spectra_of(audio)))[None] for audio in (speech, heard)))

    assert likeness(speech.scaled(0.01)) == pytest.approx(1, abs=1e-3)
    assert likeness(with_noise(speech, noise, 15)) > likeness(with_noise(speech, noise, 0)) > 0.2
    assert abs(likeness(noise)) < 0.1


def test_the_judge_hears_clean_speech_and_half_as_much_under_dense_as_under_generic_babble(torch):
    from micbench.speech.training.dense_judge import Judge

    said = SPEAKER.utterances[-6:]
    judge = Judge("openai/whisper-tiny", [(torch.tensor(each.audio.samples), each.text) for each in said])

    def share_heard(clips):
        heard = [judge.chances(at, torch.tensor(clip.samples).float())[0] for at, clip in enumerate(clips)]
        return torch.cat(heard).mean().item()

    generic, dense = (
        share_heard([with_noise(each.audio, babbler.make(10, at), 0) for at, each in enumerate(said)])
        for babbler in (Babbler([], "generic"), Babbler(SPEAKER.enrolment, "dense"))
    )
    assert share_heard([each.audio for each in said]) > 0.7 > generic > 2 * dense


def test_training_moves_the_babble_to_where_the_judge_listens_and_resumes(
    torch, converted, tmp_path, monkeypatch
):
    def share_at_1_khz(samples):
        power = torch.fft.rfft(samples).abs().square()
        return power[abs(torch.fft.rfftfreq(len(samples), 1 / RATE_HZ) - 1_000) < 200].sum() / power.sum()

    class Judge:
        asked = 0

        def __init__(self, model, sentences):
            pass

        def chances(self, index, heard):
            Judge.asked += 1
            return (1 - share_at_1_khz(heard)).expand(2, 10)

    def share_after(steps):
        arguments = ["babble", str(tmp_path / "speech"), "--out", str(tmp_path), "--minutes", str(steps)]
        CliRunner().invoke(train, arguments, catch_exceptions=False)
        weights = (tmp_path / "dense.onnx").rename(tmp_path / f"{steps}.onnx")
        return share_at_1_khz(torch.tensor(DenseVoice(converted, weights)(np.random.default_rng(0))))

    (tmp_path / "speech/one").mkdir(parents=True)
    for name, seconds in (("a", 30), ("b", 2)):
        soundfile.write(tmp_path / f"speech/one/{name}.wav", SPEAKER.split(seconds)[0].samples, RATE_HZ)
    with pytest.raises(InputError, match="no transcribed sentence"):
        share_after(1)
    (tmp_path / "speech/one/b.txt").write_text("Some words.", "utf-8")
    monkeypatch.setattr("micbench.speech.training.dense.Judge", Judge)
    # A step for each minute.
    monkeypatch.setattr(
        "micbench.speech.training.fitting.time", SimpleNamespace(monotonic=lambda: 60 * Judge.asked)
    )
    monkeypatch.setattr("micbench.speech.training.fitting.WARM_UP_STEPS", 1)
    monkeypatch.setattr("micbench.speech.training.dense.MASK_STEPS", 1)
    monkeypatch.setattr("micbench.speech.training.dense.MASK_WEIGHT", 0)  # The judge alone decides.
    before, after = share_after(1), share_after(25)
    assert 2 * before < after
    assert Judge.asked == 25
