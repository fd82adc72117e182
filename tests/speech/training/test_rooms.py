import numpy as np
import pytest

from micbench.speech.corpus import open_corpus
from micbench.speech.spectra import RATE_HZ
from micbench.speech.training.rooms import Room


@pytest.mark.parametrize(("t60_s", "ratio_db"), [(0.2, 12), (0.4, -5)])
def test_a_response_has_its_rooms_decay_and_the_wanted_share_of_direct_sound(t60_s, ratio_db):
    response = Room(np.full(4, t60_s), 0.01).response(ratio_db, np.random.default_rng(0))
    assert 20 * np.log10(response[0] / np.linalg.norm(response[1:])) == pytest.approx(ratio_db, abs=0.01)
    early, late = (response[round(at_s * RATE_HZ) :][:1600].std() for at_s in (0.05, 0.25))
    assert 60 * 0.2 / (20 * np.log10(early / late)) == pytest.approx(t60_s, rel=0.05)


def test_a_room_keeps_a_sounds_length_power_and_timing():
    rng, speech = np.random.default_rng(1), open_corpus().speakers["john"].utterances[0].audio.samples
    heard = Room.draw(rng).hear(speech, 6, rng)
    assert (len(heard), heard.std()) == (len(speech), pytest.approx(speech.std(), rel=1e-3))
    assert 0.7 < np.corrcoef(heard, speech)[0, 1] < 0.97
