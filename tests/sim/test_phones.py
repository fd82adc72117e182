from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from micbench.sim.phones import built_in_phones, compressing, random_phones
from micbench.sim.physics.emitter import Emitter
from micbench.sim.truth import demodulated_db_spl, true_row
from tests.sim.scenes import PHONE, Scene, probe, stereo, tone, tone_db

PAPER = {
    "Moto Z4": (24, 28, 28.0, 3.2),
    "iPhone 7 P": (21, 29, 27.8, 0.49),
    "iPhone SE2": (23, 28, 25.2, 1.77),
    "iPhone X": (27, 32, 25.3, 0.43),
    "iPad Air 3": (22, 31, 28.0, 3.72),
    "Mi 8 Lite": (24, 32, 27.4, 1.65),
    "Pocophone": (22, 29, 26.3, 0.7),
    "Galaxy S9": (25, 31, 27.2, 3.64),
}
NEAREST_SMOOTH_BEST_KHZ = {"Moto Z4": 26.7, "iPhone 7 P": 27.7, "iPhone X": 28.3}


def steady(phone):
    return replace(phone, offset_m=0, agc=False, drift_ppm=0)


@pytest.mark.parametrize("phone", built_in_phones(), ids=lambda phone: phone.name)
def test_built_in_phones_give_table_iii(phone):
    low_khz, high_khz, best_khz, distance_m = PAPER[phone.name]
    row = true_row(phone, Emitter())
    assert (row["low_khz"], row["high_khz"]) == approx((low_khz, high_khz), abs=0.01)
    assert row["best_khz"] == approx(NEAREST_SMOOTH_BEST_KHZ.get(phone.name, best_khz), abs=0.02)
    assert row["max_distance_m"] == approx(distance_m, rel=0.002)
    assert row["low_khz"] < row["best_low_khz"] < row["best_khz"] < row["best_high_khz"] < row["high_khz"]


@pytest.mark.parametrize("phone", [*built_in_phones(), *random_phones(3, 7)], ids=lambda phone: phone.name)
def test_the_room_renders_the_truth(phone):
    row, scene = true_row(phone, Emitter()), Scene(steady(phone), noise_db_spl=25)
    low, best, high = (scene.level_db_spl(probe(1_000 * row[f"{at}_khz"])) for at in ("low", "best", "high"))
    assert best == approx(demodulated_db_spl(phone, Emitter(), 1_000 * row["best_khz"]), abs=0.1)
    assert (best - low, best - high) == approx((10, 10), abs=0.1)
    scene.room.place(distance_m=row["max_distance_m"])
    talker_db_spl = 77 - 20 * np.log10(row["max_distance_m"] / 0.05)
    assert scene.level_db_spl(probe(1_000 * row["best_khz"])) - talker_db_spl == approx(4.4, abs=0.3)


def test_random_phones_span_the_papers_ranges():
    phones = random_phones(30, 1)
    rows = [true_row(phone, Emitter()) for phone in phones]
    assert phones == random_phones(30, 1) != random_phones(30, 2)
    assert all(20.9 < row["low_khz"] < row["high_khz"] < 32.1 for row in rows)
    distances_m = sorted(row["max_distance_m"] for row in rows)
    assert 0.42 < distances_m[0] < 0.6 and 3 < distances_m[-1] < 3.73
    assert sum(phone.agc for phone in phones) == 10
    assert len({phone.name for phone in phones}) == 30


@pytest.mark.parametrize("count", [2, 8, 32])
def test_the_stack_has_the_same_height_whatever_the_count(count):
    assert [phone.offset_m for phone in random_phones(count, 0)] == approx(
        np.linspace(-0.028, 0.028, count), abs=1e-4
    )


def test_a_compressing_phone_reads_low_until_the_drive_is_lowered():
    scene = Scene(compressing(PHONE, by_db=4))
    true_db = demodulated_db_spl(PHONE, Emitter(), 27_400)
    assert scene.level_db_spl(probe(27_400)) == approx(true_db - 4, abs=0.2)
    assert scene.level_db_spl(probe(27_400, drive_vpp=0.125)) == approx(true_db - 36.1, abs=0.4)


def test_a_phone_with_little_headroom_clips():
    assert np.mean(abs(Scene(replace(PHONE, full_scale_db_spl=75)).record(0.2, probe())) > 0.95) > 0.2


def test_agc_changes_the_gain_but_not_the_ratio_of_two_tones():
    card = stereo(0.07 * tone(700, 1.1))

    def levels_db(phone, drive_vpp, source="mic"):
        samples = Scene(phone).record(1, probe(drive_vpp=drive_vpp), card, source=source)[24_000:]
        return np.array([tone_db(samples, 700), tone_db(samples, 1_000)])

    agc = replace(PHONE, agc=True)
    quiet, loud = (levels_db(agc, drive_vpp) - levels_db(PHONE, drive_vpp) for drive_vpp in (0.5, 1.5))
    assert quiet[0] - loud[0] > 10
    assert (quiet[0], loud[0]) == approx((quiet[1], loud[1]), abs=0.05)
    assert levels_db(agc, 0.5, "unprocessed") == approx(levels_db(PHONE, 0.5))


def test_noise_suppression_erases_a_steady_tone_within_two_seconds():
    samples = Scene(replace(PHONE, noise_suppression=True)).record(2.2, probe())
    plain_db = tone_db(Scene().record(0.2, probe()), 1_000)
    assert tone_db(samples[2_400:7_200], 1_000) == approx(plain_db, abs=1.5)
    assert tone_db(samples[-9_600:], 1_000) < plain_db - 25


def test_a_silent_source_gives_timely_zeros():
    scene = Scene(replace(PHONE, silent_sources=("unprocessed",)))
    silent = scene.record(0.2, probe(), source="unprocessed")
    assert len(silent) == 9_600 and not silent.any()
    assert scene.record(0.2, probe(), source="voice_recognition").any()


def test_drift_shifts_the_pitch():
    samples = Scene(replace(PHONE, drift_ppm=100)).record(2, card=stereo(0.07 * tone(5_000, 2.1)))
    candidates_hz = np.arange(4_999, 5_001, 0.1)
    assert max(candidates_hz, key=lambda hz: tone_db(samples, hz)) == approx(4_999.5, abs=0.01)
