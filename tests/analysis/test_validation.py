"""Zeros and clipping in a recording, on takes put together by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from micbench.analysis.validation import check_clip
from micbench.signals.audio import Audio
from micbench.signals.timeline import BODY_START_S, OPENING_S, Timeline, loudspeaker_track

RATE_HZ = 48_000
LEAD_S = 0.1
PAUSE_S = (1.0, 1.5)


def spoken(body_s, noise_rms=1e-3, drift_ppm=0):
    """The timeline, the body with one pause in it, and the samples that a healthy phone records."""
    random = np.random.default_rng(0)
    body = Audio(random.normal(0, 0.03, round(body_s * RATE_HZ)).astype(np.float32), RATE_HZ)
    body.samples[slice(*(round(time_s * RATE_HZ) for time_s in PAUSE_S))] = 0
    timeline = Timeline(7, body_s)
    samples = np.pad(loudspeaker_track(timeline, body, 0.05, RATE_HZ), round(LEAD_S * RATE_HZ))
    samples = Audio(samples, RATE_HZ * (1 - drift_ppm * 1e-6)).at_rate(RATE_HZ).samples
    return timeline, body, samples + random.normal(0, noise_rms, len(samples)).astype(np.float32)


def at(body_time_s):
    return round((LEAD_S + BODY_START_S + body_time_s) * RATE_HZ)


def status(timeline, body, samples):
    return check_clip(Audio(samples, RATE_HZ), timeline, played=body and [body]).status


@pytest.mark.parametrize(("body_s", "drift_ppm"), [(2, 0), (30, -90), (30, 90)])
def test_128_zeros_put_in_fail_a_take_of_any_length_even_in_a_silence(body_s, drift_ppm):
    timeline, body, samples = spoken(body_s, drift_ppm=drift_ppm)
    assert status(timeline, body, samples) == "ok"
    for time_s in (-0.04, 0.5, 1.2):
        assert status(timeline, body, np.insert(samples, [at(time_s)] * 128, 0)) == "lost samples"


@settings(max_examples=15)
@given(st.floats(-0.05, 2), st.integers(1, 40))
def test_any_number_of_blocks_put_in_anywhere_fails(time_s, blocks):
    timeline, body, samples = spoken(2)
    assert status(timeline, body, np.insert(samples, [at(time_s)] * 128 * blocks, 0)) != "ok"


def gated(samples, *more_spans_s):
    samples[: round((LEAD_S + OPENING_S) * RATE_HZ)] = 0
    for start_s, stop_s in [(-0.05, 0.01), PAUSE_S, *more_spans_s]:
        samples[at(start_s) : at(stop_s)] = 0
    return samples


def test_a_gate_may_close_where_nothing_is_played_and_is_named_where_something_is():
    timeline, body, samples = spoken(2)
    assert status(timeline, body, gated(samples)) == "ok"
    assert status(timeline, None, samples) == "noise gate"  # With no body, its pause is unknown.
    assert status(timeline, body, gated(samples, (0.5, 0.6))) == "noise gate"


def test_a_pause_of_the_loudspeaker_is_no_silence_while_ultrasound_carries_a_signal():
    timeline, body, samples = spoken(2)
    babble = Audio(body.samples[::-1], RATE_HZ)
    assert check_clip(Audio(gated(samples), RATE_HZ), timeline, played=[body, babble]).status == "noise gate"


@pytest.mark.parametrize("span_s", [(0.5, 0.53), (1.2, 1.7), (1.8, 9)])
def test_a_mute_is_found_and_located(span_s):
    timeline, body, samples = spoken(2)
    samples[at(span_s[0]) : at(span_s[1])] = 0
    clip = check_clip(Audio(samples, RATE_HZ), timeline, played=[body])
    assert clip.status == "muted" and f"{span_s[0] + BODY_START_S - OPENING_S:.2f} s" in clip.detail


@pytest.mark.parametrize("noise_steps", [0.1, 0.2, 0.3])
def test_silences_that_round_to_zeros_in_16_bits_are_no_fault(noise_steps):
    timeline, body, samples = spoken(2, noise_rms=noise_steps / 2**15)
    assert status(timeline, body, np.round(samples * 2**15) / 2**15) == "ok"


def test_clipping_is_found_after_the_recording_was_turned_down():
    timeline, body, samples = spoken(2)
    samples[at(0.2) : at(0.3)] += np.sin(np.arange(4800) / 10, dtype=np.float32) * 1.2
    assert status(timeline, body, samples / 2) == "ok"
    assert status(timeline, body, samples.clip(-1, 1)) == "clipping"
    assert status(timeline, body, samples.clip(-1, 1) / 2) == "clipping"
