import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from micbench.errors import InputError
from micbench.speech.corpus import open_corpus


def record(path, seconds=1.0, rate_hz=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.linspace(0.1, 0.9, round(seconds * rate_hz)), rate_hz)


@pytest.mark.parametrize("root", [".", "LibriSpeech", "LibriSpeech/dev-clean"])
def test_librispeech_opens_from_any_level(tmp_path, root):
    for speaker in ("19", "204"):
        chapter = tmp_path / "LibriSpeech/dev-clean" / speaker / "7"
        record(chapter / f"{speaker}-7-0000.flac")
        (chapter / f"{speaker}-7.trans.txt").write_text(f"{speaker}-7-0000 I AM {speaker}\n")
    (tmp_path / "LibriSpeech/BOOKS.TXT").write_bytes(b"\xe9")
    corpus = open_corpus(tmp_path / root)
    texts = {name: speaker.utterances[0].text for name, speaker in corpus.speakers.items()}
    assert texts == {"19": "I AM 19", "204": "I AM 204"}
    assert not corpus.synthetic


def test_a_folder_per_speaker_as_windows_and_macos_leave_it(tmp_path):
    record(tmp_path / "Zoë/2024-01-05.WAV", rate_hz=44_100)
    (tmp_path / "Zoë/2024-01-05.txt").write_bytes(b"\xef\xbb\xbfGood\r\nmorning\r\n")
    (tmp_path / "Zoë/._2024-01-05.WAV").write_bytes(b"resource fork")
    (utterance,) = open_corpus(tmp_path).speakers["Zoë"].utterances
    assert (utterance.text, utterance.audio.rate_hz, utterance.duration_s) == ("Good morning", 16_000, 1)


def test_a_list_may_name_recordings_with_their_endings(tmp_path):
    for name in ("one.WAV", "take.2.flac"):
        record(tmp_path / "a" / name)
    (tmp_path / "a/A.TRANS.TXT").write_text("one.WAV\tfirst\nTAKE.2,second\n")
    assert [each.text for each in open_corpus(tmp_path).speakers["a"].utterances] == ["first", "second"]


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            kind = "NIST" if name.endswith(".WAV") else "FLAC"
            soundfile.write(folder / name, np.linspace(0.1, 0.9, 4000), 16_000, "PCM_16", format=kind)
        else:
            (folder / name).write_text(text)


