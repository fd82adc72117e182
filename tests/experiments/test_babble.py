"""With stand-ins for the recogniser and the voice converter, which have tests of their own."""

import sys
from dataclasses import replace
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile

from micbench.lab import Audio, InputError, Rig, Run, open_bench, resume_run, run_experiment, speech
from micbench.report.report import Report
from micbench.runner.benches import Embedded, Simulator
from micbench.sim.bench import SimBench
from micbench.sim.physics import rooms
from micbench.speech import installed
from micbench.speech.babble.babbler import Babbler
from micbench.speech.scoring import take_scores
from micbench.speech.trials import ideal
from micbench.speech.trials import options as speech_options
from tests.benches import command, phone
from tests.needs import need

SAID = "one two three four"
RATE_HZ = 16_000


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Two speakers, each with 6 s to enrol on and then three sentences of 1.2 s."""
    folder = tmp_path_factory.mktemp("readers")
    for name in ("cori", "john"):
        voice = speech.open_corpus().speakers[name].split(10)[0]
        (folder / name).mkdir()
        for index, span in enumerate([(0, 6), (6, 1.2), (7.2, 1.2), (8.4, 1.2)]):
            soundfile.write(folder / name / f"{index}.wav", voice.cut(*span).samples, RATE_HZ)
            (folder / name / f"{index}.txt").write_text(SAID)
    return folder


@pytest.fixture
def small(corpus):
    return {"corpus": corpus, "enrolment_s": 5, "kinds": "generic", "recognisers": "none"}


@pytest.fixture(autouse=True)
def babblers(monkeypatch):
    """Every kind is generic babble from one Babbler. Returns what each was asked to be."""
    asked = []

    def babbler(references, kind, **details):
        asked.append(SimpleNamespace(references=references, kind=kind, **details))
        return STRANGERS

    monkeypatch.setattr("micbench.speech.trials.noises.Babbler", babbler)
    return asked


STRANGERS = Babbler([], "generic", tracks=6)


@pytest.fixture
def extras_installed(monkeypatch):
    monkeypatch.setattr(installed, "find_spec", lambda name: True)


@pytest.fixture
def transcribed(monkeypatch, extras_installed):
    clips = []

    def transcribe(new):
        clips.extend(new)
        return ["one 2 tree"] * len(new)

    for module in (take_scores, speech_options):
        monkeypatch.setattr(
            module, "load_recogniser", lambda name: SimpleNamespace(transcribe_all=transcribe)
        )
    return clips


@pytest.fixture
def base_install(monkeypatch):
    monkeypatch.setattr(installed, "find_spec", lambda name: None)
    monkeypatch.setitem(sys.modules, "pyworld", None)


def on_bench(name, folder, options, phones=None, **bench):
    with SimBench(phones or [phone("Moto Z4")], **bench) as sim:
        return run_experiment(name, Embedded(sim), folder, options, show_progress=False)


def only_table(report: Report):
    assert not report.failed
    return next(iter(report.tables.values()))


def test_no_test_sentence_is_enrolled_on_or_held_by_an_attacker(corpus):
    for target in speech.open_targets(corpus, 1000, enrolment_s=6.5):  # It reaches into the second file.
        assert [each.path.name for each in target.spare] == ["0.wav", "1.wav"]
        assert len(target.sentences) == 2
        assert target.enrolment.duration_s == 6.5
    assert [len(each.sentences) for each in speech.open_targets(corpus, 12, enrolment_s=5)] == [2, 1]


@pytest.mark.pictures
def test_masking_gives_stoi_on_the_base_install_and_says_what_words_need(tmp_path, base_install):
    options = ["--kinds", "generic", "--snrs", "10dB,-10", "--words", 45, "--enrolment", 5]
    result = command("run", "masking", *options, "--out", tmp_path)
    assert "ideal channel, synthetic speech (computed, with no bench)" in result.output
    assert 'pip install ".[asr]"' in result.output
    rows = pd.read_csv(tmp_path / "tables" / "masking.csv")
    clean, loud, soft = rows.itertuples()
    assert loud.stoi_high < 0.6 < 0.8 < soft.stoi_low < soft.stoi < soft.stoi_high < clean.stoi
    assert (tmp_path / "plots" / "stoi.png").exists()


@pytest.mark.parametrize("stop", [KeyboardInterrupt, InputError])
def test_an_interrupted_computed_run_scores_nothing_twice(stop, tmp_path, small, transcribed, monkeypatch):
    monkeypatch.setattr("micbench.speech.scoring.workers.CLIPS_PER_BATCH", 2)
    options, calls = small | {"snrs_db": "-5,5", "recognisers": "any", "words": 8}, []

    def counted(score):
        def scoring(*arguments):
            calls.append(score.__name__)
            if len(calls) == 8:  # The second batch of transcripts.
                raise stop
            return score(*arguments)

        return scoring

    for name in ("ideal_stoi", "ideal_transcripts"):
        monkeypatch.setattr(ideal, name, counted(getattr(ideal, name)))
    with pytest.raises(stop):
        run_experiment("masking", out=tmp_path, options=options)
    for _ in range(2):
        rows = only_table(resume_run(tmp_path)).rows
    assert (calls.count("ideal_stoi"), len(transcribed)) == (6, 6)
    assert rows[["words", "wer_percent", "recovered_percent"]].to_numpy().tolist() == [[8, 50, 50]] * 3
    clean, _, loud, _, soft, _ = (each.samples for each in transcribed)
    snrs_db = [
        20 * np.log10(speech.fair_gain(Audio(clean, RATE_HZ), Audio(mix - clean, RATE_HZ)))
        for mix in (loud, soft)
    ]
    assert snrs_db == pytest.approx([-5, 5], abs=0.01)


def test_each_count_of_tracks_and_each_pair_of_voices_is_made(tmp_path, small, babblers, extras_installed):
    options = small | {"kinds": "mybabble", "words": 8}
    rows = only_table(run_experiment("tracks", out=tmp_path / "a", options=options | {"tracks": "8,1"})).rows
    assert rows.tracks.tolist() == [1, 8]
    assert [each.tracks for each in babblers] == [1, 1, 8, 8]
    cori, john = (each.references[0].rms for each in babblers[:2])
    babblers.clear()
    rows = only_table(
        run_experiment("two-speakers", out=tmp_path / "b", options=options | {"snrs_db": "0"})
    ).rows
    assert rows.voice.tolist() == ["both", "own", "partner's"]
    voices = [[clip.rms for clip in each.references + each.second_references] for each in babblers]
    assert voices == [[cori, john], [john, cori], [cori], [john], [john], [cori]]


def test_an_oracle_is_a_labelled_bound_and_attacks_left_out_name_their_extra(tmp_path, small, base_install):
    table = only_table(run_experiment("attackers", out=tmp_path, options=small | {"words": 4}))
    stoi = table.rows.dropna(subset="snr_db").set_index("attack").stoi
    assert list(stoi.index) == ["none", "selector", "oracle-ibm (bound)", "oracle-irm (bound)"]
    assert stoi["oracle-irm (bound)"] > stoi["none"] + 0.15
    assert stoi["selector"] != stoi["none"]
    assert sum("pip install" in note and "The attack" in note for note in table.notes) == 4


def test_attackers_train_once_and_on_nothing_that_is_tested(tmp_path, small, transcribed, monkeypatch):
    need(find_spec("torch"), "the train extra")
    tuned, masks = [], []
    learner = SimpleNamespace(transcribe=lambda audio: SAID, separate=lambda mixed, mask: mixed)
    for name, lessons in (("recogniser.fine_tune", tuned), ("masks.train_mask_attacker", masks)):
        monkeypatch.setattr(
            f"micbench.speech.training.attack_{name}",
            lambda new, *_, to=lessons, **__: to.append(new) or learner,
        )
    options = {"attacks": "tuned,tuned-in-noise,ibm,irm", "recognisers": "wav2vec2", "speakers": "john"}
    run_experiment("attackers", out=tmp_path, options=small | options)
    rows = only_table(resume_run(tmp_path)).rows.dropna(subset="snr_db").set_index("attack")
    assert rows.recovered_percent.to_dict() == {
        "none": 50,
        "tuned": 100,
        "tuned-in-noise": 100,
        "ibm": 50,
        "irm": 50,
    }
    [(clean, _)], [(noisy, _)] = tuned
    [[(held, noise)]] = masks
    assert clean.duration_s == noisy.duration_s == held.duration_s == 6
    assert speech.fair_gain(clean, Audio(noisy.samples - clean.samples, RATE_HZ)) == pytest.approx(
        10 ** (3 / 20)
    )
    tested_noise = transcribed[3].samples - transcribed[0].samples
    assert speech.cosine_distance(Audio(tested_noise, RATE_HZ), noise) > 0.8


@pytest.mark.pictures
def test_the_real_world_test_sets_both_levels_and_records_on_every_phone(tmp_path, small):
    options, phones = (
        small | {"words": 4, "speech_db_spl": 55, "noise_db_spl": 61},
        [phone("Moto Z4"), phone("iPhone X")],
    )
    report = on_bench("real-world", tmp_path, options, phones)
    stoi = only_table(report).rows.pivot(index="phone", columns="noise", values="stoi")
    assert len(stoi) == 2
    assert (stoi.generic < stoi.off - 0.2).all()
    assert [each.level_db_spl for each in report.run.readings[2::3]] == pytest.approx([55, 61], abs=0.5)
    quiet, masked = report.run.takes
    said, both = quiet.sound("loudspeaker"), masked.sound("loudspeaker")
    assert 3 < 20 * np.log10((both.samples - said.samples).std() / said.rms) < 9
    assert masked.tags.items() >= {"shadow": "generic", "control": quiet.number, "target_text": SAID}.items()
    assert speech.sdr_db(masked.sound("target"), said) > 60


def test_babble_on_the_carrier_masks_where_it_is_demodulated_and_resumes(tmp_path, small, monkeypatch):
    options, take = small | {"words": 4}, Rig.take

    def interrupted(rig, *arguments, **details):
        take(rig, *arguments, **details)
        if len(rig.run.takes) == 2:
            raise KeyboardInterrupt
        return rig.run.takes[-1]

    monkeypatch.setattr(
        "micbench.sim.phones.built_in_phones", lambda: [phone("iPad Air 3"), phone("iPhone X")]
    )
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Rig, "take", interrupted)
        run_experiment("babble-carrier", Simulator(), tmp_path, options, show_progress=False)
    stoi = only_table(resume_run(tmp_path, show_progress=False)).rows.set_index(["phone", "noise"]).stoi
    assert (
        stoi["iPad Air 3", "generic"]
        < 0.6
        < 0.85
        < min(stoi["iPad Air 3", "off"], stoi["iPhone X", "generic"])
    )
    assert len(Run(tmp_path).takes) == 2


@pytest.mark.parametrize(("noise_db_spl", "floor"), [(40, "near background"), (15, "end of range")])
def test_readings_at_the_floor_are_flagged_and_give_only_a_bound(
    tmp_path, corpus, monkeypatch, noise_db_spl, floor
):
    monkeypatch.setitem(rooms.ROOMS, "free", replace(rooms.ROOMS["free"], noise_db_spl=noise_db_spl))
    options = {"corpus": corpus, "enrolment_s": 5, "kinds": "generic", "repeats": 2, "level_db_spl": 56}
    report = on_bench("disturbance", tmp_path, options | {"distances_m": "4,10cm,20cm"}, room="free")
    near, further, far = only_table(report).rows.itertuples()
    assert (near.alone_db_spl, further.alone_db_spl) == pytest.approx((56, 50), abs=0.5)
    assert [near.floor, further.floor, far.floor] == ["", "", floor]
    assert np.isnan(far.alone_db_spl)
    assert far.alone_high_db_spl > 56 - 32


def test_a_level_just_over_the_meters_range_is_set_in_a_quieter_room(tmp_path, monkeypatch):
    monkeypatch.setitem(rooms.ROOMS, "free", replace(rooms.ROOMS["free"], noise_db_spl=15))
    noise = STRANGERS.make(2, 0)
    with SimBench([phone("Moto Z4")], room="free") as sim, open_bench(Embedded(sim), tmp_path) as rig:
        played = noise.scaled(speech.set_level(rig, noise, 36.5))
        assert rig.read_meter(played, seconds=2).level_db_spl == pytest.approx(36.5, abs=0.5)


def test_each_mixture_has_babble_of_its_own_which_follows_from_the_seed(monkeypatch):
    monkeypatch.setattr(
        "micbench.speech.babble.babbler.babble", lambda seconds, _, kind, seed: STRANGERS.make(seconds, seed)
    )
    first, second = speech.open_corpus().mixtures(2, max_s=1.2)
    noise = speech.shadow_of(first, "generic", 1)
    assert (speech.shadow_of(replace(first), "generic", 1).samples == noise.samples).all()
    for other in (speech.shadow_of(second, "generic", 1), speech.shadow_of(first, "generic", 2)):
        assert speech.cosine_distance(noise, other) > 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("table4 --shadow dense", 'pip install ".[voice]"'),
        ("baselines --shadows white,mybabble", 'pip install ".[voice]"'),
        ("baselines --recogniser whisper", 'pip install ".[asr]"'),
        ("cancel --recogniser whisper", 'pip install ".[asr]"'),
        ("hiding --recogniser whisper", 'pip install ".[asr]"'),
        ("real-world", 'pip install ".[voice]"'),
        ("babble-carrier --kinds generic --recognisers wav2vec2", 'pip install ".[asr]"'),
        ("attackers --kinds generic --attacks irm", 'pip install ".[train]"'),
        ("masking --kinds generic --speakers nobody", "no speaker named 'nobody'"),
        ("masking --kinds generic --speakers john --enrolment 10min", "lower --enrolment"),
        ("two-speakers --kinds generic --words 1", "two speakers or more"),
        ("tracks --tracks 0", "--tracks"),
    ],
)
def test_what_cannot_run_is_refused_before_the_bench_is_opened(tmp_path, base_install, arguments, message):
    result = command(
        "run", *arguments.split(), "--bench", tmp_path / "absent.toml", "--out", tmp_path / "run"
    )
    assert result.exit_code == 2
    assert message in result.output
    assert not (tmp_path / "run").exists()
