import numpy as np
import pytest
from scipy.signal import correlate

from micbench.errors import InputError
from micbench.lab import Audio, speech
from micbench.runner.benches import Embedded
from micbench.signals.audio import write_wav
from micbench.sim.bench import SimBench
from micbench.speech.nec.live import run_live
from micbench.speech.nec.live_shadow import LiveShadow
from micbench.speech.nec.selector import SelectorStream
from tests.benches import phone, settings_with, wait_for
from tests.forking import forked
from tests.rig.safety_checks import watching


@pytest.fixture(scope="module")
def mixture():
    return speech.open_corpus().mixtures(1)[0]


@pytest.mark.parametrize("rate_hz", [48_000, 192_000])
def test_blocks_give_the_overshadow_of_a_file(mixture, rate_hz):
    live = LiveShadow(mixture.target_references, rate_hz)
    delay_s = live.measure_delay_s()
    faint = mixture.mixed.cut(0, 2).at_rate(rate_hz).scaled(0.002).samples + 0.001  # With an offset.
    for _ in range(2):  # A file's opening is heard twice too.
        cast = Audio(np.concatenate([live(block) for block in np.split(faint, 200)]), rate_hz)
    assert delay_s == pytest.approx(0.042, abs=0.001)
    assert (
        speech.sdr_db(speech.shadow_of(mixture, "overshadow").cut(0, 1.9), cast.cut(delay_s - 0.002, 1.9)) > 8
    )
    assert 0.03 < cast.rms < 0.4


def test_a_boosted_shadow_is_stronger_and_keeps_to_its_band(mixture):
    blocks = np.split(mixture.mixed.cut(0, 1).at_rate(48_000).samples, 100)
    plain, boosted = (
        np.concatenate(list(map(LiveShadow(mixture.target_references, 48_000, boost_db), blocks)))
        for boost_db in (0, 12)
    )
    power = abs(np.fft.rfft(boosted * np.hanning(48_000))) ** 2
    assert boosted.std() > 1.8 * plain.std()
    assert power[9_000:].sum() < 1e-4 * power.sum()


@pytest.mark.parametrize("wiring", ["generator", "sound_card"])
def test_a_phone_records_the_shadow_as_late_as_is_reported(mixture, monkeypatch, wiring):
    monkeypatch.setattr(SelectorStream, "push", lambda self, samples: 0 * samples)  # The target is absent.
    noise = Audio(0.05 * np.random.default_rng(0).standard_normal(4_000), 16_000)
    recorder = phone("iPhone SE2", kind="app", agc=False, drift_ppm=0)
    with SimBench([recorder], room="free", wiring=wiring) as sim:
        sim.card.faults.inject("dropout", 2)  # The warning beeps take the first.
        result = run_live(
            Embedded(sim), mixture.target_references, 0.7, 25_200, 0.5, play=noise, block_s=0.025
        )
        assert not sim.generator.output_on
        heard = Audio(sim.app_recording(recorder.name) / 32_768, recorder.rate_hz).at_rate(16_000)
    match = abs(correlate(heard.samples, noise.samples))
    first = match.argmax()
    match[first - 160 : first + 160] = 0
    assert abs(match.argmax() - first) / 16_000 == pytest.approx(result.latency_s, abs=0.001)
    assert (result.card_is_timed, result.is_simulated, result.dropouts) == (True, True, 1)


def test_speech_is_not_taken_for_a_chirp_that_dropped_out(mixture):
    with SimBench([phone("Moto Z4")]) as sim:
        sim.card.faults.inject("dropout", 31)  # The warning beeps take the first.
        result = run_live(Embedded(sim), mixture.target_references, 1, 27_200, play=mixture.mixed)
    assert (result.card_is_timed, result.card_s, result.dropouts) == (False, pytest.approx(0.03), 30)


@pytest.mark.parametrize(
    ("drive_vpp", "sections", "message"),
    [
        (2.5, {}, "max_vpp"),
        (1, {"emitter": {"sensitivity_db_spl": 90}, "safety": {"operator_distance_m": 1}}, "exposure"),
        (1, {"sound_card": {"rate_hz": 44_100}}, "multiple of 16 kHz"),
    ],
)
def test_limits_are_checked_before_any_sound(mixture, drive_vpp, sections, message):
    with SimBench([phone("Moto Z4")]) as sim:
        with pytest.raises(InputError, match=message):
            run_live(
                Embedded(sim, settings_with(sim, **sections)), mixture.target_references, 1, 27_200, drive_vpp
            )
        assert not sim.room._log.bursts


def test_the_output_goes_off_when_processing_fails(mixture, monkeypatch):
    with SimBench([phone("Moto Z4")]) as sim:
        was_on = []
        monkeypatch.setattr(
            "micbench.rig.drivers.modulators.predistort",
            lambda *_: was_on.append(sim.generator.output_on) or 1 / 0,
        )
        with pytest.raises(ZeroDivisionError):
            run_live(Embedded(sim), mixture.target_references, 1, 27_200)
        assert (was_on, sim.generator.output_on) == ([True], False)


def test_the_watchdog_switches_off_after_a_kill(mixture, served, tmp_path):
    write_wav(tmp_path / "me.wav", mixture.target_references[0])
    arguments = "live", "--bench", served, "--seconds", "10min", "--reference", tmp_path / "me.wav"
    with watching(served) as is_on:
        with forked(tmp_path / "log", *arguments):
            wait_for(is_on, "the output to come on", pause_s=0.05)
        wait_for(lambda: not is_on(), "the output to go off")
