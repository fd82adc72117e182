from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from scipy.signal import resample_poly

from micbench.carriers.stimulus import read_stimulus
from micbench.lab import Run, run_experiment
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.phones import compressing
from micbench.sim.physics.emitter import Emitter
from micbench.sim.truth import true_row
from tests.benches import SHORT_SWEEP, command, pair, phone
from tests.signals.audio_files import save
from tests.sim.full_rate import record
from tests.truth import against_truth, assert_carriers_right, assert_rows_right

PHONE = phone("Mi 8 Lite", agc=True, drift_ppm=95)


@pytest.fixture(scope="module")
def stimulus(tmp_path_factory):
    """A folder of format version 1. Its short file serves to test how recordings are read."""
    folder = tmp_path_factory.mktemp("stimulus")
    (folder / "stimulus.json").write_text(
        '{"start_hz": 22000, "stop_hz": 33000, "step_hz": 200, "version": 1}'
    )
    return folder


@pytest.fixture(scope="module")
def played(stimulus):
    return np.column_stack([channel.samples for channel in read_stimulus(stimulus).channels()])


@pytest.fixture(scope="module")
def recorded(played):
    return record(played, PHONE, 48_000, lead_in_s=1.3)


def imported(stimulus, folder, files, model=PHONE):
    result = command("import", stimulus, *files, "--out", folder / "run")
    truth = [true_row(model, Emitter()) | {"phone": path.stem} for path in files]
    return result, against_truth(folder / "run", truth)


def test_every_format_rate_and_layout_gives_the_right_carriers(stimulus, recorded, tmp_path):
    noise = np.random.default_rng(0).normal(0, recorded.std(), len(recorded))
    formats = [
        ("aac", 44_100),
        ("aac", 16_000),
        ("alac", 48_000),
        ("mp3", 32_000),
        ("libopus", 48_000),
        ("flac", 96_000),
    ]
    files = [
        save(tmp_path / f"{codec} {hz}", soxr.resample(recorded, 48_000, hz), hz, codec)
        for codec, hz in formats
    ]
    files += [
        save(tmp_path / "silent left", [0 * recorded, recorded], 48_000, "aac"),
        save(tmp_path / "opposed", [recorded, -recorded], 48_000, "pcm_s16le"),
        save(tmp_path / "louder noise left", [2 * noise, recorded], 48_000, "flac"),
        save(tmp_path / "long lead", np.r_[np.tile(noise, 6), np.zeros(99_999), recorded], 48_000, "flac"),
        save(tmp_path / "false start", np.r_[recorded[:150_000], recorded], 48_000, "flac"),
        save(tmp_path / "floats above one", 3 * recorded / abs(recorded).max(), 48_000, "pcm_f32le"),
        save(tmp_path / "noisy", recorded + noise / 3, 48_000, "flac"),
    ]
    result, rows = imported(stimulus, tmp_path, files)

    assert_carriers_right(rows)
    assert result.exit_code == 0 and rows.max_distance_m.isna().all()


def test_microphones_that_differ_each_get_a_row(stimulus, played, recorded, tmp_path):
    other = phone("Galaxy S9", drift_ppm=95)
    both = save(tmp_path / "two", [recorded, record(played, other, 48_000, lead_in_s=1.3)], 48_000, "flac")
    command("import", stimulus, both, "--out", tmp_path / "run")
    truth = [
        true_row(model, Emitter()) | {"phone": f"two (channel {number})"}
        for number, model in ((1, PHONE), (2, other))
    ]
    assert_carriers_right(against_truth(tmp_path / "run", truth))
    settings = Run(tmp_path / "run").takes[0].clips["two (channel 2)"].settings
    assert (settings["channel"], settings["codec"]) == ("2", "flac")


def test_a_stimulus_played_at_the_wrong_rate_gives_that_cause_and_no_figures(stimulus, played, tmp_path):
    recordings = {
        "steep filter": record(soxr.resample(soxr.resample(played, 4, 1), 1, 4), PHONE),
        "gentle filter": record(resample_poly(resample_poly(played, 1, 4), 4, 1), PHONE),
        "not resampled": played[:, 0] / 10 + np.random.default_rng(0).normal(0, 1e-4, len(played)),
    }
    files = [save(tmp_path / name, samples, 48_000, "flac") for name, samples in recordings.items()]
    _, rows = imported(stimulus, tmp_path, files)

    assert set(rows.status) == {"wrong playback rate"} and rows.high_khz.isna().all()
    assert rows.note.str.contains("48 kHz").all()


def test_a_compressing_phone_is_read_from_the_quieter_sweeps(stimulus, played, tmp_path):
    model = compressing(PHONE, by_db=1)
    _, rows = imported(
        stimulus, tmp_path, [save(tmp_path / "a", record(played, model), 48_000, "flac")], model
    )
    assert_carriers_right(rows)


