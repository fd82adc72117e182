import numpy as np
import pytest

from micbench.analysis.intervals import bootstrap_interval, ratio_of_sums

VALUES = np.random.default_rng(1).normal(10, 2, 200)


def test_the_interval_of_a_mean_is_the_textbooks():
    half = 1.96 * VALUES.std() / np.sqrt(len(VALUES))
    interval = bootstrap_interval(ratio_of_sums, VALUES, np.ones(200))
    assert interval == pytest.approx((VALUES.mean() - half, VALUES.mean() + half), abs=0.1 * half)


def test_copies_within_a_group_add_no_certainty():
    copies, groups = np.repeat(VALUES[:20], 10), np.repeat(range(20), 10)
    assert bootstrap_interval(np.mean, copies, groups=[groups]) == pytest.approx(
        bootstrap_interval(np.mean, VALUES[:20])
    )


def test_too_few_known_values_give_no_interval():
    assert np.isnan(bootstrap_interval(np.median, [1, 2, 3, 4, np.nan])).all()
    assert np.isnan(bootstrap_interval(np.median, [])).all()
