import numpy as np
import pytest

from micbench.signals.audio import Audio
from micbench.signals.limiter import at_limited_level, limit_peaks
from micbench.speech.corpus import open_corpus

SPEECH = open_corpus().speakers["john"].utterances[0].audio
NOISE = Audio(np.random.default_rng(0).standard_normal(16_000, np.float32), 16_000).cut(-0.1, 1.2)


@pytest.mark.parametrize("signal", [SPEECH, NOISE], ids=["speech", "noise"])
@pytest.mark.parametrize("rms", [0.2, 0.55])
def test_a_limited_signal_has_its_level_and_still_fits_at_the_sound_cards_rate(signal, rms):
    limited = at_limited_level(signal, rms)
    assert 20 * np.log10(limited.rms / rms) == pytest.approx(0, abs=0.7)
    assert abs(limited.at_rate(48_000).samples).max() <= 1
    assert np.corrcoef(limited.samples, signal.samples)[0, 1] > 0.8


def test_what_fits_is_left_alone():
    faint = SPEECH.scaled(0.9 / abs(SPEECH.samples).max())
    assert limit_peaks(faint) is faint
    assert not at_limited_level(faint.scaled(0), 0.5).rms