def test_a_bad_recording_gets_its_status_and_no_figures(stimulus, played, recorded, tmp_path):
    count, random = len(recorded), np.random.default_rng(1)
    muted = recorded.copy()
    muted[count // 2 :] = 0
    cases = {
        "silent": [0 * recorded],
        "cut short": [recorded[: count // 4], recorded[: count * 4 // 5], recorded[count // 3 :]],
        "no marker": [
            random.normal(0, 0.1, count),
            np.sin(np.arange(count) ** 2 * 1e-6) / 2,
            recorded[:2000] + 0.01,
        ],
        "no demodulation": [record(played * [1, 0], PHONE)],
        "muted": [muted],
        "lost samples": [np.delete(recorded, np.arange(count) % 110_000 // 480 == 80)],
        "clipping": [np.clip(recorded * 300, -1, 1)],
    }
    expected = {f"{status} {index}": status for status, each in cases.items() for index in range(len(each))}
    files = [
        save(tmp_path / name, samples, 48_000, "flac")
        for name, samples in zip(expected, (each for group in cases.values() for each in group), strict=True)
    ]
    for codec in ("aac", "pcm_f32le"):
        files.append(save(tmp_path / codec, 2 * np.clip(recorded * 300, -0.5, 0.5), 48_000, codec))
        expected[codec] = "clipping"
    (tmp_path / "notes.m4a").write_text("not audio")
    files += [tmp_path / "notes.m4a", save(tmp_path / "good", recorded, 48_000, "flac")]
    result, rows = imported(stimulus, tmp_path, files)

    assert result.exit_code == 1
    assert rows.status.to_dict() == expected | {"notes": "unreadable", "good": "ok"}
    assert rows.drop("good")[["low_khz", "high_khz", "best_khz"]].isna().all(axis=None)


def test_a_recording_of_another_sweep_is_not_scored(recorded, tmp_path):
    command("stimulus", "--out", tmp_path / "other", "--start", "23kHz", "--stop", "34kHz", "--step", "200")
    _, rows = imported(tmp_path / "other", tmp_path, [save(tmp_path / "a", recorded, 48_000, "flac")])
    assert rows.status.tolist() == ["no marker"]


def test_mistakes_on_the_command_line_are_named(stimulus, recorded, tmp_path):
    files = [save(tmp_path / "a", recorded, 48_000, codec) for codec in ("flac", "pcm_s16le")]
    for arguments, words in [
        (("import", stimulus, *files), "rename one"),
        (("import", stimulus, tmp_path / "b.wav"), "there is no file"),
        (("import", tmp_path, files[0]), "no stimulus.json"),
        (("stimulus", "--step", "0.001"), "a sweep takes 5 to 5000"),
        (("stimulus", "--step", "0"), "step"),
        (("stimulus", "--start", "20"), "did you mean 20kHz"),
        (("stimulus", "--start", "30kHz", "--stop", "25kHz"), "above its start"),
    ]:
        result = command(*arguments, "--out", tmp_path / "out")
        assert result.exit_code == 2 and words in result.stderr, arguments
        assert not (tmp_path / "out").exists()
    assert "holds another sweep" in command("stimulus", "--out", stimulus).stderr


def test_a_recording_streamed_by_chromium_gives_the_right_carriers(stimulus, recorded, tmp_path):
    from tests.devices.chromium import record_wav

    played = save(tmp_path / "microphone in", recorded, 48_000, "pcm_s16le")
    # On a busy computer Chromium really does lose samples, and a bench would then record again too.
    for attempt in range(3):
        (folder := tmp_path / str(attempt)).mkdir()
        streamed = record_wav(played, folder)
        soundfile.write(folder / "chromium.wav", streamed.samples, streamed.rate_hz, "FLOAT")
        rows = imported(stimulus, folder, [folder / "chromium.wav"])[1]
        if rows.status.tolist() != ["lost samples"]:
            break
    assert_carriers_right(rows)


def test_a_phones_own_recording_is_attached_for_a_whole_row(tmp_path):
    phones, run = pair(kind="app", agc=True), tmp_path / "run"
    with SimBench(phones, room="free") as sim:
        run_experiment("table3", Embedded(sim), run, SHORT_SWEEP)
        memo = save(tmp_path / "memo", sim.app_recording("Mi 8 Lite") / 32768, phones[1].rate_hz, "aac")
    with SimBench([replace(phones[1])], room="free", seed=1) as sim:
        run_experiment("table3", Embedded(sim), tmp_path / "other", SHORT_SWEEP | {"step_hz": 1000})
    assert against_truth(run).status.tolist() == ["ok", "not attached"]
    assert "is it from this run" in command("attach", tmp_path / "other", "Mi 8 Lite", memo).stderr
    assert "did you mean" in command("attach", run, "Mi8 Lite", memo).stderr

    assert command("attach", run, "Mi 8 Lite", memo).exit_code == 0
    assert_rows_right(against_truth(run))
    assert pd.read_csv(run / "tables" / "cost.csv").positions[0] <= 6
    assert Run(run).takes[0].clips["Mi 8 Lite"].settings["file"] == "memo.m4a"
