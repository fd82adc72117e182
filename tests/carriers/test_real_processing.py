"""`stimulus` and `import` through real noise suppressors and codecs, and through echoes."""

import zlib
from importlib.util import find_spec

import numpy as np
import pytest
import soundfile

from micbench.carriers.stimulus import FILE_LEAD_S, FILE_PAUSE_S, StimulusFile
from micbench.lab import import_recordings, write_stimulus
from micbench.sim.physics.emitter import Emitter
from micbench.sim.truth import true_row
from tests.benches import phone
from tests.carriers import ordinary
from tests.carriers.suppressors import SPEEX_LIBRARY, SUPPRESSORS
from tests.needs import need
from tests.signals.audio_files import save
from tests.sim.full_rate import RATE_HZ, record
from tests.truth import against_truth, assert_carriers_right

PHONE = phone("iPhone SE2")


@pytest.fixture(scope="module")
def stimulus(tmp_path_factory):
    return write_stimulus(tmp_path_factory.mktemp("stimulus"), 22_000, 29_000, 200).parent


@pytest.fixture(scope="module")
def played(stimulus):
    samples, rate_hz = soundfile.read(stimulus / "stimulus.wav", dtype="float32")
    assert rate_hz == RATE_HZ and samples.shape[1] == 2
    return samples


def imported(stimulus, folder, files):
    import_recordings(stimulus, files, folder / "run")
    return against_truth(
        folder / "run", [true_row(PHONE, Emitter()) | {"phone": path.stem} for path in files]
    )


def test_the_default_file_lasts_at_most_a_minute():
    timelines = StimulusFile(20_000, 35_000, 100, version=2).timelines()
    assert 2 * FILE_LEAD_S + sum(timeline.duration_s + FILE_PAUSE_S for timeline in timelines) <= 60


def test_the_default_files_steps_never_change_within_a_format_version():
    """Recordings that labs have already made are analysed against them."""
    steps = [
        step
        for timeline in StimulusFile(20_000, 35_000, 100, version=2).timelines()
        for step in timeline.steps
    ]
    table = [
        (step.carrier_hz, step.probe_hz, step.drive_vpp * 16, round(step.start_s * 1e3)) for step in steps
    ]
    assert zlib.crc32(np.array(table, "<i8").tobytes()) == 2895571119


def test_the_emitters_channel_holds_nothing_audible(played):
    emitter = played[: 2**21, 1] * np.hanning(2**21)
    power = abs(np.fft.rfft(emitter)) ** 2
    assert power[np.fft.rfftfreq(len(emitter), 1 / RATE_HZ) < 16_000].sum() < 1e-6 * power.sum()


def test_real_suppressors_are_measured_through_and_a_low_rate_codec_is_named(stimulus, played, tmp_path):
    need(find_spec("pywebrtc_audio"), "pywebrtc-audio")
    need(SPEEX_LIBRARY, "libspeexdsp")
    plain = record(ordinary.in_a_room(played, ordinary.desk_echo(0.12), ordinary.table(0.3)), PHONE)
    suppressed = {name: SUPPRESSORS[name](plain) for name in ("webrtc low", "webrtc moderate", "speex")}
    files = [
        save(tmp_path / name, samples, 48_000, "pcm_s16le")
        for name, samples in {"plain": plain, **suppressed}.items()
    ]
    rows = imported(stimulus, tmp_path, [*files, save(tmp_path / "memo", plain, 48_000, "libopus", 16_000)])

    assert_carriers_right(rows.drop("memo"), "office")
    assert rows.noise_suppression.drop("memo").tolist() == [False, True, True, True]
    assert rows.status["memo"] == "low-rate codec" and np.isnan(rows.low_khz["memo"])


def test_a_phone_that_the_carrier_desensitises_is_read_from_a_lower_drive(stimulus, played, tmp_path):
    samples = record(played, PHONE, overload_pa=ordinary.overload_pa(PHONE, 3))
    rows = imported(stimulus, tmp_path, [save(tmp_path / "memo", samples, 48_000, "pcm_s16le")])

    assert_carriers_right(rows, "office")
    assert rows.linear_drive_vpp.iloc[0] <= 0.25
