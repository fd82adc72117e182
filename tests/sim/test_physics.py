from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from micbench.sim.physics.acoustics import Paths, Placement, Spot
from micbench.sim.physics.air import air_loss_db_per_m
from micbench.sim.physics.emitter import Emitter
from micbench.sim.physics.rooms import ROOMS
from micbench.sim.physics.sound_level import (
    MICROPHONE_FULL_SCALE_DB_SPL,
    MeasurementMicrophone,
    SoundLevelMeter,
)
from micbench.sim.physics.spectra import WIDE_HZ
from micbench.sim.ports import Drive
from micbench.sim.truth import demodulated_db_spl
from tests.sim import full_rate
from tests.sim.scenes import PHONE, USUAL_PEAK_V, Scene, probe, stereo, tone, tone_db

FLAT_PORT = replace(PHONE, width_below_hz=1e9, width_above_hz=1e9, skew_db=0, resonance_db=15, k2_per_pa=5e-4)
TRUE_DB_SPL = float(demodulated_db_spl(PHONE, Emitter(), 27_000))


def test_air_loss_matches_published_figures():
    loss = air_loss_db_per_m(np.array([20e3, 25e3, 28e3, 32e3, 40e3]))
    assert loss == approx([0.52, 0.73, 0.86, 1.02, 1.32], abs=0.006)


@pytest.mark.parametrize("depth", [1.0, 0.28])
def test_demodulated_level_follows_the_square_law_formula(depth):
    scene = Scene(FLAT_PORT, emitter=Emitter(q=0.1))
    level_db_spl = scene.level_db_spl(probe(depth=depth))
    heard = MeasurementMicrophone(scene.room).record(0.5, 0.8, 96_000)
    carrier_db_spl = tone_db(heard, 27_000, 96_000) + MICROPHONE_FULL_SCALE_DB_SPL
    assert level_db_spl == approx(2 * (carrier_db_spl + 15) + 20 * np.log10(5e-4 * depth) - 91, abs=0.1)


def test_one_volt_makes_the_stated_sensitivity_at_one_metre():
    scene = Scene()
    scene.room.place(distance_m=1.0)
    scene.record(0.3, Drive(USUAL_PEAK_V * 2 * 2**0.5 / 10, 27_000))
    heard = MeasurementMicrophone(scene.room).record(0.4, 0.6, 192_000)
    assert tone_db(heard, 27_000, 192_000) + MICROPHONE_FULL_SCALE_DB_SPL == approx(90, abs=0.02)


@pytest.mark.parametrize(
    ("changes", "distance_m"),
    [({}, 0.3), ({"offset_m": 0.06, "drift_ppm": 90, "rate_hz": 44_100}, 0.5), ({"saturation_pa": 20}, 0.3)],
)
def test_the_fast_room_agrees_with_the_full_rate_model(changes, distance_m):
    phone = replace(PHONE, **changes)
    carriers_hz, step_s = (20_000, 24_000, 27_000, 30_000, 33_000), 0.15
    pilot = 0.07 * tone(700, step_s * len(carriers_hz), 192_000)
    envelope = 0.45 * (1 + tone(1_000, step_s, 192_000))
    sweep = np.concatenate([envelope * tone(carrier_hz, step_s, 192_000) for carrier_hz in carriers_hz])
    slow = full_rate.record(stereo(pilot, sweep), phone, phone.rate_hz, distance_m=distance_m, lead_in_s=0.1)

    scene = Scene(phone)
    scene.room.place(distance_m=distance_m)
    capture = scene.handset.capture("mic")
    late_s = capture.position() / 48_000
    scene.clock.sleep(0.3)
    scene.room.play(stereo(pilot), 192_000, scene.clock.monotonic())
    for carrier_hz in carriers_hz:
        scene.room.drive(probe(carrier_hz))
        scene.clock.sleep(step_s)
    scene.clock.sleep(0.1)
    fast = capture.read() / 32_768

    def levels_db_spl(samples, start_s):
        rate_hz = phone.rate_hz * (1 + phone.drift_ppm * 1e-6)
        starts = np.rint((start_s + 0.03 + step_s * np.arange(len(carriers_hz))) * rate_hz).astype(int)
        steps = [samples[start:][: round(0.1 * rate_hz)] for start in starts]
        levels = [[tone_db(step, hz, rate_hz) for hz in (700, 1_000, 2_000, 20_000)] for step in steps]
        return np.array(levels) + phone.full_scale_db_spl

    expected, found = levels_db_spl(slow, 0.1), levels_db_spl(fast, 0.3 - late_s)
    above_noise = expected > 58
    assert above_noise[:, 1].sum() >= 3
    assert found[above_noise] == approx(expected[above_noise], abs=0.15)
    assert found[~above_noise].max() < 59


