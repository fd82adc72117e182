import numpy as np
import pytest

from micbench.analysis.alignment import RATE_HZ, STRETCH_S, MarkerSearch
from micbench.signals import markers
from micbench.signals.audio import Audio


@pytest.mark.parametrize("early_s", [0.15, 0.05, 0.0001, 0, -0.5])
def test_a_marker_across_two_stretches_of_a_long_recording_is_found_where_it_is(early_s):
    samples = np.random.default_rng(0).normal(0, 0.1, (STRETCH_S + 2) * RATE_HZ)
    marker, times_s = markers.marker(7, RATE_HZ), [3 - early_s, STRETCH_S - early_s]
    for time_s in times_s:
        samples[round(time_s * RATE_HZ) :][: len(marker)] += marker
    search = MarkerSearch(Audio(samples, RATE_HZ))
    first, second = search.sightings(7)
    assert [first.time_s, second.time_s] == pytest.approx(times_s, abs=1e-4)
    strengths = np.interp([first.time_s, second.time_s], search._times_s, search._strengths)
    assert strengths[1] == pytest.approx(strengths[0], rel=0.05)
