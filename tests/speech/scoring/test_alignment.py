import csv

import numpy as np
import pytest
import soxr
from click.testing import CliRunner

from micbench.cli.score import score
from micbench.errors import InputError
from micbench.signals.audio import Audio, write_wav
from micbench.speech.corpus import open_corpus
from micbench.speech.scoring.alignment import align
from micbench.speech.scoring.file_scores import score_file, score_recording
from micbench.speech.scoring.scores import sdr_db, stoi
from tests.signals.audio_files import save, with_packets
from tests.speech.scoring.peers import peer, speech_like_noise


@pytest.fixture(scope="module")
def talkers():
    return [speaker.split(30)[0] for speaker in open_corpus().speakers.values()]


def recorded(sound, offset_s=0.7312, drift_ppm=0.0, rate_hz=44_100):
    padded = sound.cut(-offset_s, sound.duration_s + offset_s + 1)
    return Audio(
        -0.3 * soxr.resample(padded.samples, sound.rate_hz, rate_hz * (1 + drift_ppm / 1e6)), rate_hz
    )


@pytest.mark.parametrize(
    ("seconds", "snr_db", "drift_ppm"),
    [(3, 20, 120), (3, -15, -80), (30, 20, -400), (30, -15, 35), (1, 0, 0)],
)
def test_offset_and_drift_do_not_change_the_scores(talkers, seconds, snr_db, drift_ppm):
    clean, other = (talker.cut(0, seconds) for talker in talkers[:2])
    mixed = Audio(clean.samples + other.samples * clean.rms / other.rms * 10 ** (-snr_db / 20), 16_000)
    result = score_recording(clean, recorded(mixed, drift_ppm=drift_ppm))
    assert result.sdr_db == pytest.approx(sdr_db(clean, mixed), abs=0.3)
    assert result.stoi == pytest.approx(stoi(clean, mixed), abs=0.01)


def test_offset_and_drift_are_measured(talkers):
    found = align(talkers[0], recorded(talkers[0], offset_s=12.5, drift_ppm=73))
    assert found.drift_ppm == pytest.approx(73, abs=0.5)
    assert found.offset_s == pytest.approx(12.5 * (1 + 73e-6), abs=1e-4)


def under(clean, noise, snr_db):
    return Audio(clean.samples + noise.samples * clean.rms / noise.rms * 10 ** (-snr_db / 20), clean.rate_hz)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("start_s", "stop_s", "snr_db"), [(2, 8, 10), (0, 4, 0), (1.5, 6.5, -10), (3.9, 8, 30)]
)
def test_a_partial_recording_scores_as_mir_eval_and_pystoi_do_on_the_overlap(
    talkers, start_s, stop_s, snr_db
):
    clean, hiss = talkers[0].cut(0, 8), Audio(np.random.default_rng(0).normal(size=128_000), 16_000)
    mixed = under(under(clean, talkers[1].cut(0, 8), snr_db), hiss, snr_db)
    part, heard = (audio.cut(start_s, stop_s - start_s) for audio in (clean, mixed))
    result = score_recording(clean, heard)
    assert result.covered == pytest.approx((stop_s - start_s) / 8, abs=0.001)
    expected_db = peer("mir_eval").separation.bss_eval_sources(part.samples, heard.samples)[0][0]
    assert result.sdr_db == pytest.approx(expected_db, abs=0.1)
    assert result.stoi == pytest.approx(peer("pystoi").stoi(part.samples, heard.samples, 16_000), abs=0.01)


def test_a_late_recording_is_found_25_db_under_speech_like_noise(talkers):
    clean = talkers[1]
    jammed = under(clean, speech_like_noise(clean, np.random.default_rng(0)), -25)
    aligned = align(clean, recorded(jammed, offset_s=-5, drift_ppm=-60))
    assert (aligned.offset_s, aligned.drift_ppm) == (pytest.approx(-5, abs=0.001), pytest.approx(-60, abs=3))


def test_a_reference_that_repeats_is_matched_whole(talkers):
    looped = Audio(np.tile(talkers[0].cut(0, 4).samples, 4), 16_000)
    noisy = under(looped, talkers[1].cut(0, 16), 10)
    assert score_recording(looped, recorded(noisy)).covered == 1
    assert score_recording(looped, noisy.cut(0, 11)).covered == pytest.approx(11 / 16, abs=0.01)


