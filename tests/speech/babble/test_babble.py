import importlib.util
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from scipy import fft

from micbench.cli.babble import babble as command
from micbench.errors import InputError, MissingExtraError
from micbench.signals.audio import Audio, read_audio, write_wav
from micbench.speech.babble.babbler import BABBLE_RMS, DEFAULT_KIND, KINDS, Babbler, babble
from micbench.speech.babble.converter import Converter
from micbench.speech.babble.vocoder import analyse
from micbench.speech.corpus import open_corpus
from micbench.speech.encoder import D_VECTOR, enrol, voice_profile
from micbench.speech.scoring.scores import stoi
from tests.needs import need

SPEAKERS = open_corpus().speakers


@pytest.fixture(scope="module")
def world():
    need(importlib.util.find_spec("pyworld"), "the voice extra")


@pytest.fixture(scope="module", params=KINDS)
def babbler(request):
    if request.param != "generic":
        request.getfixturevalue("world")
    return Babbler(SPEAKERS["john"].enrolment, request.param)


def pitches_hz(audio):
    pitch_hz = analyse(audio).pitch_hz
    return pitch_hz[pitch_hz > 0]


def likeness(piece, audio):
    """The highest correlation with any stretch of the audio, were it of even level."""
    size = fft.next_fast_len(len(piece) + len(audio))
    peak = np.abs(fft.irfft(fft.rfft(audio, size) * fft.rfft(piece, size).conj())).max()
    return peak / (len(piece) * piece.std() * audio.std())


@pytest.mark.parametrize(("source", "target"), [("john", "cori"), ("ljspeech", "john")])
def test_converted_speech_keeps_the_words_and_changes_the_speaker(world, source, target):
    spoken, theirs = (SPEAKERS[name].tests[0].audio for name in (source, target))
    converted = Converter(SPEAKERS[target].enrolment).convert(spoken)
    assert enrol([converted]) @ enrol([theirs]) > enrol([converted]) @ enrol([spoken]) + 0.1
    assert np.median(pitches_hz(converted)) == pytest.approx(np.median(pitches_hz(theirs)), rel=0.15)
    assert stoi(spoken, converted) > 0.55


def test_only_a_seed_repeats_babble(babbler):
    first = babbler.make(1.5, seed=1)
    assert (first.duration_s, first.rms) == pytest.approx((1.5, BABBLE_RMS))
    assert np.array_equal(first.samples, babbler.make(1.5, seed=1).samples)
    assert likeness(babbler.make(3).samples, babbler.make(3).samples) < 0.5


def test_babble_has_no_gap_no_loop_and_none_of_the_references(babbler):
    noise = babbler.make(12, seed=2).samples
    assert noise.reshape(-1, 4000).std(axis=1).min() > BABBLE_RMS / 4
    assert likeness(noise[:32_000], noise[32_000:]) < 0.25
    assert max(likeness(clip.samples, noise) for clip in SPEAKERS["john"].enrolment) < 0.25


def test_two_speakers_share_the_tracks(world):
    low, high = SPEAKERS["john"].enrolment, SPEAKERS["cori"].enrolment
    alone = babble(6, low, "mybabble", 0, tracks=2)
    both = babble(6, low, "mybabble", 0, tracks=2, second_references=high)
    assert enrol([both]) @ enrol(high) > enrol([alone]) @ enrol(high) + 0.1


def test_half_of_dense_babble_for_two_is_at_each_speakers_pitch(world):
    low, high = SPEAKERS["john"].enrolment, SPEAKERS["cori"].enrolment

    def at_the_higher_pitch(*references, **second):
        pitches = slice(D_VECTOR, D_VECTOR + 96)
        return (
            voice_profile([babble(6, *references, "dense", 0, **second)])[pitches]
            @ voice_profile(high)[pitches]
        )

    whole = at_the_higher_pitch(high)
    assert at_the_higher_pitch(low) < 0.1 * whole
    assert at_the_higher_pitch(low, second_references=high) == pytest.approx(whole / 2, rel=0.3)


@pytest.mark.parametrize("name", ["john", "cori"])
def test_a_dense_track_has_the_speakers_pitch(world, name):
    references = SPEAKERS[name].enrolment
    theirs_hz = np.median(np.concatenate([pitches_hz(clip) for clip in references]))
    track = babble(10, references, "dense", 0, tracks=1)
    assert np.median(pitches_hz(track)) == pytest.approx(theirs_hz, rel=0.15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seconds": float("nan")}, "can last"),
        ({"seconds": 1e9}, "can last"),
        ({"kind": "pink"}, "The kinds are"),
        ({"tracks": 0}, "tracks"),
        ({"references": []}, "at least one clip"),
        ({"references": [Audio(np.zeros(48_000), 16_000)]}, "silent"),
        ({"references": [Audio(np.random.default_rng(0).normal(size=48_000), 16_000)]}, "voiced speech"),
    ],
)
def test_bad_requests_name_their_fault(world, arguments, message):
    with pytest.raises(InputError, match=message):
        babble(**{"seconds": 1, "references": SPEAKERS["john"].enrolment, **arguments})


def test_only_generic_babble_works_without_the_voice_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyworld", None)
    assert babble(1, [], "generic", corpus=open_corpus()).duration_s == 1
    with pytest.raises(MissingExtraError, match="voice"):
        babble(1, SPEAKERS["john"].enrolment)


def test_the_command_writes_the_default_kind_and_spares_its_input(world, tmp_path):
    paths = [tmp_path / "one.wav", tmp_path / "two.wav"]
    for path, clip in zip(paths, SPEAKERS["cori"].enrolment, strict=False):
        soundfile.write(path, clip.at_rate(44_100).samples, 44_100)

    def run(out):
        arguments = ["--seconds", 2, "--seed", 5, "--out", out, "--reference", *paths]
        CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
        return read_audio(out).samples

    expected = babble(2, [read_audio(path) for path in paths], DEFAULT_KIND, 5)
    assert run(tmp_path / "babble.wav") == pytest.approx(expected.samples, abs=1e-4)
    with pytest.raises(InputError, match="overwrite"):
        run(paths[1])


def test_each_file_goes_to_the_speaker_whose_option_it_follows():
    words = "--second c d --seconds 1 --reference=a b --out x --second e"
    given = command.make_context("babble", words.split()).params
    assert [[path.name for path in given[name]] for name in ("references", "second")] == [[*"ab"], [*"cde"]]


@pytest.mark.parametrize(("out", "message"), [("words/a/talk.wav", "overwrite"), ("absent/x.wav", "exists")])
def test_a_bad_out_is_refused_before_the_work(tmp_path, monkeypatch, out, message):
    monkeypatch.setattr("micbench.speech.babble.babbler.babble", lambda *_, **__: pytest.fail("work began"))
    (tmp_path / "words/a").mkdir(parents=True)
    write_wav(tmp_path / "words/a/talk.wav", Audio(np.full(16_000, 0.1), 16_000))
    arguments = ["--kind", "generic", "--seconds", 1, "--corpus", tmp_path / "words", "--out", tmp_path / out]
    assert message in str(CliRunner().invoke(command, list(map(str, arguments))).exception)
