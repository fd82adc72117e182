import numpy as np
import pytest
from click.testing import CliRunner

from micbench.cli.shadow import shadow as command
from micbench.errors import InputError
from micbench.signals.audio import Audio, read_audio, write_wav
from micbench.speech.corpus import open_corpus
from micbench.speech.defences import shadow
from micbench.speech.nec.scramble import recover, scramble
from micbench.speech.scoring.scores import sdr_db


@pytest.fixture(scope="module")
def mixtures():
    return open_corpus().mixtures(6, max_s=4)


def recorded(mix, references, strategy="cancel", **options):
    return Audio(mix.samples + shadow(mix, references, strategy, **options).samples, mix.rate_hz)


@pytest.mark.parametrize(("strategy", "least_db"), [("cancel", 4), ("overshadow", 3)])
def test_whoever_is_enrolled_is_hidden_and_the_other_is_raised(mixtures, strategy, least_db):
    for hidden, kept in (("target", "other"), ("other", "target")):
        scores = []
        for mixture in mixtures:
            heard = recorded(mixture.mixed, getattr(mixture, f"{hidden}_references"), strategy)
            scores.append([sdr_db(getattr(mixture, talker), heard) for talker in (hidden, kept)])
        hidden_db, kept_db = np.median(scores, axis=0)
        assert hidden_db < -least_db
        assert kept_db > least_db


def test_cancel_silences_the_target_alone_and_spares_the_other_alone(mixtures):
    left = [recorded(each.target, each.target_references).rms / each.target.rms for each in mixtures]
    assert 20 * np.log10(np.median(left)) < -10
    assert (
        np.median([sdr_db(each.other, recorded(each.other, each.target_references)) for each in mixtures])
        > 10
    )


@pytest.mark.parametrize("baseline", ["white", "scramble"])
def test_baselines_have_the_power_of_overshadow_and_follow_the_key(mixtures, baseline):
    mix, references = mixtures[0].mixed.at_rate(44_100), mixtures[0].target_references
    first, again, other = (shadow(mix, references, baseline, key=key) for key in "aab")
    assert first.rms == pytest.approx(shadow(mix, references).rms, rel=1e-4)
    assert np.array_equal(first.samples, again.samples)
    assert abs(np.corrcoef(first.samples, other.samples)[0, 1]) < 0.1


def test_overshadow_does_not_boost_what_the_selector_cannot_hear(mixtures):
    mix = mixtures[0].mixed.at_rate(48_000)
    tone = 0.05 * np.sin(2 * np.pi * 10_000 / 48_000 * np.arange(len(mix.samples)))
    played = shadow(Audio(mix.samples + tone, 48_000), mixtures[0].target_references)
    assert abs(played.samples @ tone / (tone @ tone)) < 0.01


@pytest.mark.parametrize(("rate_hz", "start_s"), [(16_000, 0), (48_000, -0.13), (16_000, 0.4)])
def test_only_the_key_recovers_a_scramble_that_came_by_an_unknown_path(mixtures, rate_hz, start_s):
    mix = mixtures[0].mixed.at_rate(rate_hz)
    sent = scramble("right", 10).at_rate(rate_hz).scaled(3 * mix.rms)
    direct, echo = (sent.cut(start_s - late_s, mix.duration_s).samples for late_s in (0, 0.007))
    heard = Audio(mix.samples - direct + 0.4 * echo, rate_hz)
    assert sdr_db(mixtures[0].mixed, recover(heard, "right")) > 14
    assert sdr_db(mixtures[0].mixed, recover(heard, "wrong")) < -8


def test_an_unknown_strategy_is_refused(mixtures):
    with pytest.raises(InputError, match="Choose from: cancel, dense"):
        shadow(mixtures[0].mixed, mixtures[0].target_references, "mute")


@pytest.fixture
def files(mixtures, tmp_path):
    paths = [tmp_path / f"{name}.wav" for name in ("mix", "a", "b", "c")]
    for path, audio in zip(
        paths, [mixtures[0].mixed.at_rate(44_100), *mixtures[0].target_references], strict=True
    ):
        write_wav(path, audio)
    return paths


@pytest.mark.parametrize("strategy", ["overshadow", "cancel", "white", "scramble"])
def test_the_command_writes_the_shadow_of_the_file(files, tmp_path, strategy):
    mix, *references = files
    words = [mix, "--out", tmp_path / "out.wav", "--strategy", strategy, "--reference", *references]
    CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)
    written = read_audio(tmp_path / "out.wav")
    wanted = shadow(read_audio(mix), list(map(read_audio, references)), strategy)
    assert (written.rate_hz, len(written.samples)) == (44_100, len(read_audio(mix).samples))
    assert np.allclose(written.samples, wanted.samples, atol=1e-6)


def test_the_command_never_overwrites_its_input(files):
    mix, reference = map(str, files[:2])
    before = files[0].read_bytes()
    result = CliRunner().invoke(command, [mix, "--out", mix, "--reference", reference])
    assert "would overwrite" in str(result.exception)
    assert files[0].read_bytes() == before