def test_the_full_rate_model_gives_the_truth_through_its_agc():
    stimulus = stereo(
        0.05 * 2**0.5 * tone(1_100, 0.6, 192_000),
        0.45 * (1 + tone(1_000, 0.6, 192_000)) * tone(27_000, 0.6, 192_000),
    )
    steady = full_rate.record(stimulus, replace(PHONE, agc=True), 16_000, lead_in_s=0, tail_s=0)[4_000:9_000]
    assert 20 * np.log10(steady.std()) == approx(-30, abs=0.5)
    assert tone_db(steady, 1_000, 16_000) - tone_db(steady, 1_100, 16_000) + 72 == approx(
        TRUE_DB_SPL, abs=0.3
    )


def test_level_rises_two_decibels_per_decibel_of_drive():
    scene = Scene()
    assert scene.level_db_spl(probe()) == approx(TRUE_DB_SPL, abs=0.05)
    assert scene.level_db_spl(probe(drive_vpp=0.5)) == approx(TRUE_DB_SPL - 12.04, abs=0.05)


def test_level_falls_twelve_decibels_per_doubling_plus_twice_the_air_loss():
    scene = Scene()
    scene.room.place(distance_m=0.6)
    near_db = scene.level_db_spl(probe(28_000))
    scene.room.place(distance_m=1.2)
    assert near_db - scene.level_db_spl(probe(28_000)) == approx(12.04 + 2 * 0.86 * 0.6, abs=0.1)


def test_eleven_centimetres_off_the_axis_loses_eleven_decibels_until_aimed_at():
    scene = Scene(replace(PHONE, offset_m=0.06, undeclared_offset_m=0.05))
    on_axis_db = Scene().level_db_spl(probe(26_000))
    assert on_axis_db - scene.level_db_spl(probe(26_000)) == approx(11, abs=0.5)
    scene.room.place(aim_m=0.11)
    assert scene.level_db_spl(probe(26_000)) == approx(on_axis_db, abs=0.05)


def test_modulation_in_reaches_28_percent_from_a_full_scale_card():
    drive = Drive(USUAL_PEAK_V, 27_000, "external", 1.0)
    level_db = Scene().level_db_spl(drive, stereo(right=tone(1_000, 0.6)))
    assert level_db == approx(TRUE_DB_SPL + 20 * np.log10(2**0.5 / 5), abs=0.1)


def test_a_suppressed_carrier_leaves_only_the_octave():
    samples = Scene().record(0.3, replace(probe(), suppressed_carrier=True))
    assert tone_db(samples, 2_000) - tone_db(samples, 1_000) > 50


@pytest.mark.parametrize(("seconds", "passes"), [(0.6, 1), (0.001, np.inf)])
def test_an_uploaded_waveform_sounds_like_internal_am(seconds, passes):
    waveform = (1 + tone(1_000, seconds, 250_000)) / 2 * tone(27_000, seconds, 250_000)
    drive = Drive(
        USUAL_PEAK_V,
        waveform=waveform,
        waveform_rate_hz=250e3,
        waveform_cutoff_hz=67.5e3,
        waveform_passes=passes,
    )
    assert Scene().level_db_spl(drive) == approx(TRUE_DB_SPL, abs=0.1)
    assert Scene().level_db_spl(replace(drive, waveform_cutoff_hz=27_000)) == approx(TRUE_DB_SPL - 6, abs=0.2)
    assert Scene().level_db_spl(replace(drive, waveform_passes=0.1 / seconds)) < 30


def test_the_card_feeds_the_amplifier_only_when_wired_to_it():
    am = (1 + tone(1_000, 0.6, 192_000)) / 2 * tone(27_000, 0.6, 192_000)
    card = stereo(right=am * 0.5 / 2**0.5)
    assert Scene(wired=True).level_db_spl(None, card, 192_000) == approx(TRUE_DB_SPL, abs=0.05)
    assert Scene().level_db_spl(None, card, 192_000) < 30


