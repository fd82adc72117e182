"""The office room is as hard as its description says."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import fft

from micbench.sim.phones import built_in_phones, in_room
from micbench.sim.physics import background
from micbench.sim.physics.acoustics import Paths, Placement, Spot
from micbench.sim.physics.emitter import Emitter
from micbench.sim.physics.processing import FRAME, SettledSuppressor
from micbench.sim.physics.rooms import ROOMS, Conditions
from micbench.sim.physics.spectra import (
    AUDIBLE_HZ,
    BLOCK,
    PAST,
    RATE_HZ,
    WIDE_HZ,
    db_spl,
    weighting_response,
)

PHONE = replace(built_in_phones()[0], offset_m=0)
IN_BAND = (WIDE_HZ > 20_000) & (WIDE_HZ < 35_000)


def against_direct(conditions, placement, emitter=Emitter()):  # noqa: B008
    paths = (Paths(each, emitter, 1, Spot("a", PHONE)) for each in (conditions, Conditions()))
    return np.divide(*(each.from_emitter(placement)[IN_BAND] for each in paths))


def lateness_m(echo):
    return -np.median(np.diff(np.unwrap(np.angle(echo)))) / (2 * np.pi * WIDE_HZ[1]) * 343.2


def test_the_table_is_heard_through_the_emitters_pattern():
    near, far = (
        against_direct(Conditions(table_below_m=(0.3, 0.3)), Placement(at_m)) - 1 for at_m in (0.3, 4)
    )
    assert lateness_m(near) == pytest.approx(np.hypot(0.3, 0.6) - 0.3, abs=0.002)
    assert abs(near).max() < 0.06 and np.median(abs(far)) == pytest.approx(0.79, abs=0.02)


def test_the_standing_wave_spreads_on_its_way():
    echo = against_direct(Conditions(standing_wave=(0.3, 0.3)), Placement(0.3)) - 1
    assert lateness_m(echo) == pytest.approx(0.6, abs=0.03)
    assert np.median(abs(echo)) == pytest.approx(0.3 / 3 * 10 ** (-0.6 * 0.84 / 20), rel=0.05)


def test_a_wide_emitters_near_field_is_a_sum_over_its_face():
    rings_m = np.sqrt((np.arange(2_000) + 0.5) / 2_000) * 0.05
    paths_m = np.hypot(0.3, rings_m)
    expected = abs(np.mean(np.exp(2j * np.pi * 27_000 / 343.2 * paths_m) * 0.3 / paths_m))
    ratio = against_direct(Conditions(near_field=True), Placement(0.3), Emitter(diameter_m=0.1))
    assert np.interp(27_000, WIDE_HZ[IN_BAND], abs(ratio)) == pytest.approx(expected, rel=0.005)
    assert expected < 0.85


def test_neighbours_echo_anew_at_each_seating_and_not_when_alone():
    stack = Conditions(neighbour_echoes=3)
    first, second = (against_direct(stack, Placement(seating=seating)) for seating in (0, 1))
    assert 0.1 < abs(first - 1).max() <= 0.3 and abs(first - second).max() > 0.1
    assert against_direct(stack, Placement(alone=True)) == pytest.approx(1, abs=1e-4)


def test_the_noise_wanders_with_speech_half_the_time_and_now_and_then_a_bump():
    def heard(spectrum):
        return fft.irfft(spectrum * weighting_response(AUDIBLE_HZ, "A"), norm="forward")[PAST:][:BLOCK]

    spectra = [background.noise_spectrum(ROOMS["office"], (1, 0), "a", block) for block in range(100)]
    levels_db = db_spl(np.array([heard(spectrum).std() for spectrum in spectra]))
    assert 42 < levels_db.min() < 44 and 46 < np.median(levels_db) < 48
    assert 1 <= np.count_nonzero(levels_db > 58) <= 8


def test_every_fourth_phone_suppresses_a_steady_tone_but_not_bursts_of_it():
    phones = in_room(built_in_phones(), ROOMS["office"], 0)
    assert [phone.settled_suppression for phone in phones] == [False, False, False, True] * 2
    time_s = np.arange(4 * RATE_HZ) / RATE_HZ
    noise = np.random.default_rng(0).normal(0, 0.01, len(time_s))
    for gate, expected_db in ((1, -12), (time_s % 0.2 < 0.1, 0)):
        sound = (np.sin(2_000 * np.pi * time_s) * gate + noise).reshape(-1, FRAME)
        kept = SettledSuppressor()(sound)
        assert 20 * np.log10(kept[-100:].std() / sound[-100:].std()) == pytest.approx(expected_db, abs=0.5)
