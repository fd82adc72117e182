import pandas as pd
import pytest
from scipy.stats import binomtest

from micbench.speech.trials.protection import against_controls, medians, speech_distances
from micbench.speech.trials.table4 import CRITERIA, count_phones, rank_carriers, share_interval


def scored(*clips):
    """Each clip: take, control, phone, and the two talkers' SDR or else a status."""
    return pd.DataFrame(
        {"take": take, "control": control, "phone": phone, "reference": talker, "level_dbfs": -30.0}
        | ({"status": result} if isinstance(result, str) else {"status": "ok", "sdr_db": result[index]})
        for take, control, phone, result in clips
        for index, talker in enumerate(("target", "other")[: len(result)])
    )


@pytest.mark.parametrize(
    ("after", "paper", "strict"),
    [((-2, 0), 1, 1), ((-1.9, 5), 1, 0), ((-9, -0.1), 1, 0), ((1, 1), 0, 0), ((1.1, 9), 0, 0)],
)
def test_the_criteria_at_their_edges(after, paper, strict):
    rows = against_controls(scored((1, None, "a", (1, 1)), (2, 1, "a", after))).iloc[1:]
    assert count_phones(rows, CRITERIA["paper"], 1)["at_least_1"] == paper
    assert count_phones(rows, CRITERIA["strict"], 1)["at_least_1"] == strict


def test_an_invalid_clip_or_control_is_no_success_and_no_valid_phone_is_no_trial():
    hidden, plain = (-20, 9), (0, 0)
    rows = against_controls(
        scored(
            *[(1, None, "a", plain), (1, None, "b", "muted"), (1, None, "c", plain)],
            *[(2, 1, "a", hidden), (2, 1, "b", hidden), (2, 1, "c", "clipping")],
            *[(3, 1, phone, "no marker") for phone in "abc"],
        )
    ).dropna(subset="control")
    counts = count_phones(rows, CRITERIA["strict"], 3)
    assert [counts[name] for name in ("trials", "at_least_1", "at_least_2", "invalid_clips")] == [1, 1, 0, 5]
    assert rows[rows.status != "ok"].target_sdr_db.isna().all()
    summary = medians(rows, ["phone"])
    assert list(summary.status) == ["ok", "no marker", "no marker"]
    assert summary.target_change_db.count() == 1


@pytest.mark.parametrize(("count", "trials"), [(0, 20), (9, 20), (20, 20), (1, 1)])
def test_the_interval_equals_scipys(count, trials):
    assert share_interval(count, trials) == pytest.approx(tuple(binomtest(count, trials).proportion_ci()))


def test_a_lone_target_counts_only_once_buried():
    clips = [(1, None, "a", (20,)), (2, 1, "a", (10,)), (3, None, "a", (20,)), (4, 3, "a", (-4,))]
    rows = against_controls(scored(*clips)).dropna(subset="control")
    assert CRITERIA["strict"].holds(rows).tolist() == [False, True]


def test_a_carrier_is_told_from_the_best_only_if_it_is_worse_beyond_chance():
    protected = {26: [0] * 8, 27: [1] * 8, 28: [1] * 7 + [0]}
    rows = pd.DataFrame(
        {"carrier_khz": khz, "control": control, "status": "ok", "target_change_db": -5 * hidden}
        for khz, outcomes in protected.items()
        for control, hidden in enumerate(outcomes)
    ).assign(other_change_db=0, target_sdr_db=0, other_sdr_db=0)
    at_once, as_good = rank_carriers(rows)
    assert (list(at_once), as_good) == ([27, 28, 26], [28])


@pytest.mark.parametrize(
    ("falls_db", "distance_m", "bound"),
    [
        ((6, 4, 2), 2**0.5, ""),
        ((2.9, 4, 2), 2**0.5, ""),
        ((6, 5, 3), 2, "at least"),
        ((2, 1, 0), 0.5, "less than"),
    ],
)
def test_the_speech_distance_is_where_the_fall_last_crosses_3_db(falls_db, distance_m, bound):
    change_db = -pd.Series(falls_db)
    summary = pd.DataFrame(
        {"phone": "a", "shadow": "b", "distance_m": [0.5, 1, 2], "target_change_db": change_db}
    )
    summary = summary.assign(target_change_low_db=change_db - 0.5, target_change_high_db=change_db + 0.5)
    (row,) = speech_distances(summary).itertuples()
    assert (row.speech_distance_m, row.bound) == (pytest.approx(distance_m), bound)
    assert bound or (row.speech_low_m, row.speech_high_m) == pytest.approx((2**0.25, 2**0.75))
