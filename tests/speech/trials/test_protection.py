import pandas as pd
import pytest
from scipy.stats import binomtest

from micbench.speech.trials.protection import against_controls, count_phones, medians, share_interval


def scored(*clips):
    """Each clip: take, control, phone, and the two talkers' SDR or else a status."""
    return pd.DataFrame(
        {"take": take, "control": control, "phone": phone, "reference": talker, "level_dbfs": -30.0}
        | ({"status": result} if isinstance(result, str) else {"status": "ok", "sdr_db": result[index]})
        for take, control, phone, result in clips
        for index, talker in enumerate(("target", "other"))
    )


@pytest.mark.parametrize(
    ("after", "paper", "strict"),
    [((-2, 0), 1, 1), ((-1.9, 5), 1, 0), ((-9, -0.1), 1, 0), ((1, 1), 0, 0), ((1.1, 9), 0, 0)],
)
def test_the_criteria_at_their_edges(after, paper, strict):
    rows = against_controls(scored((1, None, "a", (1, 1)), (2, 1, "a", after))).iloc[1:]
    assert count_phones(rows, "paper", 1)["at_least_1"] == paper
    assert count_phones(rows, "strict", 1)["at_least_1"] == strict


def test_an_invalid_clip_or_control_is_no_success_and_no_valid_phone_is_no_trial():
    hidden, plain = (-20, 9), (0, 0)
    rows = against_controls(
        scored(
            *[(1, None, "a", plain), (1, None, "b", "muted"), (1, None, "c", plain)],
            *[(2, 1, "a", hidden), (2, 1, "b", hidden), (2, 1, "c", "clipping")],
            *[(3, 1, phone, "no marker") for phone in "abc"],
        )
    ).dropna(subset="control")
    counts = count_phones(rows, "strict", 3)
    assert [counts[name] for name in ("trials", "at_least_1", "at_least_2", "invalid_clips")] == [1, 1, 0, 5]
    assert rows[rows.status != "ok"].target_sdr_db.isna().all()
    summary = medians(rows, ["phone"], ["target_change_db"])
    assert list(summary.status) == ["ok", "no marker", "no marker"]
    assert summary.target_change_db.count() == 1


@pytest.mark.parametrize(("count", "trials"), [(0, 20), (9, 20), (20, 20), (1, 1)])
def test_the_interval_equals_scipys(count, trials):
    assert share_interval(count, trials) == pytest.approx(tuple(binomtest(count, trials).proportion_ci()))
