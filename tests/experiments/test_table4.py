import re
from types import SimpleNamespace

import pandas as pd
import pytest

from micbench.errors import InputError
from micbench.lab import Rig, Run, resume_run, run_experiment, speech
from micbench.runner.benches import Embedded, Simulator
from micbench.signals.audio import write_wav
from micbench.sim.bench import SimBench
from tests.benches import command, phone, settings_with

SHORT = {"carriers_hz": "27.2kHz", "mixtures": 2, "longest_s": 1.5}


@pytest.fixture(scope="module")
def own_trials(tmp_path_factory):
    """The other talker as a perfect overshadow, at another rate than the talkers'."""
    folder = tmp_path_factory.mktemp("trials")
    for index, mixture in enumerate(speech.open_corpus().mixtures(2, max_s=1.5)):
        (trial := folder / f"trial {index}").mkdir()
        write_wav(trial / "target.wav", mixture.target, subtype="PCM_16")
        write_wav(trial / "other.wav", mixture.other)
        write_wav(trial / "Shadow.WAV", mixture.other.at_rate(44_100).scaled(20))
    return folder


def table4(folder, phones, options, prepare=lambda sim: None, **sections):
    with SimBench(phones) as sim:
        prepare(sim)
        source = Embedded(sim, settings_with(sim, **sections))
        report = run_experiment("table4", source, folder, SHORT | options, show_progress=False)
    return report, pd.read_csv(folder / "tables" / "table4.csv").set_index("criterion")


@pytest.mark.pictures
def test_own_shadows_count_on_the_phones_that_they_reach(tmp_path, own_trials):
    muted = phone("Galaxy S9", silent_sources=("voice_recognition",))
    phones = [phone("Moto Z4"), phone("iPad Air 3"), phone("iPhone X"), muted]
    report, counts = table4(tmp_path, phones, {"shadow_files": own_trials, "drive_vpp": 1.4})
    assert counts.loc["strict", ["trials", "at_least_1", "at_least_2", "at_least_3"]].tolist() == [2, 2, 2, 0]
    assert not counts.at_least_4.any()
    assert set(counts.origin) == {"simulated"}
    phones = report.tables["table4_phones"].rows
    assert phones.strict.tolist() == [2, 2, 0, 0]
    assert phones.status.tolist() == ["ok", "ok", "ok", "silent"]
    assert report.failed
    assert report.tables["table4"].cells[1] == [
        "Target hidden, other kept",
        "27.2",
        "2/2",
        "2/2",
        "0/2",
        "0/2",
    ]
    assert "in 2 of 2 mixtures, and on average from 2.0 of 4 at once" in report.outcome.sentence
    assert report.tables["table4_trials"].rows.trial.tolist() == ["trial 0", "trial 1"]
    assert re.fullmatch(r"-\d+\.\d \+\d+\.\d", " ".join(report.tables["table4_trials"].cells[1][-2:]))


def test_batches_of_phones_are_added_up_for_each_mixture(tmp_path, own_trials):
    options = {"shadow_files": own_trials, "mixtures": 1}
    _, counts = table4(tmp_path, [phone("Moto Z4"), phone("iPad Air 3")], options, stack={"places": 1})
    assert counts.loc["strict", ["trials", "at_least_2"]].tolist() == [1, 1]


def test_words_are_counted_for_a_target_who_talks_alone(tmp_path, own_trials, monkeypatch):
    (trial := tmp_path / "trials" / "alone").mkdir(parents=True)
    for name in ("target.wav", "Shadow.WAV"):
        (trial / name).write_bytes((own_trials / "trial 0" / name).read_bytes())
    (trial / "target.txt").write_text("One, two, three, four.")
    heard = iter(["one two three four", "one two three four", "one"])
    recogniser = SimpleNamespace(transcribe_all=lambda clips: [next(heard) for _ in clips])
    monkeypatch.setattr("micbench.speech.installed.find_spec", lambda name: True)
    for module in ("trials.scene", "scoring.take_scores"):
        monkeypatch.setattr(f"micbench.speech.{module}.load_recogniser", lambda name: recogniser)
    options = {"shadow_files": trial.parent, "recogniser": "any"}
    report, counts = table4(tmp_path / "run", [phone("iPad Air 3")], options)
    assert counts.at_least_1[["strict", "words", "words_without_shadow"]].tolist() == [1, 1, 0]
    assert report.tables["table4_phones"].rows.target_recovered_percent.tolist() == [25]


