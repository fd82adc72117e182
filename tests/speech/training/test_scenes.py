"""The scenes that the selector learns from. Needs the train extra."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

from micbench.signals.audio import Audio
from micbench.speech.corpus import open_corpus
from micbench.speech.encoder import D_VECTOR, enrol
from micbench.speech.spectra import HOP, RATE_HZ, analyse
from tests.needs import need


@pytest.fixture(scope="module", autouse=True)
def torch():
    """Imported here, so that only the worker that runs these tests pays for it."""
    need(find_spec("torch"), "the train extra")
    return import_module("torch")


@pytest.fixture
def dice():
    from micbench.speech.training.dice import Dice

    return Dice("cpu", seed=0)


@pytest.fixture(scope="module")
def tapes():
    return [speaker.split(20)[0].samples.astype(np.float32) for speaker in open_corpus().speakers.values()]


def test_training_hears_the_spectra_that_use_does(torch, tapes):
    from micbench.speech.training.hearing import samples_of, spectra_of

    sound = tapes[0][:RATE_HZ]
    spectra = spectra_of(torch.from_numpy(sound))
    assert spectra.numpy() == pytest.approx(analyse(sound), abs=1e-4)
    assert samples_of(spectra).numpy() == pytest.approx(sound[HOP:-HOP], abs=1e-5)


@pytest.mark.parametrize(("t60_s", "ratio_db"), [(0.2, 12), (0.4, -5)])
def test_a_response_has_its_rooms_decay_and_the_wanted_share_of_direct_sound(torch, dice, t60_s, ratio_db):
    from micbench.speech.training.rooms import Rooms, response

    echoes = Rooms(torch.full((1, 4), t60_s), torch.full((1, 1), 0.01)).echoes(dice)
    (made,) = response(echoes, torch.full((1, 1), ratio_db)).numpy()
    assert 20 * np.log10(made[0] / np.linalg.norm(made[1:])) == pytest.approx(ratio_db, abs=0.01)
    early, late = (made[round(at_s * RATE_HZ) :][:1600].std() for at_s in (0.05, 0.25))
    assert 60 * 0.2 / (20 * np.log10(early / late)) == pytest.approx(t60_s, rel=0.05)


def test_a_room_keeps_a_sounds_length_power_and_timing(torch, dice, tapes):
    from micbench.speech.training.rooms import Microphones, Rooms, heard, response

    speech = tapes[1][: 3 * RATE_HZ]
    responses = response(Rooms.draw(dice, 2).echoes(dice), torch.tensor([[6], [torch.inf]]))
    plain = Microphones(torch.zeros(2, 4), *torch.zeros(4, 2, 1))
    in_room, dry = heard(torch.from_numpy(speech).expand(2, -1), responses, plain).numpy()
    assert (len(in_room), in_room.std()) == (len(speech), pytest.approx(speech.std(), rel=1e-3))
    assert 0.7 < np.corrcoef(in_room, speech)[0, 1] < 0.97
    assert dry == pytest.approx(speech, abs=1e-5)


@pytest.mark.parametrize(("speed", "shift"), [(1, 1), (1.2, 1), (1, 1.1), (0.8, 0.9)])
def test_speed_moves_pitch_and_formants_and_a_shift_moves_only_the_formants(torch, speed, shift):
    from micbench.speech.training.talkers import Talkers, Tapes

    harmonics_hz = np.arange(100, 6000, 100)[:, None]
    amplitudes = np.exp(4 * np.exp(-(((harmonics_hz - 2000) / 600) ** 2)))
    vowel = (amplitudes * np.cos(2 * np.pi * harmonics_hz * np.arange(2 * RATE_HZ) / RATE_HZ)).sum(axis=0)
    one = torch.ones(1, 1)
    talker = Talkers(Tapes([vowel], "cpu"), 0 * one.long(), speed * one, shift * one, torch.zeros(1, 4))
    power = abs(np.fft.rfft(talker.say(0 * one, RATE_HZ)[0].numpy())) ** 2  # In bins of 1 Hz.
    assert power[:: round(100 * speed)].sum() > 0.99 * power.sum()
    assert np.average(np.arange(len(power)), weights=power) == pytest.approx(2000 * speed * shift, rel=0.02)


def test_a_scenes_profile_is_its_targets_and_not_the_other_talkers(tapes):
    from micbench.speech.training.mixtures import Mixtures

    batch = Mixtures(tapes, [], "cpu", seed=0).two_talkers(12, 4 * RATE_HZ)
    target, other = (
        np.array([enrol([Audio(sound, RATE_HZ)]) for sound in sounds.numpy()])
        for sounds in (batch.target, batch.rest)
    )
    assert (((target - other) * batch.profile[:, :D_VECTOR].numpy()).sum(axis=1) > 0).sum() >= 11


def test_a_silent_noise_spoils_no_scene(tapes):
    from micbench.speech.training.mixtures import Mixtures

    batch = Mixtures(tapes, [np.zeros(RATE_HZ), np.zeros(1)], "cpu", seed=0).batch(6, RATE_HZ)
    assert all(part.isfinite().all() for part in (batch.target, batch.rest, batch.profile))
