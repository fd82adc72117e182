import numpy as np
import pytest

from micbench.signals.audio import Audio
from micbench.speech.corpus import open_corpus
from micbench.speech.nec.calibration import RATE_HZ, calibration_noises, measure_calibration


def through(audio, arrivals):
    """Each arrival is a delay in samples, whole or not, and a gain."""
    size = 2 * len(audio.samples)
    turns = np.fft.rfftfreq(size)
    response = sum(gain * np.exp(-2j * np.pi * turns * delay) for delay, gain in arrivals)
    return np.fft.irfft(np.fft.rfft(audio.samples, size) * response, size)[: size // 2]


def calibrated(loudspeaker_path, emitter_path):
    loudspeaker, emitter = calibration_noises(4)
    heard = through(loudspeaker, loudspeaker_path) + through(emitter, emitter_path)
    return measure_calibration(
        Audio(heard + 1e-4 * np.random.default_rng(0).standard_normal(len(heard)), RATE_HZ)
    )


@pytest.mark.parametrize(("delay", "gain"), [(7.25, 0.1), (-30.5, -0.4)])
def test_a_corrected_shadow_cancels_through_any_delay_gain_and_echo(delay, gain):
    echoing, emitter_path = [(0, 1), (900, 0.3), (3_000, -0.1)], [(delay, gain), (delay + 1, 0.2 * gain)]
    calibration = calibrated(echoing, emitter_path)
    voice = open_corpus().speakers["john"].utterances[0].audio
    direct = through(voice, echoing)
    left = direct + through(calibration.corrected(voice.scaled(-1)), emitter_path)
    assert 20 * np.log10(left.std() / direct.std()) < -25
    assert calibration.delay_s * RATE_HZ == pytest.approx(delay, abs=0.3)
    assert calibration.gain_db == pytest.approx(20 * np.log10(1.15 * abs(gain) / 1.05), abs=0.3)


def test_an_emitter_that_is_not_heard_is_not_usable():
    assert calibrated([(0, 1)], [(0, 0.01)]).is_usable
    assert not calibrated([(0, 1)], [(0, 0)]).is_usable
