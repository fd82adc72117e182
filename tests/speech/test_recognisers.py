import importlib.util
import sys

import pytest

from micbench.errors import InputError, MissingExtraError
from micbench.speech.corpus import open_corpus
from micbench.speech.recognisers import Recogniser
from micbench.speech.scoring.words import count_words
from tests.needs import need


@pytest.fixture
def asr():
    need(importlib.util.find_spec("transformers"), "the asr extra")


@pytest.mark.parametrize("model", ["openai/whisper-tiny", "wav2vec2"])
def test_clean_speech_is_transcribed_in_order_and_silence_is_not(asr, model):
    first, second = open_corpus().speakers["ljspeech"].utterances[3:5]
    clips = [first.audio.at_rate(48_000).scaled(0.01), first.audio.scaled(0), second.audio]
    heard = Recogniser(model).transcribe_all(clips)
    assert count_words(f"{first.text} {second.text}", " ".join(heard)).wer < 0.3
    assert heard[1] == ""


def test_whisper_hears_past_thirty_seconds(asr):
    utterance = open_corpus().speakers["ljspeech"].utterances[4]
    assert (
        count_words(
            utterance.text, Recogniser("openai/whisper-tiny").transcribe(utterance.audio.cut(-31, 36))
        ).wer
        < 0.3
    )


def test_the_fast_path_gives_the_plain_networks_output(asr):
    import torch

    fast, plain = (Recogniser("openai/whisper-tiny", bfloat16=flag) for flag in (True, False))
    samples = open_corpus().speakers["john"].utterances[0].audio.samples
    prompt = torch.tensor([[50258, 50259, 50359, 50363, 440]])
    with torch.inference_mode():
        got, expected = (
            model.network(model.features([samples]), decoder_input_ids=prompt).logits.float().softmax(-1)
            for model in (fast, plain)
        )
    assert (got - expected).abs().max() < 0.05


def test_a_folder_without_a_model_is_named(asr, tmp_path):
    with pytest.raises(InputError, match="cannot be loaded"):
        Recogniser(tmp_path)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match="asr"):
        Recogniser()