LAYOUTS = {
    "TIMIT": lambda n: {
        f"TIMIT/TEST/DR{n}/FAK{n}/SX4.WAV": None,
        f"TIMIT/TEST/DR{n}/FAK{n}/SX4.WAV.wav": None,
        f"TIMIT/TEST/DR{n}/FAK{n}/SX4.TXT": "0 4000 2 red boats.\n",
        f"TIMIT/TEST/DR{n}/FAK{n}/SX4.PHN": "0 4000 h#\n",
    },
    "VCTK": lambda n: {
        f"VCTK/wav48_silence_trimmed/p22{n}/p22{n}_001_mic1.flac": None,
        f"VCTK/wav48_silence_trimmed/p22{n}/p22{n}_001_mic2.flac": None,
        f"VCTK/txt/p22{n}/p22{n}_001.txt": "2 red boats.\n",
    },
    "LibriTTS": lambda n: {
        f"LibriTTS/dev-clean/{n}/7/{n}_7_000001_000000.wav": None,
        f"LibriTTS/dev-clean/{n}/7/{n}_7_000001_000000.original.txt": "II red boats.",
        f"LibriTTS/dev-clean/{n}/7/{n}_7_000001_000000.normalized.txt": "2 red boats.",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_corpus_opens_as_distributed_from_any_level(tmp_path, layout):
    files = LAYOUTS[layout](1) | LAYOUTS[layout](2)
    put(tmp_path, files)
    top, part, *_ = next(iter(files)).split("/")
    for folder in (tmp_path, tmp_path / top, tmp_path / top / part):
        speakers = open_corpus(folder).speakers.values()
        assert [[said.text for said in speaker.utterances] for speaker in speakers] == [["2 red boats."]] * 2


def test_what_was_found_and_skipped_is_said(tmp_path, capsys):
    put(tmp_path, {"a/1.qta": None, "a/1.txt": "Hello", "a/2.m4a": "broken", "b/1.amr": None, "b/x.xyz": ""})
    corpus = open_corpus(tmp_path)
    assert corpus.summary.startswith("speakers 2, recordings 2, minutes 0.0, texts 1, files skipped 2")
    assert "2.m4a" in corpus.summary and ".xyz" in corpus.summary
    assert corpus.summary in capsys.readouterr().err


@pytest.mark.parametrize("name", ["north/anna/1.wav", "clips/1.mp3", "train/1.wav"])
def test_an_unknown_layout_is_refused(tmp_path, name):
    put(tmp_path, {name: None})
    with pytest.raises(InputError, match="A corpus is LibriSpeech"):
        open_corpus(tmp_path)


def test_mixtures_hold_no_sound_until_they_are_read():
    corpus = open_corpus()
    tracemalloc.start()
    mixtures = corpus.mixtures(200)
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(mixtures) == 200 and held_bytes < mixtures[0].target.samples.nbytes * 3
    assert np.array_equal(mixtures[150:][-1].mixed.samples, mixtures[199].mixed.samples)


def test_one_long_recording_is_cut_into_enrolment_and_test(tmp_path):
    record(tmp_path / "a/talk.wav", 13)
    speaker = open_corpus(tmp_path).speakers["a"]
    assert [clip.duration_s for clip in speaker.enrolment] == [3, 3, 3]
    pieces = [clip.samples for clip in (*speaker.enrolment, speaker.tests[0].audio)]
    assert np.array_equal(np.concatenate(pieces), speaker.utterances[0].audio.samples)


def test_bad_corpora_name_their_fault(tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        open_corpus(tmp_path / "missing")
    with pytest.raises(InputError, match="no audio files"):
        open_corpus(tmp_path)
    record(tmp_path / "a/one.wav")
    with pytest.raises(InputError, match="two or more speakers"):
        open_corpus(tmp_path).mixtures(1)
    with pytest.raises(InputError, match="enrolment takes 9 s"):
        _ = open_corpus(tmp_path).speakers["a"].enrolment
    record(tmp_path / "loose.wav")
    with pytest.raises(InputError, match="belongs to no speaker"):
        open_corpus(tmp_path)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.binary() | st.text().map(str.encode))
def test_any_transcript_file_is_read_or_named(tmp_path_factory, content):
    folder = tmp_path_factory.mktemp("corpus")
    record(folder / "a/one.wav", 0.01)
    (folder / "a/a.trans.txt").write_bytes(b"one hello\n" + content)
    try:
        assert open_corpus(folder).speakers["a"].utterances[0].text == "hello"
    except InputError as error:
        assert "a.trans.txt" in str(error)


def test_built_in_mixtures_are_distinct_levelled_and_seeded():
    corpus = open_corpus(None)
    assert corpus.synthetic and "synthetic" in corpus.label
    mixtures = corpus.mixtures(20, seed=3, ratio_db=6)
    texts = [(each.target_text, each.other_text) for each in mixtures]
    assert len(set(texts)) == 20
    enrolled = {speaker.utterances[0].text for speaker in corpus.speakers.values()}
    for each in mixtures:
        assert each.target_speaker != each.other_speaker
        assert each.target.rms / each.other.rms == pytest.approx(2, rel=0.01)
        assert not {each.target_text, each.other_text} & {None, *enrolled}
    assert [(each.target_text, each.other_text) for each in corpus.mixtures(3, seed=3)] == texts[:3]
    assert [(each.target_text, each.other_text) for each in corpus.mixtures(3, seed=4)] != texts[:3]
    assert corpus.mixtures(1, max_s=1)[0].target_text is None