def test_the_eavesdroppers_best_microphone_counts(talkers, tmp_path):
    clean, other = (talker.cut(0, 3) for talker in talkers[:2])
    jammed, clear = under(clean, other, -12), under(clean, other, 20).scaled(0.1)
    write_wav(tmp_path / "three.wav", jammed, clean.scaled(0), clear)
    result = score_file(clean, tmp_path / "three.wav")
    assert (result.channel, result.sdr_db) == (3, pytest.approx(20, abs=0.3))

    clear.samples[10_000:30_000] = 0
    write_wav(tmp_path / "blank.wav", jammed, clear)
    result = score_file(clean, tmp_path / "blank.wav")
    assert (result.channel, result.status) == (2, "incomplete")


def test_a_packet_that_cannot_be_decoded_matters_only_inside_the_speech(talkers, tmp_path):
    clean = talkers[0].cut(0, 3)
    hiss = np.random.default_rng(0).normal(0, 0.003, 80_000)
    path = save(tmp_path / "a", clean.cut(-1, 5).samples + hiss, 16_000, "aac")
    statuses = [score_file(clean, with_packets(path, {index: b"\x14\x08"})).status for index in (8, 60, 70)]
    assert statuses == ["ok", "lost_samples", "ok"]


BREAKS = [
    ("silent", lambda samples: samples * 0 + 0.01),
    ("too_short", lambda samples: samples[:4000]),
    ("too_short", lambda samples: samples[:60_000]),
    ("incomplete", lambda samples: np.r_[np.random.default_rng(0).normal(0, 0.01, 30_000), samples[:60_000]]),
    ("incomplete", lambda samples: np.r_[samples[:90_000], np.zeros(38_000)]),
    ("lost_samples", lambda samples: np.delete(samples, slice(50_000, 90_000))),
    ("lost_samples", lambda samples: np.delete(samples, slice(20_000, 60_000))),
    ("incomplete", lambda samples: np.r_[samples[:30_000], np.zeros(16_000), samples[46_000:]]),
    ("lost_samples", lambda samples: np.delete(samples, slice(60_000, 60_320))),
    ("unaligned", lambda samples: np.random.default_rng(0).normal(size=len(samples))),
    ("unaligned", lambda samples: np.sin(np.arange(len(samples)) / 10)),
]


@pytest.mark.parametrize(("status", "damage"), BREAKS)
def test_a_broken_recording_gets_a_status_and_no_score(talkers, status, damage):
    clean = talkers[0].cut(0, 8)
    result = score_recording(clean, Audio(damage(clean.samples), 16_000))
    assert (result.status, result.sdr_db, result.stoi) == (status, None, None)


def test_other_words_in_the_same_voice_are_not_the_reference(talkers):
    assert {score_recording(voice.cut(0, 4), voice.cut(5, 25)).status for voice in talkers} == {"unaligned"}


def test_a_moment_that_two_recordings_share_is_no_match(talkers):
    clean, other = talkers[0].cut(0, 8), talkers[1].cut(0, 8)
    other.samples[60_000:70_000] = clean.samples[60_000:70_000]
    assert score_recording(clean, other).status == "unaligned"


def test_a_background_that_two_recordings_share_is_no_match(talkers):
    hiss = Audio(np.random.default_rng(0).normal(size=128_000), 16_000)
    clean, other = (under(talker.cut(0, 8), hiss, 35) for talker in talkers[:2])
    assert score_recording(clean, other).status == "unaligned"


def test_the_command_prints_a_row_per_file(talkers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clean = talkers[0].cut(0, 3)
    for name, audio in {"clean": clean, "=1+1, late": recorded(clean), "mute": clean.scaled(0)}.items():
        write_wav(tmp_path / f"{name}.wav", audio)
    (tmp_path / "notes.wav").write_text("not audio")

    def run(reference, *recordings):
        result = CliRunner().invoke(score, ["--reference", reference, *recordings], catch_exceptions=False)
        return result.exit_code, list(csv.DictReader(result.stdout.splitlines()))

    status, (late, mute) = run("clean.wav", "=1+1, late.wav", "mute.wav")
    assert (status, late["file"], late["status"]) == (1, "'=1+1, late.wav", "ok")
    assert float(late["sdr_db"]) > 25
    assert mute == {
        "file": "mute.wav",
        "status": "silent",
        **dict.fromkeys(["sdr_db", "stoi", "channel", "covered"], ""),
    }
    assert run("clean.wav", "clean.wav")[0] == 0
    status, rows = run("clean.wav", "notes.wav", "missing.wav", "clean.wav")
    assert (status, [row["status"] for row in rows]) == (2, ["unreadable", "unreadable", "ok"])
    assert (rows[2]["channel"], rows[2]["covered"]) == ("1", "1.000")
    with pytest.raises(InputError, match="cannot be the reference"):
        run("mute.wav", "clean.wav")
