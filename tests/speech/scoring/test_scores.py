import numpy as np
import pytest

from micbench.signals.audio import Audio
from micbench.speech.corpus import open_corpus
from micbench.speech.scoring.scores import EARLY_S, cosine_distance, sdr_db, sonr_db, stoi
from micbench.speech.scoring.unscorable import Unscorable
from tests.speech.scoring.peers import peer


@pytest.fixture(scope="module")
def mixture():
    return open_corpus().mixtures(1)[0]


def in_a_room(mixture, snr_db, rate_hz):
    clean, other = (
        talker.at_rate(rate_hz).samples.astype(float) for talker in (mixture.target, mixture.other)
    )
    room = np.random.default_rng(0).normal(size=700) * np.exp(-np.arange(700) / 60)
    return clean, np.convolve(clean, room / np.linalg.norm(room))[: len(clean)] + other * 10 ** (-snr_db / 20)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("rate_hz", [8000, 16_000, 48_000])
@pytest.mark.parametrize("snr_db", [-20, 0, 40])
def test_sdr_equals_mir_eval(mixture, snr_db, rate_hz):
    clean, heard = in_a_room(mixture, snr_db, rate_hz)
    expected = peer("mir_eval").separation.bss_eval_sources(clean, heard)[0][0]
    assert sdr_db(Audio(clean, rate_hz), Audio(heard, rate_hz)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("snr_db", [-10, 0, 20])
def test_stoi_equals_pystoi(mixture, snr_db):
    clean, heard = in_a_room(mixture, snr_db, 16_000)
    expected = peer("pystoi").stoi(clean, heard, 16_000)
    assert stoi(Audio(clean, 16_000), Audio(heard, 16_000)) == pytest.approx(expected, abs=0.001)


def test_two_equal_talkers_share_the_power(mixture):
    heard = mixture.mixed.at_rate(48_000).scaled(0.01)
    assert sonr_db(mixture.target, heard) == pytest.approx(3, abs=0.4)
    assert cosine_distance(mixture.target, heard) == pytest.approx(1 - 0.5**0.5, abs=0.03)


def test_a_copy_has_a_finite_score(mixture):
    assert 100 < sdr_db(mixture.target, mixture.target) < 151


def test_an_early_estimate_needs_its_allowance(mixture):
    early = mixture.target.cut(0.003, mixture.target.duration_s)
    assert sdr_db(mixture.target, early) < 20 < 40 < sdr_db(mixture.target, early, early_s=EARLY_S)


@pytest.mark.parametrize("score", [sdr_db, sonr_db, stoi, cosine_distance])
def test_a_silent_or_cut_recording_has_no_score(mixture, score):
    for status, broken in {"silent": mixture.mixed.scaled(0), "too_short": mixture.mixed.cut(0, 1)}.items():
        with pytest.raises(Unscorable) as raised:
            score(mixture.target, broken)
        assert raised.value.status == status


def test_stoi_refuses_a_third_of_a_second(mixture):
    with pytest.raises(Unscorable, match="at least"):
        stoi(mixture.target.cut(0.5, 0.3), mixture.mixed.cut(0.5, 0.3))
