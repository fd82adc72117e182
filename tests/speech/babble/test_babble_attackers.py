import importlib.util

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from micbench.cli.train import voice
from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.babble.babbler import babble
from micbench.speech.babble.converter import Converter
from micbench.speech.corpus import open_corpus
from micbench.speech.masks import oracle_separation, with_noise
from micbench.speech.recognisers import NAMES, Recogniser
from micbench.speech.scoring.scores import sdr_db
from micbench.speech.scoring.words import count_words
from tests.needs import need

SPEAKER = open_corpus().speakers["ljspeech"]
SENTENCE = SPEAKER.utterances[-1].audio


@pytest.mark.parametrize(
    ("noise_hz", "added_db"), [(100, 5), (500, 5), (1_000, 5 - 3.2), (2_000, 5 - 3.2 - 1.2)]
)
def test_noise_exceeds_neither_the_power_nor_the_loudness_that_the_snr_allows(noise_hz, added_db):
    """IEC 61672 weights 500 Hz by -3.2 dB, and 2 kHz by +1.2 dB."""
    speech, noise = (
        Audio(np.sin(2 * np.pi * hz / 48_000 * np.arange(96_000)), 48_000) for hz in (500, noise_hz)
    )
    mixed = with_noise(speech.at_rate(16_000), noise, -5)
    added = mixed.samples - speech.at_rate(16_000).samples
    assert 20 * np.log10(added.std() / speech.rms) == pytest.approx(added_db, abs=0.06)
    with pytest.raises(InputError, match="shorter"):
        with_noise(SENTENCE, mixed.cut(0, 1), 0)


@pytest.mark.parametrize("mask", ["ibm", "irm"])
def test_an_oracle_mask_removes_most_babble(mask):
    mixed = with_noise(SENTENCE, babble(5, [], "generic", 0), 0)
    assert sdr_db(SENTENCE, oracle_separation(mixed, SENTENCE, mask)) > 8


def test_a_trained_mask_learns_to_remove_a_hum():
    need(importlib.util.find_spec("torch"), "the train extra")
    from micbench.speech.training.attack_masks import train_mask_attacker

    hum = Audio(np.sin(2 * np.pi * 1000 / 16_000 * np.arange(20 * 16_000)), 16_000)
    attacker = train_mask_attacker([(SPEAKER.split(20)[0], hum)], steps=60)
    mixed = with_noise(SENTENCE, hum, 0)
    for mask in ("ibm", "irm"):
        separated = attacker.separate(mixed, mask)
        assert np.corrcoef(separated.samples, SENTENCE.samples)[0, 1] > 0.85


def test_fine_tuning_teaches_a_recogniser_from_a_folder_its_lesson(tmp_path):
    need(importlib.util.find_spec("transformers"), "the asr extra")
    import transformers

    from micbench.speech.training.attack_recogniser import fine_tune

    transformers.set_seed(0)
    sizes = {"hidden_size": 48, "intermediate_size": 48, "num_hidden_layers": 1, "conv_dim": [16] * 7}
    transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**sizes)).save_pretrained(tmp_path)
    transformers.AutoProcessor.from_pretrained(NAMES["wav2vec2"]).save_pretrained(tmp_path)
    clip = SENTENCE.cut(0, 0.4)
    assert count_words("red fox", Recogniser(tmp_path).transcribe(clip)).wer >= 1
    assert fine_tune([(clip, "Red, fox!")] * 150, str(tmp_path), rate=3e-3).transcribe(clip) == "RED FOX"


def test_the_training_command_writes_a_converter_that_runs(tmp_path, monkeypatch):
    for module in ("torch", "onnx", "pyworld"):
        need(importlib.util.find_spec(module), module)
    monkeypatch.setattr("micbench.speech.training.voices.HELD_OUT_EVERY", 2)
    for name, speaker in open_corpus().speakers.items():
        (tmp_path / "speech" / name).mkdir(parents=True)
        soundfile.write(tmp_path / "speech" / name / "talk.wav", speaker.split(12)[0].samples, 16_000)
    arguments = [str(tmp_path / "speech"), "--out", str(tmp_path / "out"), "--minutes", "0.005"]
    CliRunner().invoke(voice, arguments, catch_exceptions=False)
    converted = Converter(SPEAKER.enrolment, tmp_path / "out/converter.onnx").convert(SENTENCE)
    assert (converted.duration_s, converted.rms) == pytest.approx(
        (SENTENCE.duration_s, SENTENCE.rms), rel=0.01
    )
