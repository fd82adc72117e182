"""Options as people type them, and their help."""

import re
from pathlib import Path
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from micbench.lab import CarrierHz, Degrees, InputError, Metres, Run
from micbench.runner.experiments import experiment_names, find_experiment
from micbench.runner.options import Option
from tests.benches import command

CARRIERS = Option("carriers_hz", Annotated[tuple[CarrierHz, ...] | None, "The carriers"], None)
SCRIPT = """
from typing import Annotated, Literal
from micbench.lab import CarrierHz, Seconds

def compute(
    report,
    carriers_hz: Annotated[tuple[CarrierHz, ...], "The carriers to try"] = (26_300, 27_200),
    dwell_s: Annotated[Seconds | None, "How long"] = 0.028,
    side: Annotated[Literal["front", "back"], "Which way up"] = "front",
    note: str = "its own",
    loud: bool = False,
):
    pass
"""


@pytest.mark.parametrize(
    "text",
    [
        "26kHz,26.5kHz,27kHz",
        "26 kHz, 26.5 kHz, 27 kHz,",
        "26kHz 26.5\u00a0kHz 27000",
        "26kHz; 26.5kHz; 27kHz",
        "26kHz:27kHz:500",
        "26 kHz : 27 kHz : 0.5 kHz",
        "26kHz,26.5kHz:27kHz:1kHz",
    ],
)
def test_a_list_as_people_type_it(text):
    assert CARRIERS.parse(text) == (26_000, 26_500, 27_000)


@pytest.mark.parametrize(
    ("annotation", "text", "values"),
    [
        (tuple[Metres, ...], "0.1:40cm:10cm", (0.1, 0.2, 0.3, 0.4)),
        (tuple[Degrees, ...], "45:-45:45°", (45, 0, -45)),
        (tuple[Degrees, ...], "5:5:1", (5,)),
        (tuple[int, ...], "1:5:2", (1, 3, 5)),
        (tuple[str, ...], "in case 2, 1:2", ("in case 2", "1:2")),
    ],
)
def test_a_range_has_both_ends(annotation, text, values):
    assert Option("values", annotation, None).parse(text) == values


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("26kHz:27kHz", "START:STOP:STEP"),
        ("26kHz:27kHz:0", "is zero"),
        ("20kHz:35kHz:0.1", "lack its unit"),
        ("26:27:1kHz", "did you mean 26kHz"),
        ("26,5kHz", "did you mean 26kHz"),
        (",", "empty"),
    ],
)
def test_a_bad_list_is_refused_with_its_cure(text, words):
    with pytest.raises(InputError, match=f"--carriers-hz: .*{words}"):
        CARRIERS.parse(text)


@given(st.text("0123456789.,:-e k", max_size=24))
def test_any_text_is_a_list_of_carriers_or_an_input_error(text):
    try:
        assert all(16_000 <= carrier_hz <= 80_000 for carrier_hz in CARRIERS.parse(text))
    except InputError as error:
        assert "--carriers-hz" in str(error)


@pytest.fixture
def script(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    return tmp_path / "mine.py"


def test_help_gives_each_options_meaning_unit_default_and_choices(script):
    text = " ".join(command("run", script, "--help").stdout.split())

    assert "--carriers, --carriers-hz Hz,... The carriers to try. [default: 26.3kHz,27.2kHz]" in text
    assert "--dwell, --dwell-s s How long. [default: 28ms]" in text
    assert "Which way up. One of: front, back. [default: front]" in text
    assert not re.search("--bench|--dry-run|--scheduler|--only", text)


def test_only_experiments_that_score_speech_offer_a_cluster():
    assert "--scheduler" in command("run", "table4", "--help").stdout
    assert "--scheduler" not in command("run", "table3", "--help").stdout


def test_values_may_hold_spaces_and_a_script_keeps_its_own_note(script, tmp_path):
    typed = "--carriers 26 kHz, 27kHz --dwell 30 ms --note typed --label A --loud"
    assert command("run", script, *typed.split(), "--out", tmp_path / "run").exit_code == 0

    run = Run(tmp_path / "run")
    assert (run.options.carriers_hz, run.options.dwell_s, run.options.loud) == ([26_000, 27_000], 0.03, True)
    assert (run.options.note, run.header.note, run.header.label) == ("typed", "", "A")


def test_every_option_of_every_experiment_has_help():
    experiments = map(find_experiment, experiment_names())
    assert not [
        (experiment.name, name)
        for experiment in experiments
        for name, option in experiment.options.items()
        if not option.help
    ]


def test_list_groups_by_job_and_survives_an_experiment_with_no_docstring(monkeypatch):
    monkeypatch.setattr("micbench_experiments.power.__doc__", None)
    text = command("list").stdout

    assert re.search(r"Phones and the emitter:\n  table3 +Each phone's", text) and "\n  power" in text
    assert "Other:" not in text


def test_run_looks_for_bench_toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command("run", "table3")
    assert result.exit_code == 2 and "bench.toml" in result.stderr and not list(Path().iterdir())


@pytest.mark.parametrize("first_line", ["", "from __future__ import annotations"])
def test_options_may_use_type_statements_and_names_defined_later(tmp_path, first_line):
    (tmp_path / "lazy.py").write_text(f"""{first_line}
from typing import TYPE_CHECKING, Annotated
from micbench.lab import CarrierHz

if TYPE_CHECKING:
    from micbench.lab import Report

def compute(report: Report, carriers: Carriers = (27_000,)) -> Report: ...

type Carriers = Annotated[tuple[CarrierHz, ...], "The carriers to try"]
""")
    option = find_experiment(tmp_path / "lazy.py").options["carriers"]
    assert (option.help, option.parse("26kHz:27kHz:1kHz")) == ("The carriers to try", (26_000, 27_000))


@pytest.mark.parametrize("annotation", ["Volts", "list[Volts]", "Volts | None", "'Volts'"])
def test_an_option_whose_type_was_never_imported_is_named(tmp_path, annotation):
    (tmp_path / "typo.py").write_text(f"def compute(report, drive: {annotation} = 1): ...")
    with pytest.raises(InputError, match=r"option drive .*'Volts' is not defined"):
        find_experiment(tmp_path / "typo.py").parse({})
