import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfReader

from micbench.lab import HardwareError, Report
from micbench.report.files import distinct_stems
from micbench.report.palette import phone_styles
from micbench.runs.records import Conditions

pytestmark = pytest.mark.pictures
ROWS = pd.DataFrame({"level_db": [1.0]})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def written(run, *names):
    report = Report(run)
    for number, name in enumerate(names):
        report.table(name, ROWS + number + len(names))
    report.write()
    return report


def test_the_verdict_comes_first_and_cannot_hide_a_failure(empty_run):
    report = Report(empty_run("ABC"))
    report.table("t", pd.DataFrame({"phone": list("ABC"), "status": "ok"}))
    report.table("cells", pd.DataFrame({"phone": ["A"], "status": "under the noise"}), judged=False)
    assert report.terminal().startswith("All 3 phones have a result.\n\n") and not report.failed

    report.table("t", pd.DataFrame({"phone": list("ABC"), "status": ["ok", "clipped", "clipped"]}))
    assert report.terminal().startswith("Results are missing for 2 of 3 phones.\nClipped: B, C.\n\n")
    report.verdict("A is best")
    report.fail("Is the amplifier on?.")
    assert (
        report.terminal().startswith("A is best.\nClipped: B, C.\nIs the amplifier on?\n\n") and report.failed
    )
    report.write()
    html = report.path.read_text("utf-8")
    assert html.index("A is best.") < html.index("Clipped: B, C.") < html.index("<table")


def test_a_phone_with_no_value_is_named_with_the_scripts_reason(empty_run):
    report = Report(empty_run())
    report.per_phone("least_drive", pd.Series({"B": 0.5}), missing="not reached")
    assert report.outcome.sentence == "There is a value for 1 of 2 phones. For A: not reached."
    assert not report.failed


def test_the_page_gives_the_runs_conditions_and_every_phone(empty_run):
    conditions = Conditions(0.5, emitter_name="Horn <2>", carrier_db_spl=101.26)
    html = written(empty_run(label="In cases", note="Door open", conditions=conditions)).path.read_text(
        "utf-8"
    )
    for text in ("In cases", "Door open", "Horn &lt;2&gt;", "101.3 dB SPL at 1 m and 0.5 Vpp"):
        assert text in html
    assert html.count("recorder page in a browser") == 2


def test_the_page_gives_the_carriers_level_at_the_phones(empty_run):
    run = empty_run(conditions=Conditions(0.5, carrier_db_spl=100))
    run.amend(replace(run.header, options={"distance_m": 0.1, "drive_vpp": 1}))
    # 20 dB for the distance and 6 dB for the drive, less 0.1 dB in the air.
    assert "125.9 dB SPL at the phones, at 0.1 m and 1 Vpp" in written(run).path.read_text("utf-8")


def test_a_report_on_several_runs_says_which_figures_are_simulated(empty_run, tmp_path):
    runs = [empty_run("AB", "one"), empty_run("CA", "two", origin="measured")]
    report = Report.of_runs(runs, tmp_path / "out", "Both")
    report.table("own", pd.DataFrame({"phone": list("CBA"), "origin": ["measured", "simulated", "measured"]}))
    report.table("pooled", ROWS)
    report.write()
    assert report.tables["own"].rows.to_numpy().tolist() == [
        ["A", "measured"],
        ["B", "simulated"],
        ["C", "measured"],
    ]
    assert list(report.tables["pooled"].rows.origin) == ["simulated and measured"]
    assert report.tables["pooled"].title == "Pooled (partly simulated, partly measured)"
    html = report.path.read_text("utf-8")
    assert "Partly simulated." in html and 'href="../two/report.html"' in html


def test_distinct_names_give_distinct_files(empty_run):
    names = ["snr +5", "snr -5", "电平", "噪声", "cost", "Cost", "?", "!", "nul"]
    tables = written(empty_run(), *names).folder / "tables"
    levels_db = [
        table.level_db[0] for path in tables.glob("*.csv") if "level_db" in (table := pd.read_csv(path))
    ]
    assert sorted(levels_db) == list(range(10, 19))
    assert {"电平.csv", "cost.csv", "bench_cost.csv"} <= {path.name for path in tables.iterdir()}


