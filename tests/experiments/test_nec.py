"""With a perfect selector, so that these test the bench whatever the weights."""

import re
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from micbench.lab import InputError, Run, run_experiment
from micbench.runner.benches import Embedded
from micbench.runner.experiments import find_experiment
from micbench.sim.bench import SimBench
from micbench.speech.corpus import Corpus, open_corpus
from micbench.speech.trials import scene
from tests.benches import command, phone


@pytest.fixture(autouse=True)
def short_mixtures(monkeypatch):
    mixtures = Corpus.mixtures
    monkeypatch.setattr(
        Corpus, "mixtures", lambda self, count, seed=0, **_: mixtures(self, count, seed, max_s=1.5)
    )


@pytest.fixture
def perfect_selector(monkeypatch):
    real = scene.shadow_of

    def shadow_of(mixture, kind, seed=0):
        perfect = {"cancel": mixture.target.scaled(-1), "overshadow": mixture.other.scaled(2)}
        return perfect.get(kind) or real(mixture, kind, seed)

    monkeypatch.setattr(scene, "shadow_of", shadow_of)
    monkeypatch.setattr("micbench.lab.speech.shadow_of", shadow_of)


def tables(name, folder, phones=None, **options):
    with SimBench(phones or [phone("Moto Z4")]) as sim:
        report = run_experiment(name, Embedded(sim), folder, options, show_progress=False)
    assert not report.failed
    assert any((folder / "plots").glob("*.png"))
    return {name: table.rows for name, table in report.tables.items()}


@pytest.mark.parametrize("agc", [False, True])
def test_cancel_works_at_the_calibrated_phone_alone(tmp_path, perfect_selector, agc):
    phones = [phone("iPhone X"), phone("Moto Z4", agc=agc)]
    made = tables("cancel", tmp_path, phones, mixtures=1, distances_m="0.3,1", drive_vpp=2)
    rows = made["cancel"].set_index("phone")
    assert (rows.target_change_db["Moto Z4"] < -10).all()
    assert (rows.other_change_db["Moto Z4"] > 4).all()
    assert (rows.target_change_db["iPhone X"] > -1).all()


@pytest.mark.pictures
def test_cancel_keeps_to_the_benchs_drive_and_says_what_it_needs(tmp_path, perfect_selector):
    tables("cancel", tmp_path, mixtures=1, distances_m="1")
    assert max(entry.peak_drive_vpp for entry in Run(tmp_path).entries) == 1
    assert re.search(r"needs a \S*-drive of about 2\.\d Vpp", (tmp_path / "tables" / "cancel.md").read_text())


@pytest.mark.pictures
def test_distortion_follows_the_square_law_on_both_routes(tmp_path):
    flattest = phone("iPad Air 3", agc=False)
    rows = tables("modulation", tmp_path, [phone("iPhone X"), flattest], drive_vpp=0.7)["modulation"]
    assert len(rows) == 6
    assert rows.distortion_percent.tolist() == pytest.approx(rows.square_law_percent.tolist(), abs=1.5)
    sdr_db = rows.pivot(index="scheme", columns="route", values="speech_sdr_db")
    assert (sdr_db.loc["suppressed"] < 0).all()
    assert sdr_db.arb["square_root"] > sdr_db.arb["am"] > 15


@pytest.mark.pictures
def test_overshadow_hides_in_noise_but_not_alone(tmp_path, perfect_selector):
    rows = tables("hiding", tmp_path, mixtures=1, shadows="overshadow")["hiding"]
    change_db = rows[rows.shadow == "overshadow"].set_index("scenario").target_change_db
    assert (change_db[["conversation", "babble", "factory", "vehicle"]] < -3).all()
    assert abs(change_db["alone"]) < 0.5


@pytest.mark.pictures
def test_the_shadow_fades_faster_than_the_talker(tmp_path, perfect_selector):
    made = tables(
        "distance",
        tmp_path,
        [phone("Moto Z4", offset_m=0.11), phone("iPhone X")],
        mixtures=1,
        distances_m="3,30cm",
    )
    near, far = made["distance"].query("shadow == 'overshadow' and phone == 'Moto Z4'").itertuples()
    strong, weak = made["speech_distance"].itertuples()
    assert (strong.bound, weak.bound, weak.speech_distance_m) == ("", "less than", 0.3)
    assert 0.5 < strong.speech_distance_m < 2
    assert near.target_db_spl == pytest.approx(61.4, abs=0.5)
    assert far.target_db_spl < near.target_db_spl - 6
    assert near.target_change_db < -3 < -1 < far.target_change_db