@pytest.mark.parametrize("shadow", ["own", "cancel"])
def test_with_the_amplifier_off_nothing_is_a_strict_success(tmp_path, own_trials, shadow):
    options = {"shadow_files": own_trials} if shadow == "own" else {"shadow": shadow}
    report, counts = table4(
        tmp_path, [phone("iPad Air 3")], options, lambda sim: sim.room.faults.inject("amplifier_off")
    )
    assert counts.loc["strict", ["trials", "at_least_1"]].tolist() == [2, 0]
    assert any("did not hear the emitter" in note for note in report.notes) == (shadow == "cancel")
    assert max(entry.peak_drive_vpp for entry in report.run.entries) == 1


def test_noise_meets_the_papers_criterion_but_not_the_strict_one(tmp_path):
    _, counts = table4(tmp_path, [phone("Moto Z4")], {"shadow": "scramble", "drive_vpp": 2}, meter=None)
    assert counts.at_least_1[["paper", "strict"]].tolist() == [2, 0]


def test_defaults_fit_an_upload_and_leave_out_none_of_the_labs_trials(tmp_path, monkeypatch, own_trials):
    planned = []

    def scene(rig, mixtures, *_, **__):
        planned.append([each.target.duration_s for each in mixtures])
        raise InputError("planned")

    monkeypatch.setattr("micbench_experiments.table4.Scene", scene)
    monkeypatch.setattr("micbench_experiments.table4.MIXTURES", 1)
    for name, speaker in speech.open_corpus().speakers.items():
        (tmp_path / name).mkdir()
        write_wav(tmp_path / name / "talk.wav", speaker.split(15)[0])
    for options in ({"corpus": tmp_path, "route": "arb"}, {"shadow_files": own_trials}):
        with pytest.raises(InputError, match="planned"):
            table4(tmp_path / ".run", [phone("Moto Z4")], options | {"mixtures": None, "longest_s": None})
    assert planned == [[4], [1.5, 1.5]]


def test_a_resumed_run_has_the_same_tables(tmp_path, monkeypatch):
    options, bench, take = SHORT | {"shadow": "cancel"}, Simulator(phones=1, seed=1), Rig.take
    run_experiment("table4", bench, tmp_path / "whole", options, show_progress=False)

    def interrupted(rig, *arguments, **details):
        if len(rig.run.takes) == 6:
            raise KeyboardInterrupt
        return take(rig, *arguments, **details)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Rig, "take", interrupted)
        run_experiment("table4", bench, tmp_path / "parts", options, show_progress=False)
    assert Run(tmp_path / "parts").is_partial
    resume_run(tmp_path / "parts", show_progress=False)
    whole, parts = ((tmp_path / name / "tables" / "trials.csv").read_text() for name in ("whole", "parts"))
    assert whole == parts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drive_vpp": 3}, "max_vpp"),
        ({"phone": "Nokia"}, "no phone named"),
        ({"shadow": "cancel", "route": "arb"}, "loudspeaker's clock"),
        ({"shadow_files": "nowhere"}, "a folder for each trial"),
        ({"longest_s": 0.1}, "too short"),
    ],
)
def test_bad_options_are_refused_before_any_take(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        table4(tmp_path / "run", [phone("Moto Z4")], options)
    assert not (tmp_path / "run").exists()


def test_a_trial_without_its_shadow_is_named(tmp_path, own_trials):
    (tmp_path / "first").mkdir()
    for name in ("target.wav", "other.wav"):
        (tmp_path / "first" / name).write_bytes((own_trials / "trial 0" / name).read_bytes())
    result = command(
        "run", "table4", "--bench", "sim", "--shadow-files", tmp_path, "--out", tmp_path / ".run"
    )
    assert result.exit_code == 2
    assert "shadow.wav" in result.output