@pytest.mark.parametrize("carrier_hz", [0.001, 70_000, 165_000, 2e7])
def test_carriers_far_from_the_band_demodulate_to_nothing(carrier_hz):
    assert Scene().level_db_spl(probe(carrier_hz)) < 45


def test_amplifier_faults():
    scene = Scene()
    scene.room.faults.inject("amplifier_off", times=1)
    assert scene.level_db_spl(probe()) < 30
    scene.room.amplifier_gain_error_db = -1.5
    assert scene.level_db_spl(probe()) == approx(TRUE_DB_SPL - 3, abs=0.05)


def test_the_emitters_own_distortion_falls_six_decibels_per_doubling_and_the_meter_hears_it():
    scene = Scene(replace(PHONE, k2_per_pa=0), emitter=Emitter(distortion_db_spl=70))
    assert scene.level_db_spl(probe()) == approx(70, abs=0.1)
    assert SoundLevelMeter(scene.room).level_db(0.5, 0.8, "A") == approx(70.3, abs=0.2)  # With its octave.
    scene.room.place(distance_m=0.6)
    assert scene.level_db_spl(probe()) == approx(64, abs=0.1)


def test_the_meter_hears_the_noise_and_the_loudspeaker_but_not_the_carrier():
    scene = Scene()
    meter = SoundLevelMeter(scene.room)
    scene.record(3, probe(20_000))
    assert meter.level_db(0.5, 3, "C") == approx(39, abs=1)
    scene.record(0.5, card=stereo(0.05 * 2**0.5 * tone(500, 0.6)))
    assert meter.level_db(3.8, 4.1, "C") == approx(72, abs=0.1)
    assert meter.level_db(3.8, 4.1, "A") == approx(72 - 3.2, abs=0.1)


def test_the_loudspeaker_beside_the_emitter_moves_with_it():
    scene, card = Scene(), stereo(0.05 * 2**0.5 * tone(1_000, 0.6))
    scene.room.place(distance_m=1.0)
    assert scene.level_db_spl(card=card) == approx(72, abs=0.05)
    scene.room.place(loudspeaker="emitter")
    assert scene.level_db_spl(card=card) == approx(60, abs=0.1)


def lab_tail(source, placement):
    lab, free = (getattr(Paths(ROOMS[room], Emitter(), 1, Spot("a")), source) for room in ("lab", "free"))
    return lab(placement) - free(placement), free(placement)


@pytest.mark.parametrize(
    ("source", "inverse", "rate_hz", "t60_s"),
    [("from_loudspeaker", np.fft.irfft, 48_000, 0.4), ("from_emitter", np.fft.ifft, 60_000, 0.13)],
)
def test_reverberation_time(source, inverse, rate_hz, t60_s):
    tail, _ = lab_tail(source, Placement())
    energy = np.abs(inverse(tail * np.hanning(len(tail)))[: rate_hz // 2]) ** 2
    decay_db = 10 * np.log10(np.cumsum(energy[::-1])[::-1] / energy.sum())
    assert 2 * ((decay_db > -35).sum() - (decay_db > -5).sum()) / rate_hz == approx(t60_s, rel=0.07)


@pytest.mark.parametrize(
    ("source", "band_hz", "directivity", "t60_s", "range_m"),
    [("from_loudspeaker", (100, 4_000), 2, 0.4, 0.25), ("from_emitter", (24_000, 30_000), 38, 0.13, 0.3)],
)
def test_reverberant_level_follows_sabine(source, band_hz, directivity, t60_s, range_m):
    tail, direct = (
        np.mean(np.abs(path[slice(*np.searchsorted(WIDE_HZ, band_hz))]) ** 2)
        for path in lab_tail(source, Placement())
    )
    critical_m = 0.057 * np.sqrt(directivity * 60 / t60_s)
    decay_before_first_reflection_db = 60 * (2.02 / 343) / t60_s
    expected_db = 20 * np.log10(range_m / critical_m) - decay_before_first_reflection_db
    assert 10 * np.log10(tail / direct) == approx(expected_db, abs=1)
