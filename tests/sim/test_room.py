import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from micbench.sim.phones import built_in_phones
from micbench.sim.physics.sound_level import calibration_error_db
from micbench.sim.ports import Drive
from tests.sim.scenes import PHONE, Scene, probe, stereo, tone

PILOT = stereo(0.07 * tone(700, 1.5))
SHARPEST = built_in_phones()[0]


def take(scene, number, read_each_step=False):
    scene.room.reseed(number)
    capture, chunks = scene.handset.capture("mic"), []
    scene.room.play(PILOT, 48_000, scene.clock.monotonic() + 0.31)
    for step in range(32):
        scene.clock.sleep(0.053)
        if read_each_step:
            chunks.append(capture.read())
        scene.room.drive(probe(26_000 + 100 * step))
    scene.room.drive(Drive())
    scene.clock.sleep(0.1)
    return np.concatenate([*chunks, capture.read()]).astype(int)


@pytest.mark.parametrize("changes", [{}, {"agc": True, "noise_suppression": True, "rate_hz": 44_100}])
def test_chunks_join_seamlessly(changes):
    whole, joined = (take(Scene(replace(SHARPEST, **changes), "lab"), 1, each) for each in (False, True))
    count = min(len(whole), len(joined))
    assert count > 60_000 and abs(whole).max() > 500
    assert abs(whole[:count] - joined[:count]).max() <= 1


def test_a_steady_tone_has_no_seams_between_blocks():
    scene = Scene(replace(SHARPEST, drift_ppm=0), "lab", noise_db_spl=-100)
    periods = scene.record(3, probe(27_500), stereo(0.07 * tone(2_000, 3.1)))[24_000:].reshape(-1, 48)
    assert np.ptp(periods, axis=0).max() * 32_768 <= 1


def test_a_take_depends_on_neither_history_nor_the_time_of_day():
    phone = replace(PHONE, agc=True, drift_ppm=37)
    fresh, used = Scene(phone, "lab"), Scene(phone, "lab")
    used.room.place(distance_m=2.0, seating=3)
    take(used, 4)
    used.clock.sleep(86_400.123)
    used.room.play(PILOT, 48_000, used.clock.monotonic() - 1.4)
    used.clock.sleep(0.11)
    used.room.place(distance_m=0.3, seating=0)
    expected = take(fresh, 5)
    assert np.array_equal(take(used, 5), expected)
    assert not np.array_equal(take(used, 6)[:9_000], expected[:9_000])
    assert not np.array_equal(take(Scene(phone, "lab", seed=1), 5)[:9_000], expected[:9_000])


def test_a_reseed_keeps_what_is_still_sounding():
    scene = Scene()
    scene.room.play(stereo(0.05 * 2**0.5 * tone(1_000, 2)), 48_000, 0.0)
    scene.clock.sleep(0.5)
    scene.room.reseed(1)
    assert scene.level_db_spl() == approx(72, abs=0.05)
    scene.room.stop_playing()
    assert scene.level_db_spl() < 30


def test_reverberation_belongs_to_the_placement():
    scene = Scene(room="lab", noise_db_spl=0)

    def level_db(distance_m, seating):
        scene.room.place(distance_m=distance_m, seating=seating)
        return scene.level_db_spl(probe(drive_vpp=2))

    seatings_db = [level_db(2.0, seating) for seating in range(6)]
    assert np.std(seatings_db) > 0.5
    assert np.std([level_db(2.0 + step / 500, 0) for step in range(6)]) > 0.5
    assert level_db(2.0, 3) == approx(seatings_db[3], abs=0.02)


def test_only_the_lab_has_a_meter_error():
    errors_db = [calibration_error_db(Scene(room="lab", seed=seed).room) for seed in range(12)]
    assert 0.5 < np.abs(errors_db).max() <= 1
    assert calibration_error_db(Scene().room) == 0


def test_a_recording_starts_late_and_keeps_up():
    scene, missing_s = Scene(), []
    for number in range(20):
        scene.room.reseed(number)
        capture = scene.handset.capture("mic")
        scene.clock.sleep(0.5)
        missing_s.append(0.5 - len(capture.read()) / 48_000)
    assert 0.05 < min(missing_s) < 0.15 and 0.25 < max(missing_s) < 0.35


@pytest.mark.parametrize("reseeds", [True, False])
def test_memory_stays_flat(reseeds):
    scene = Scene()

    def held_after(takes):
        for number in range(takes):
            if reseeds:
                scene.room.reseed(number)
            scene.record(0.1, probe(), PILOT)
            scene.clock.sleep(10)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        settled = held_after(45)
        assert held_after(30) - settled < 4e6  # Keeping every take's sound would add 17 MB.
    finally:
        tracemalloc.stop()
