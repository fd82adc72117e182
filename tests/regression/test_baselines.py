import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from micbench.errors import InputError
from micbench.regression.baseline_files import Baselines, read_baseline
from tests.regression.profiles import SETUP, profile


@pytest.fixture
def path(tmp_path):
    Baselines(tmp_path).write(profile())
    return tmp_path / "a.baseline.toml"


def test_every_name_gets_its_own_file(tmp_path):
    names = ["Pixel 7", "pixel-7", "小米", "华为", "../up", '="x"\\']
    baselines = Baselines(tmp_path)
    for name in names:
        baselines.write(profile(name))
    assert Baselines(tmp_path).profiles == {name: profile(name) for name in names}


def test_a_file_saved_on_windows_reads_the_same(path):
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_baseline(path) == profile()


def test_an_update_keeps_the_labs_limits_and_its_file_name(path):
    path.write_text(path.read_text().replace("[own_limits]\n", "[own_limits]\npeak_db = 4\n"))
    path = path.rename(path.with_name("ours.baseline.toml"))
    Baselines(path.parent).write(profile(changes={"peak_db": 1}))
    assert read_baseline(path) == profile(changes={"peak_db": 1}, own_limits={"peak_db": 4})


def test_an_immune_phone_has_a_baseline(tmp_path):
    immune = profile(floor_db=31.5, figures={}, curve_khz_db=[])
    Baselines(tmp_path).write(immune)
    assert "immune_below_db = 31.5" in (tmp_path / "a.baseline.toml").read_text()
    assert Baselines(tmp_path).profiles == {"A": immune}


def test_a_simulated_run_never_replaces_a_measured_baseline(path):
    with pytest.raises(InputError, match="was measured"):
        Baselines(path.parent).write(profile(setup=SETUP.model_copy(update={"origin": "simulated"})))
    assert read_baseline(path) == profile()


def test_two_baselines_of_one_phone_are_refused(path):
    path.with_name("copy.baseline.toml").write_text(path.read_text())
    with pytest.raises(InputError, match="both baselines of 'A'"):
        Baselines(path.parent)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "newer micbench"),
        ("format = 1", "", "lacks `format"),
        ("format = 1", "<<<<<<< HEAD", "line 4"),
        ("limit = 1.5", "limit = inf", "figures.peak_db.limit"),
        ("limit = 1.5", "limit = 0", "figures.peak_db.limit"),
        ("limit = 1.5", "limit = 1,5", "with a point"),
        ("value = 70.0", "value = nan", "figures.peak_db.value"),
        ("[figures.peak_db]\nvalue = 70.0\nlimit = 1.5", "", "figures.peak_db: missing"),
        ("[own_limits]\n", "[own_limits]\npeak = 2\n", "did you mean peak_db"),
        ('origin = "measured"', "", "setup.origin: missing"),
        ("khz_db", "points", "curve.khz_db: missing"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(path, old, new, message):
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_baseline(path)


def test_any_edit_is_read_or_refused(path):
    lines = path.read_text().splitlines()

    @settings(derandomize=True, max_examples=100, deadline=None, database=None)
    @given(
        st.integers(0, len(lines) - 1),
        st.sampled_from(["[]", "{}", "true", '"x"', "-1", "1979-05-27"]) | st.text(),
    )
    def edit(index, value):
        changed = [*lines[:index], f"{lines[index].partition('=')[0]}= {value}", *lines[index + 1 :]]
        path.write_text("\n".join(changed), encoding="utf-8")
        with contextlib.suppress(InputError):
            assert all(figure.limit > 0 for figure in read_baseline(path).figures.values())

    edit()
