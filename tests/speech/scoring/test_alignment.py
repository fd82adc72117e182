import csv

import numpy as np
import pytest
import soxr
from click.testing import CliRunner

from micbench.cli.score import score
from micbench.errors import InputError
from micbench.signals.audio import Audio, write_wav
from micbench.speech.corpus import open_corpus
from micbench.speech.scoring.alignment import align, score_recording
from micbench.speech.scoring.scores import sdr_db, stoi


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


BREAKS = [
    ("silent", lambda samples: samples * 0 + 0.01),
    ("too_short", lambda samples: samples[:4000]),
    ("incomplete", lambda samples: samples[:90_000]),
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
    assert {score_recording(each.cut(0, 4), each.cut(5, 25)).status for each in talkers} == {"unaligned"}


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
    assert mute == {"file": "mute.wav", "status": "silent", "sdr_db": "", "stoi": ""}
    assert run("clean.wav", "clean.wav")[0] == 0
    status, rows = run("clean.wav", "notes.wav", "clean.wav")
    assert (status, [row["status"] for row in rows]) == (2, ["unreadable", "ok"])
    with pytest.raises(InputError, match="cannot be the reference"):
        run("mute.wav", "clean.wav")
