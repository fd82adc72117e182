"""The shipped encoder and selector, on synthetic voices that neither was trained on."""

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.corpus import open_corpus
from micbench.speech.encoder import enrol
from micbench.speech.nec.selector import OPENING, Selector
from micbench.speech.networks import WEIGHTS_DIR


@pytest.fixture(scope="module")
def speakers():
    return list(open_corpus().speakers.values())


@pytest.fixture(scope="module")
def selector(mixture):
    return Selector(mixture.target_references)


@pytest.fixture(scope="module")
def mixture():
    return open_corpus().mixtures(1, max_s=3)[0]


def error_db(wanted, got):
    return 10 * np.log10(np.sum((wanted - got) ** 2) / np.sum(wanted**2) + 1e-30)


def test_a_new_clip_is_nearest_to_its_own_speaker(speakers):
    enrolled = np.array([enrol(speaker.enrolment) for speaker in speakers])
    assert np.linalg.norm(enrolled, axis=1) == pytest.approx(1, abs=1e-5)
    for index, speaker in enumerate(speakers):
        assert (enrolled @ enrol([speaker.tests[0].audio])).argmax() == index


def test_enrolment_ignores_level_rate_offset_and_pauses(mixture):
    clips = mixture.target_references
    changed = [
        Audio(np.pad(clip.samples, (0, 48_000)) / 100 + 0.01, 16_000).at_rate(44_100) for clip in clips
    ]
    assert enrol(changed) @ enrol(clips) > 0.98


@pytest.mark.parametrize(
    ("clips", "cause"),
    [
        ([], "at least one clip"),
        ([Audio(np.zeros(48_000), 16_000)], "clip 1 is silent"),
        ([Audio(np.sin(np.arange(800.0)), 16_000)], "clip 1 lasts 0.05 s"),
    ],
)
def test_unusable_references_are_refused(clips, cause):
    with pytest.raises(InputError, match=cause):
        enrol(clips)


def test_a_stream_that_has_heard_the_opening_equals_the_file_delayed_in_any_blocks(selector, mixture):
    stream = selector.stream()
    stream.push(mixture.mixed.samples[:OPENING])
    blocks = np.split(mixture.mixed.samples, np.random.default_rng(0).integers(0, 700, 100).cumsum())
    out = [stream.push(block) for block in blocks]
    assert list(map(len, out)) == list(map(len, blocks))
    assert stream.delay_s <= 0.040
    late = np.concatenate(out)[round(stream.delay_s * 16_000) :]
    assert error_db(selector.target(mixture.mixed).samples[: len(late)], late) < -80


@pytest.mark.parametrize("gain", [1e-4, 30_000])
def test_the_estimate_scales_with_the_mix(selector, mixture, gain):
    scaled = selector.target(mixture.mixed.scaled(gain)).samples / gain
    assert error_db(selector.target(mixture.mixed).samples, scaled) < -50


@pytest.mark.parametrize("rate_hz", [22_050, 48_000])
def test_the_estimate_keeps_the_rate_and_timing_of_the_mix(selector, mixture, rate_hz):
    mix = mixture.mixed.at_rate(rate_hz)
    estimate = selector.target(mix)
    assert (estimate.rate_hz, len(estimate.samples)) == (rate_hz, len(mix.samples))
    wanted = mixture.target.at_rate(rate_hz).samples
    assert np.argmax([wanted @ np.roll(estimate.samples, lag) for lag in range(-200, 201)]) == 200
    # Resampling takes the top of the band from what the network hears, so only the quality is the same.
    as_trained_db = error_db(mixture.target.samples, selector.target(mixture.mixed).samples)
    assert error_db(wanted, estimate.samples) < as_trained_db + 1


def test_a_mix_without_the_references_top_band_is_still_separated():
    errors_db = []
    for each in open_corpus().mixtures(12, seed=1):
        estimate = Selector(each.target_references).target(each.mixed.at_rate(8_000))
        errors_db.append(error_db(each.target.at_rate(8_000).samples, estimate.samples))
    assert np.median(errors_db) < -9


def test_a_mix_with_a_weak_bass_that_the_references_lack_is_still_separated():
    def thin(audio):
        return Audio(sosfilt(butter(2, 500, "high", fs=16_000, output="sos"), audio.samples), 16_000)

    errors_db = [
        error_db(thin(each.target).samples, Selector(each.target_references).target(thin(each.mixed)).samples)
        for each in open_corpus().mixtures(12, seed=1)
    ]
    assert np.median(errors_db) < -7


@pytest.mark.parametrize("count", [0, 1, 319, 16_000])
def test_silence_of_any_length_gives_silence(selector, count):
    assert selector.target(Audio(np.zeros(count), 16_000)).samples.tolist() == [0] * count


def test_a_long_stream_does_not_wear_out(selector, mixture):
    stream = selector.stream()
    first, *_, last = (stream.push(mixture.mixed.samples)[640:] for _ in range(20))
    wanted = mixture.target.samples[:-640]
    assert error_db(wanted, last) < error_db(wanted, first) + 1.5


def test_the_weights_fit_in_ten_megabytes():
    assert sum((WEIGHTS_DIR / name).stat().st_size for name in ("encoder.onnx", "selector.onnx")) < 10e6