@given(st.sets(st.text("aA -+é/.电", max_size=4) | st.text(), max_size=30))
def test_any_names_get_their_own_plain_stems(names):
    stems = distinct_stems(names).values()
    assert len({stem.casefold() for stem in stems}) == len(names)
    assert all(stem and Path(f"{stem}.csv").stem == stem and len(stem.encode()) < 200 for stem in stems)


def test_stale_files_go_and_a_persons_own_stay(empty_run):
    tables = written(run := empty_run(), "old", "kept").folder / "tables"
    (tables / "mine.tex").write_text("edited by hand")
    written(run, "kept")
    assert {path.stem for path in tables.iterdir()} == {"kept", "mine", "cost"}


@pytest.mark.parametrize(("method", "fails_at"), [("write_bytes", 4), ("replace", 2), ("replace", 14)])
def test_a_failed_write_leaves_the_old_report_whole(empty_run, monkeypatch, method, fails_at):
    before = contents(written(run := empty_run(), "old", "kept").folder)
    real, calls = getattr(Path, method), iter(range(1000))

    def failing(*arguments):
        if next(calls) == fails_at:
            raise OSError(28, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(Path, method, failing)
    with pytest.raises(HardwareError, match=r"No space left.*micbench analyze"):
        written(run, "kept", "new", "newer")
    assert contents(run.folder) == before


def test_a_plot_is_also_a_column_wide_pdf_and_the_points_drawn(empty_run):
    report = Report(empty_run())
    with report.axes("all", "Every mark", "Phone", "Level (dB)", caption="A cross is a peak.") as axes:
        axes.plot([0, 1], [3, 4], color=report.colour("A"), label="A")
        axes.plot(1, 4, "x", color=report.colour("A"))
        axes.axhline(7, color="black", label="limit")
        axes.bar([0], [5], label="bars")
        axes.vlines([1], [2], [6], color="0.2")
        axes.scatter([1], [8], label="dots")
        axes.set_xticks([0, 1], ["first", "=second"])
    report.write()
    points = pd.read_csv(report.folder / "plots" / "all.csv").astype(object).fillna("")
    assert points[["series", "mark", "x_name", "y", "y_end"]].to_numpy().tolist() == [
        ["A", "line", "first", 3, ""],
        ["A", "line", "'=second", 4, ""],
        ["A", "point x", "'=second", 4, ""],
        ["limit", "line", "", 7, ""],
        ["bars", "bar", "first", 5, ""],
        ["", "range", "'=second", 2, 6],
        ["dots", "point", "'=second", 8, ""],
    ]
    assert set(points.origin) == {"simulated"} and "A cross is a peak." in report.path.read_text("utf-8")
    (sheet,) = PdfReader(report.folder / "plots" / "all.pdf").pages
    assert sheet.mediabox.width == 3.5 * 72 and "Every mark (simulated)" in sheet.extract_text()


def test_ready_made_plots_keep_the_phones_order_and_their_columns_names(empty_run):
    report = Report(empty_run("BA"))
    rows = pd.DataFrame({"phone": list("AAAB"), "angle_deg": [0, 0, 30, 30], "level_db": [1, 3, np.nan, 5]})
    report.polar("polar", rows, value="level_db", by="phone")
    report.heat_map("map", rows, x="angle_deg", y="phone", value="level_db")
    report.plot("pairs", rows, x="angle_deg", y="angle_deg", by=["phone", "angle_deg"])
    assert list(report.plots["pairs"].points["phone, angle_deg"]) == ["B, 30", "A, 0", "A, 30"]
    assert report.plots["polar"].points.to_numpy().tolist() == [["B", 30, 5], ["A", 0, 2]]
    assert report.plots["map"].points.level_db.fillna(0).tolist() == [5, 2, 0]
    assert PdfReader(io.BytesIO(report.plots["polar"].pdf)).pages[0].extract_text().split()[-2:] == ["B", "A"]


@given(st.lists(st.text(max_size=5), unique=True, min_size=1, max_size=40))
def test_phones_look_different_and_keep_their_own_colour_unless_another_has_it(names):
    styles = phone_styles(names)
    assert styles == phone_styles(reversed(names))
    assert len({(style.colour, style.dash) for style in styles.values()}) == len(names)
    assert len({style.colour for style in styles.values()}) == min(len(names), 20)
    alone = [phone_styles([name])[name] for name in names]
    for name, style in zip(names, alone, strict=True):
        assert styles[name] == style or sum(other.colour == style.colour for other in alone) > 1
