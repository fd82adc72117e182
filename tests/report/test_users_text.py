import csv
import re
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from micbench.report.tables import csv_text
from micbench.report.text import latex_safe, markdown_safe
from micbench.runs.files import file_stem
from tests.benches import phone, table3

NAMES = [
    "=1+1",
    "<script>alert(1)</script>",
    r"\input{x} & 5% $_^$",
    "../../up",
    "_a|b;*RST;`id`",
    "电话",
    "電話",
]


@pytest.mark.pictures
def test_phone_names_stay_text_everywhere(tmp_path):
    run = tmp_path / "deep" / "run"
    phones = [replace(phone("Mi 8 Lite"), name=name, model=name) for name in NAMES]
    table3(run, phones, {"step_hz": 1000}, truth=False)

    rows = list(csv.DictReader((run / "tables" / "table3.csv").read_text("utf-8").splitlines()))
    assert [row["phone"] for row in rows] == ["'=1+1", *NAMES[1:]]
    assert {row["status"] for row in rows} == {"ok"}
    html = (run / "report.html").read_text("utf-8")
    assert "<script>alert" not in html and "&lt;script&gt;" in html
    assert r"\textbackslash{}input\{x\} \& 5\% \$" in (run / "tables" / "table3.tex").read_text("utf-8")
    assert r"\_a\|b;\*RST" in (run / "tables" / "table3.md").read_text("utf-8")
    assert len(list((run / "takes" / "00002").iterdir())) == len(NAMES)
    assert {path.parent.parent.name for path in tmp_path.rglob("*.flac")} == {"takes"}


@given(st.text())
def test_no_text_keeps_its_power(text):
    assert re.fullmatch(r"[\w-]{0,40}", file_stem(text))
    assert not re.search(r"[|<\n]", re.sub(r"\\.", "", markdown_safe(text)))
    plain = re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{\}|\$\\(pm|geq|leq)\$|\{[][*]\}", "", latex_safe(text))
    assert not re.search(r"[\\&%$#_{}^~\n]", plain)


@given(st.sampled_from("=+-@"), st.sampled_from(["", " ", "\t"]))
def test_formulas_are_disarmed_but_negative_numbers_are_not(sign, space):
    text = csv_text(pd.DataFrame({f"{sign}a": [f"{space}{sign}A1"], "level_db": [-3.5]}))
    assert text == f"'{sign}a,level_db\n'{space}{sign}A1,-3.5\n"
