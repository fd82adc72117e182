"""A response from level curves that the test makes itself."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from micbench.carriers.response import phone_response
from micbench.runs.records import Conditions

CARRIERS_HZ = np.arange(20_000, 35_001, 100.0)


def bell_db(centre_hz=27_000, half_width_hz=3_000):
    return -10 * ((CARRIERS_HZ - centre_hz) / half_width_hz) ** 2


def response_of(level_db, seed=0):
    noise_db = np.random.default_rng(seed).normal(0, 0.1, (2, len(CARRIERS_HZ)))
    sweeps = [
        pd.DataFrame(
            {"carrier_hz": CARRIERS_HZ, "drive_vpp": vpp, "level_db": level_db + 40 * np.log10(vpp) + noise}
        )
        for vpp, noise in zip((1, 0.5), noise_db, strict=True)
    ]
    shared = {"status": "ok", "detail": "", "distance_m": 0.3, "off_axis_db": 0.0, "place_in_burst": 0}
    return phone_response(pd.concat(sweeps).assign(noise_db=-80, step_noise_db=-80, **shared), Conditions())


@settings(max_examples=12)
@given(delay_ms=st.floats(0.85, 4.5), ripple_db=st.floats(1, 4), phase=st.floats(0, 6.28))
def test_any_echos_ripple_is_found_and_leaves_the_edges_alone(delay_ms, ripple_db, phase):
    response = response_of(bell_db() + ripple_db * np.cos(2e-3 * np.pi * CARRIERS_HZ * delay_ms + phase))

    assert [response.low.hz, response.high.hz] == pytest.approx([24_000, 30_000], abs=60)
    assert response.curve.echoes[0].delay_s == pytest.approx(delay_ms / 1e3, abs=3e-5)
    assert response.curve.echoes[0].ripple_db == pytest.approx(ripple_db, rel=0.2)


def test_a_notch_is_the_phones_own_and_no_echo():
    notch_db = -6 / (1 + ((CARRIERS_HZ - 25_500) / 400) ** 2)
    response = response_of(bell_db() + notch_db)

    assert not response.curve.echoes
    assert response.curve.at(25_500) == pytest.approx(-8.5, abs=0.7)


def test_a_second_band_is_reported():
    response = response_of(np.maximum(bell_db(24_000, 1_500), bell_db(31_000, 1_500) - 5))

    assert response.second_band_hz == pytest.approx(31_000 + 1_500 * 0.5**0.5 * np.array([-1, 1]), abs=80)
    assert response_of(bell_db()).second_band_hz is None
