"""Choosing phones, and more phones than the stack has places."""

from dataclasses import replace

import pytest
import tomli_w

from micbench.lab import InputError, Run, events, resume_run, run_experiment
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench.sim.phones import built_in_phones
from tests.benches import command, noting_prompts, settings_with
from tests.truth import against_truth, assert_rows_right

PHONES = [replace(model, offset_m=0.01 * (index % 2)) for index, model in enumerate(built_in_phones()[:3])]
NAMES = [model.name for model in PHONES]
COARSE = {"start_hz": "21kHz", "stop_hz": "33kHz", "step_hz": "300Hz"}
SCRIPT = """
from micbench.lab import Probe

def measure(rig, phone: str | None = None):
    rig.ask("Is the door shut?")
    rig.take(Probe(26_000, 0.5, 0.05), 0.3, phones=[phone] if phone else None)
    rig.take(Probe(26_000, 0.5, 0.05), 0.3, axes={"angle_deg": 30})
"""


@pytest.fixture
def sim():
    with SimBench(PHONES, room="free") as sim:
        sim.prompts = noting_prompts(sim)
        yield sim


@pytest.fixture
def script(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    return tmp_path / "mine.py"


def in_twos(sim):
    return Embedded(sim, settings_with(sim, stack={"places": 2}))


def swaps(sim):
    return [prompt["phones"] for prompt in sim.prompts if prompt["action"] == "swap_phones"]


def test_batches_give_one_right_table_and_a_resume_asks_only_for_its_own(sim, tmp_path):
    def stop_in_the_second_batch(event):
        if isinstance(event, events.Stored) and event.entry.placement.batch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_experiment("table3", in_twos(sim), tmp_path, COARSE, on_event=stop_in_the_second_batch)
    run = resume_run(tmp_path, in_twos(sim)).run

    assert swaps(sim) == [NAMES[:2], NAMES[2:], NAMES[2:]]
    assert all(set(take.clips) <= set(swaps(sim)[take.placement.batch - 1]) for take in run.takes)
    assert all(phone.model for phone in run.phones)
    assert_rows_right(rows := against_truth(tmp_path))
    assert rows.index.tolist() == NAMES


def test_each_batch_starts_with_the_axes_at_rest(sim, script, tmp_path):
    run = run_experiment(script, in_twos(sim), tmp_path / "run").run

    assert [prompt["action"] for prompt in sim.prompts[:2]] == ["swap_phones", "confirm"]
    assert [take.placement.axes for take in run.takes] == 2 * [{}, {"angle_deg": 30}]
    assert [prompt["value"] for prompt in sim.prompts if prompt["action"] == "set_axis"] == [30, 0, 30, 0]


def test_a_batch_that_never_answers_costs_only_its_own_phones(sim, script, tmp_path):
    sim.phones[NAMES[2]].faults.inject("offline")
    report = run_experiment(script, in_twos(sim), tmp_path / "run")

    assert report.faults() == {NAMES[2]: "offline"} and not report.run.is_partial
    assert sum("In batch 2, no phone can record" in prompt["prompt"] for prompt in sim.prompts) == 1


def test_an_option_that_names_a_phone_needs_only_its_batch(sim, script, tmp_path):
    run_experiment(script, in_twos(sim), tmp_path / "run", {"phone": NAMES[2]})
    assert swaps(sim) == [NAMES[2:]]


def test_only_leaves_the_other_phones_alone_and_is_kept_for_a_resume(sim, script, tmp_path):
    def stop(event):
        if isinstance(event, events.Stored):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_experiment(script, sim, tmp_path / "run", only=[NAMES[1]], label="again", note="é", on_event=stop)
    resume_run(tmp_path / "run", sim)

    run = Run(tmp_path / "run")
    assert (run.header.only, run.header.label, run.header.note) == ((NAMES[1],), "again", "é")
    assert (
        [list(take.clips) for take in run.takes]
        == 2 * [[phone.name for phone in run.phones]]
        == 2 * [NAMES[1:2]]
    )


def test_a_mistyped_phone_is_refused_before_anything_is_made(sim, tmp_path):
    with pytest.raises(InputError, match=f"did you mean .?{NAMES[0]}"):
        run_experiment("table3", sim, tmp_path / "run", only=[NAMES[0].lower()])
    assert not (tmp_path / "run").exists()


def test_a_dry_run_shows_the_batches_the_prompts_and_the_axes(sim, script, tmp_path):
    (tmp_path / "bench.toml").write_text(tomli_w.dumps(in_twos(sim).settings))
    only = ("--only", NAMES[0], "--only", NAMES[2])
    plan = command("run", script, "--bench", tmp_path / "bench.toml", "--dry-run", *only).stdout

    assert f"Batch 1: {NAMES[0]}\n" in plan and f"Batch 2: {NAMES[2]}\n" in plan
    assert plan.count("Is the door shut?") == plan.count("angle_deg 30") == 2
    assert not sim.prompts