def test_the_level_follows_the_phone_and_reaches_a_metre_on_the_usual_drive(tmp_path):
    rows = tables("distance", tmp_path, [phone("iPad Air 3")], mixtures=3, distances_m="0.3,1")["distance"]
    shadowed = rows[rows.shadow == "overshadow"]
    assert (shadowed.target_change_db < -3).all()
    assert (shadowed.other_change_db > 2).all()
    takes = [take for take in Run(tmp_path).takes if take.label == "shadow overshadow"]
    assert [take.sound("ultrasound").rms for take in takes] == pytest.approx([0.2] * 3 + [0.54] * 3, abs=0.04)
    assert {take.entry.peak_drive_vpp for take in takes} == {1}


@pytest.mark.pictures
def test_only_overshadow_and_the_key_spare_the_other_talker(tmp_path, perfect_selector):
    rows = tables("baselines", tmp_path, mixtures=1, shadows="overshadow,white,scramble", drive_vpp=1.5)
    change_db = rows["baselines"].set_index("shadow").other_change_db
    assert change_db["overshadow"] > 3
    assert (change_db[["white", "scramble"]] < -1).all()
    assert change_db["scramble, recovered"] > -1


def test_words_are_counted_where_there_are_any_and_a_phone_beside_the_beam_is_aimed_at(tmp_path, monkeypatch):
    monkeypatch.setattr("micbench.speech.installed.find_spec", lambda name: True)
    deaf = SimpleNamespace(transcribe_all=lambda clips: [""] * len(clips))
    for module in ("speech.trials.scene", "speech.scoring.take_scores"):
        monkeypatch.setattr(f"micbench.{module}.load_recogniser", lambda name: deaf)
    phones, options = [phone("Moto Z4", offset_m=0.11)], {"mixtures": 1, "shadows": "white,white"}
    with pytest.raises(InputError, match="no words to count"):  # They are cut short.
        tables("baselines", tmp_path, phones, recogniser="any", **options)
    (mixture,) = open_corpus().mixtures(1)
    monkeypatch.setattr(Corpus, "mixtures", lambda *_: [replace(mixture, target_text="one two three")])
    rows = tables("baselines", tmp_path, phones, recogniser="any", **options)["baselines"]
    assert rows[["trials", "target_words", "target_wer_percent"]].to_numpy().tolist() == [[1, 3, 100]] * 2
    assert set(rows.speech) == {"built-in synthetic speech"}
    assert {take.placement.aim_m for take in Run(tmp_path).takes} == {0.11}
    assert find_experiment("baselines").parse({"recogniser": "none"})["recogniser"] is None


@pytest.mark.pictures
def test_cancel_needs_timing_and_overshadow_does_not(tmp_path, perfect_selector):
    options = {"mixtures": 1, "delays_ms": "0,1,300", "ratios": "0.5,1"}
    run_experiment("offsets", out=tmp_path, options=options)
    sdr_db = (
        pd.read_csv(tmp_path / "tables" / "offsets_grid.csv")
        .set_index(["shadow", "a", "delay_ms"])
        .target_sdr_db
    )
    assert sdr_db["cancel", 1, 0] < -10 < -3 < min(sdr_db["cancel", 1, 1], sdr_db["cancel", 1, 300])
    assert sdr_db["overshadow", 0.5, 300] < -4


@pytest.mark.pictures
def test_a_computed_run_needs_no_bench_and_says_so(tmp_path):
    result = command("run", "spectra", "--utterances", 3, "--out", tmp_path)
    assert result.exit_code == 0
    assert "(computed, with no bench)" in result.output
    rows = pd.read_csv(tmp_path / "tables" / "spectra.csv")
    assert (rows.within_speaker > rows.between_speakers).all()
    assert set(rows.origin) == {Run(tmp_path).header.origin} == {"computed"}
    assert command("analyze", tmp_path).output == result.output


def test_a_refused_computed_run_leaves_nothing(tmp_path):
    assert command("run", "spectra", "--corpus", tmp_path / "none", "--out", tmp_path / "run").exit_code == 2
    assert not (tmp_path / "run").exists()


def test_timing_names_the_extra_that_its_empty_rows_need(tmp_path, monkeypatch):
    monkeypatch.setattr("micbench.speech.installed.find_spec", lambda name: None)
    table = run_experiment("timing", out=tmp_path, options={"repeats": 1}).tables["timing"]
    assert table.rows.here_ms.isna().tolist() == [False] * 4 + [True] * 2
    assert "train extra" in table.notes[-1]
