import contextlib
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import soundfile

from micbench.errors import InputError
from micbench.lab import Playback, Run, attach_recording, open_bench, speech
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.speech.scoring import run_scores as scoring
from micbench.speech.scoring import store, take_scores
from micbench.speech.scoring.workers import cluster
from tests.benches import command, pair, wait_for
from tests.needs import need

TAKES = 6


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Speech on a healthy phone and a muted one."""
    folder, voice = tmp_path_factory.mktemp("scoring"), speech.open_corpus().speakers["john"].split(9)[0]
    phones = pair(silent_sources=("voice_recognition",))
    with SimBench(phones, room="free") as sim, open_bench(Embedded(sim), folder, show_progress=False) as rig:
        for index in range(TAKES):
            said = voice.cut(index, 1.2).scaled(0.3)
            tags = {"index": index, "speech_text": "One two three four"}
            rig.take(Playback(said, references={"speech": said}), tags=tags)
    return folder


@pytest.fixture
def run(recorded, tmp_path, monkeypatch):
    """By a relative path, which a worker in another folder cannot follow."""
    shutil.copytree(recorded, tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    return Run("run")


def fresh_scores(run, **options):
    (run.folder / store.SCORES).unlink(missing_ok=True)
    return speech.score_takes(run.takes, **options)


def test_valid_clips_are_scored_and_invalid_ones_are_not(run):
    rows = fresh_scores(run).set_index("phone")
    assert (rows.sdr_db["iPhone SE2"] > 15).all()
    assert (rows.stoi["iPhone SE2"] > 0.9).all()
    assert list(rows["index"]["iPhone SE2"]) == list(range(TAKES))
    assert set(rows.status["Mi 8 Lite"]) == {"silent"}
    assert rows.sdr_db["Mi 8 Lite"].isna().all()


def test_an_attached_recording_is_judged_by_its_best_microphone(tmp_path):
    phones, said = pair(kind="app"), speech.open_corpus().speakers["john"].split(1.5)[0].scaled(0.3)
    with SimBench(phones, room="free") as sim:
        with open_bench(Embedded(sim), tmp_path / "run", show_progress=False) as rig:
            rig.take(Playback(said, references={"speech": said}))
        clear = sim.app_recording("Mi 8 Lite") / 32768
    jammed = clear + np.random.default_rng(0).normal(0, clear.std(), len(clear))
    soundfile.write(tmp_path / "memo.wav", np.column_stack([0 * clear, jammed, clear / 4]), phones[1].rate_hz)
    with mock.patch("micbench.carriers.recordings.analyze_run"):  # The run has no experiment to analyse.
        attach_recording(tmp_path / "run", "Mi 8 Lite", tmp_path / "memo.wav")

    row = speech.score_takes(Run(tmp_path / "run").takes).set_index("phone").loc["Mi 8 Lite"]
    assert row.channel == 3 and row.sdr_db > 15


def test_interrupted_scoring_goes_on_where_it_stopped(run, monkeypatch):
    expected, scored = fresh_scores(run), []

    def counted(treat, take):
        scored.append(take.number)
        if scored == [1, 2, 3]:
            raise KeyboardInterrupt
        return take_scores.signal_scores(treat, take)

    monkeypatch.setattr(scoring, "signal_scores", counted)
    with pytest.raises(KeyboardInterrupt):
        fresh_scores(run)
    for _ in range(2):
        pd.testing.assert_frame_equal(speech.score_takes(run.takes), expected)
    assert scored == [1, 2, 3, 3, 4, 5, 6]


def delayed(seconds, heard, take):
    return heard.cut(-seconds, heard.duration_s)


def test_each_treatment_has_its_own_scores(run):
    plain, early, late = (
        speech.score_takes(run.takes, treat=treat).sdr_db.median()
        for treat in (None, partial(delayed, 0.001), partial(delayed, 0.2))
    )
    assert early == pytest.approx(plain, abs=3)
    assert late < 0 < plain


def test_words_are_counted_and_transcribed_once(run, monkeypatch):
    clips = []
    listener = SimpleNamespace(transcribe_all=lambda new: clips.extend(new) or ["one 2 tree"] * len(new))
    monkeypatch.setattr(take_scores, "load_recogniser", lambda name: listener)
    for _ in range(2):
        rows = speech.score_takes(run.takes, recogniser="any")
    assert len(clips) == TAKES
    assert rows[["words", "hits", "errors"]].sum().tolist() == [4 * TAKES, 2 * TAKES, 2 * TAKES]


def test_stored_scores_do_not_outlive_the_scorer_or_the_weights(run, tmp_path, monkeypatch):
    clips, model, package = [], tmp_path / "model", tmp_path / "package"
    listener = SimpleNamespace(transcribe_all=lambda new: clips.extend(new) or [""] * len(new))
    monkeypatch.setattr(take_scores, "load_recogniser", lambda name: listener)
    monkeypatch.setattr(store, "PACKAGE", package)
    monkeypatch.setattr(store, "scorer_digest", store.scorer_digest.__wrapped__)

    def is_computed():
        clips.clear()
        speech.score_takes(run.takes[:1], recogniser=str(model))
        return bool(clips)

    assert is_computed()
    for path in (package / "speech/scoring/scores.py", package / "speech/weights/a.onnx", model / "weights"):
        path.parent.mkdir(parents=True)
        path.write_text("changed")
        assert is_computed() and not is_computed(), path
    shutil.rmtree(model)
    assert not is_computed()


def test_damaged_files_are_named(run):
    (run.folder / store.SCORES).write_text("not a database" * 20)
    with pytest.raises(InputError, match="delete it"):
        speech.score_takes(run.takes)
    (run.folder / run.takes[0].clips["iPhone SE2"].file).unlink()
    with pytest.raises(InputError, match="missing or damaged"):
        fresh_scores(run)


def signing(folder, heard, take):
    (folder / f"{os.getpid()}.pid").touch()
    return heard


def test_a_large_job_goes_to_other_processes(run, tmp_path, monkeypatch):
    expected = fresh_scores(run)
    monkeypatch.setattr(scoring, "POOL_PAYS_FROM_S", 0)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    pd.testing.assert_frame_equal(fresh_scores(run, treat=partial(signing, tmp_path)), expected)
    signed = {int(path.stem) for path in tmp_path.glob("*.pid")}
    assert signed
    assert os.getpid() not in signed


def hanging_once(folder, heard, take):
    if take.number == 4 and not any(folder.glob("*.pid")):
        signing(folder, heard, take)
        time.sleep(120)
    return heard


@contextlib.contextmanager
def two_workers(folder):
    from distributed import LocalCluster

    folder.mkdir()
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=quiet))
        line = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        line += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
        line += ["--dashboard-address=127.0.0.1:0", "--local-directory=."]
        workers = {}
        for _ in range(2):
            worker = stack.enter_context(subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(worker.kill)
            workers[worker.pid] = worker
        yield cluster.scheduler_address, workers


def test_a_cluster_that_loses_a_worker_gives_the_local_scores(run, tmp_path):
    need(find_spec("distributed"), "the cluster extra")
    expected, killed = fresh_scores(run), []
    with two_workers(tmp_path / "elsewhere") as (address, workers):

        def kill_the_hanging_worker():
            wait_for(lambda: any(tmp_path.glob("*.pid")), "a worker to reach the fourth take")
            killed.append(workers[int(next(tmp_path.glob("*.pid")).stem)])
            killed[0].kill()

        killer = threading.Thread(target=kill_the_hanging_worker)
        killer.start()
        with cluster(address):
            rows = fresh_scores(run, treat=partial(hanging_once, tmp_path))
        killer.join()
        assert killed[0].wait(10) != 0
    pd.testing.assert_frame_equal(rows, expected)
    with contextlib.closing(sqlite3.connect(Path("run", store.SCORES))) as stored:
        assert stored.execute("SELECT count(*) FROM results").fetchone() == (TAKES,)


def test_a_scheduler_that_does_not_answer_is_named(run, monkeypatch):
    need(find_spec("distributed"), "the cluster extra")
    monkeypatch.setattr("micbench.speech.scoring.workers.CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = command("analyze", "run", "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert result.exit_code == 2
    assert "no Dask scheduler answers" in result.output
