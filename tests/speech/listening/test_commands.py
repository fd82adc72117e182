import base64
import json
import re
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from micbench.analysis.levels import heard
from micbench.errors import InputError
from micbench.lab import Audio, Run, analyze_run, speech
from micbench.runner.experiments import Experiment
from micbench.runs.records import Conditions, Header
from micbench.speech.listening import exchange as listening
from micbench.speech.listening.answers import FORMAT, parse_sheet
from micbench.speech.listening.page import LOUDNESS_LUFS, loudness_lufs, page_mb
from micbench.speech.scoring.scores import sdr_db, stoi
from tests.benches import command
from tests.speech.listening.listeners import SENTENCES, decoded, page_data, saved, sheet


@pytest.fixture
def key(run, tmp_path):
    return listening.export_test(run, tmp_path / "page.html").key


def table(run, name="listening"):
    return pd.read_csv(run.folder / "tables" / f"{name}.csv", keep_default_na=False)


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_the_page_holds_the_valid_recordings_and_gives_nothing_away(run, key, tmp_path):
    path, takes = tmp_path / "page.html", {take.number: take for take in run.takes}
    sounds = page_data(path)["sounds"]

    assert len(key.clips) == 6 and {clip.phone for clip in key.clips.values()} == {"iPhone SE2"}
    for name, clip in key.clips.items():
        audio = decoded(base64.b64decode(sounds[name]), tmp_path).cut(0, 1.1)
        assert sdr_db(heard(takes[clip.take], clip.phone).cut(0, 1.1), audio) > 18
        assert loudness_lufs(audio) == pytest.approx(LOUDNESS_LUFS, abs=0.7)
    assert {takes[clip.take].entry.attempts[0].body_s for clip in key.clips.values()} == {1.1, 1.4}
    assert len({len(sounds[name]) for name in key.clips}) == 1
    assert list(sounds) == sorted(sounds)
    text = re.sub(r"[\w+/=]{1000,}", "", path.read_text("utf-8")).lower()
    secrets = [
        *" ".join(SENTENCES[:3]).lower().split(),
        "iphone",
        "shadow",
        "john",
        "simulated",
        "http:",
        "https:",
    ]
    assert [word for word in secrets if word in text] == []
    assert path.stat().st_size / 1e6 <= page_mb([1.1] * 6 + [5]) < path.stat().st_size / 1e6 + 0.03


def test_the_voice_sample_is_the_targets_in_other_words(run, key, tmp_path):
    data = page_data(tmp_path / "page.html")
    (sample,) = {data["voices"][name] for name in key.clips}
    enrolment = speech.open_corpus().speakers["john"].split(5)[0]
    assert sdr_db(enrolment, decoded(base64.b64decode(data["sounds"][sample]), tmp_path)) > 18


def test_loudness_meets_the_standards_own_check():
    tone = np.sin(2 * np.pi * 997 * np.arange(16_000) / 16_000)
    assert loudness_lufs(Audio(tone, 16_000)) == pytest.approx(-3.01, abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "phone=Nokia"], "no take has phone 'Nokia'; the run has iPhone SE2, Mi 8 Lite"),
        (["--only", "phone=Mi 8 Lite"], "6 of Mi 8 Lite (silent)"),
        (["--only", "phone"], "NAME=VALUE"),
        (["--by", "colour"], "no setting 'colour'"),
        (["--corpus", "gone"], "name it with --corpus"),
        (["--out", "page.txt"], "must end in .html"),
        (["--out", "run/journal.sqlite"], "exists already"),
        (["--out", "run/journal.sqlite/page.html"], "cannot write"),
    ],
)
def test_a_refused_export_leaves_nothing(run, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    before = files_of(tmp_path)
    result = command("listen", "export", "run", "--out", "page.html", *options)
    assert result.exit_code == 2 and message in result.stderr
    assert files_of(tmp_path) == before


def test_a_page_over_the_limit_is_refused_before_any_audio_is_read(run, tmp_path, monkeypatch):
    monkeypatch.setattr(listening, "MAX_PAGE_MB", 0.05)
    for path in run.folder.glob("takes/*/*"):
        path.unlink()
    with pytest.raises(InputError, match=r"3 sentences in 2 conditions .* limit is 0.05 MB"):
        listening.export_test(run, tmp_path / "page.html")


def test_answers_add_up_over_several_calls_and_outlive_analyze(run, key, tmp_path):
    early = saved(tmp_path / "early.json", sheet(key, 2, count=1))
    result = command("listen", "score", run.folder, saved(tmp_path / "1.json", sheet(key, 1)), early)
    assert "listener 2 (1 of 3)" in result.stdout and table(run).answers.sum() == 4

    late = saved(tmp_path / "late.json", sheet(key, 2))
    result = command("listen", "score", run.folder, late, late, early)
    assert result.exit_code == 0 and "Unfinished" not in result.stdout and "balanced" not in result.stdout
    rows = table(run)[
        ["shadow", "listeners", "words", "recovered_percent", "wer_percent", "rating", "origin"]
    ]
    assert rows.to_numpy().tolist() == [
        ["off", 2, 12, 100, 0, 1, "simulated"],
        ["own", 2, 12, 25, 75, 4, "simulated"],
    ]
    written = {path: data for path, data in files_of(run.folder).items() if path.name.startswith("listening")}
    assert len(written) == 7 and all(b"simulated" in data for data in written.values())

    analyze_run(run, Experiment("scene", SimpleNamespace(measure=lambda rig: None)))
    assert written.items() <= files_of(run.folder).items()
    (run.folder / "tables" / "listening.csv").unlink()
    command("listen", "score", run.folder)
    assert written.items() <= files_of(run.folder).items()
    result = command("listen", "score", run.folder, saved(tmp_path / "3.json", sheet(key, 3)))
    assert "Short of listeners: list 2." in result.stdout


def test_a_second_export_keeps_the_first_and_has_its_own_tables(run, key, tmp_path):
    second = listening.export_test(run, tmp_path / "second.html", question="disturbing", sentences=2).key
    assert not second.clips.keys() & key.clips.keys()
    paths = [saved(tmp_path / f"{each.test}.json", sheet(each, 1)) for each in (second, key)]
    assert "noise was disturbing" in command("listen", "score", run.folder, *paths).stdout
    assert (table(run).answers.sum(), table(run, "listening_2").answers.sum()) == (3, 2)


def test_each_bad_file_is_named_with_its_cause_and_nothing_is_stored(run, key, tmp_path):
    command("listen", "score", run.folder, saved(tmp_path / "first.json", sheet(key, 1)))
    good = sheet(key, 2).model_dump_json()
    contents = {
        "another run": sheet(replace(key, test="other"), 3).model_dump_json(),
        "in another sitting": sheet(key, 1, sitting="b").model_dump_json(),
        "gave other answers": sheet(key, 1, lambda clip: ("", 5)).model_dump_json(),
        "not those of listener 3": sheet(replace(key, lists=key.lists[::-1]), 3).model_dump_json(),
        "holds no answers": sheet(key, 3, count=0).model_dump_json(),
        "checksum differs": good.replace("wrong", "right"),
        "answers.0.rating": re.sub(r'"rating":\d', '"rating":6', good),
        "cut short": good[:-20],
        "is not an answers file": (run.folder / "listening" / "1" / "key.json").read_text(),
        "a web page": (tmp_path / "page.html").read_text("utf-8"),
        "over the limit": good + " " * 5_000_000,
        "cannot be read": None,
    }
    paths = [tmp_path / f"{index}.json" for index in range(len(contents))]
    for path, text in zip(paths, contents.values(), strict=True):
        if text:
            path.write_text(text, "utf-8")
    before = files_of(run.folder)

    result = command("listen", "score", run.folder, saved(tmp_path / "good.json", sheet(key, 2)), *paths)

    assert result.exit_code == 2 and files_of(run.folder) == before
    for line, path, cause in zip(result.stderr.splitlines()[1:], paths, contents, strict=True):
        assert line.startswith(f"  {path}: ") and cause in line


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_is_not_an_edited_one(key, encoding):
    made = sheet(key, 1, lambda clip: ("café\nnoir", 2))
    text = json.dumps(made.model_dump(), indent=4, sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    assert parse_sheet(unicodedata.normalize("NFD", text).encode(encoding)) == made


@given(
    st.sampled_from(["test", "listener", "answers", "checksum"]), st.from_type(int | float | str | list[str])
)
def test_any_other_value_in_a_file_is_refused_in_words(field, value):
    content = {"format": FORMAT, "test": "t", "listener": 1, "sitting": "a", "answers": [], "checksum": 0}
    with pytest.raises(InputError, match="edited"):
        parse_sheet(json.dumps(content | {field: value}).encode())


def test_listeners_text_stays_text(run, key, tmp_path):
    texts = iter(["=1+1", "<script>alert(1)</script>", '\\input{x} & 5%\rnext, "line"'])
    made = sheet(key, 1, lambda clip: (next(texts), 3))
    command("listen", "score", run.folder, saved(tmp_path / "answers.json", made))

    typed = [answer.transcript for answer in made.answers]
    assert list(table(run, "listening_answers").transcript) == [
        "'=1+1",
        typed[1],
        typed[2].replace("\r", " "),
    ]
    html = (run.folder / "listening.html").read_text("utf-8")
    assert html.count("<script") == 1 and "&lt;script&gt;" in html
    latex = (run.folder / "tables" / "listening_answers.tex").read_text("utf-8")
    assert r"\textbackslash{}input\{x\} \& 5\% next" in latex


def test_keys_and_answers_of_version_0_1_are_scored_as_it_scored_them(tmp_path):
    stored = Path(__file__).with_name("format-1")
    run = Run.create(tmp_path, Header("trial", {}, 0, "simulated", Conditions(), (), finished="2027-01-04"))
    shutil.copytree(stored / "listening", run.folder / "listening")
    result = command("listen", "score", run.folder, stored / "answers-listener-2.json")
    assert result.stdout.startswith(
        "Listening test 1, with 2 listeners: words recovered were 33 % (shadow white)"
    )
    assert (run.folder / "tables" / "listening.csv").read_text() == (stored / "listening.csv").read_text()


@pytest.mark.parametrize("settings", [{}, {"channel_order": "2 1"}], ids=["recorded", "attached"])
def test_listeners_get_the_microphone_that_hears_the_target_best(run, tmp_path, settings):
    for take in run.takes:
        for phone in take.valid_phones:
            clear = take.recording(phone)
            hiss = replace(clear, samples=np.random.default_rng(0).permutation(clear.samples))
            clip = run.store_clip(
                take.number, phone, replace(take.clips[phone], settings=settings), hiss, clear
            )
            run.store(replace(take.entry, clips=take.clips | {phone: clip}))
    key = listening.export_test(run, tmp_path / "page.html", only={"shadow": ["off"]}, sentences=1).key
    ((name, clip),) = key.clips.items()
    played = decoded(base64.b64decode(page_data(tmp_path / "page.html")["sounds"][name]), tmp_path)
    target = next(take for take in run.takes if take.number == clip.take).sound("target")
    assert stoi(target, played.cut(0, target.duration_s)) > 0.5
