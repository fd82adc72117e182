import math

import numpy as np
import pytest

from micbench.speech.nec import shadow_level
from micbench.speech.nec.shadow_level import needed_tone_db


def test_the_needed_tone_lowers_a_target_by_3_db_through_a_square_law():
    target, other, unlike = np.random.default_rng(0).standard_normal((3, 200_000))
    like = np.array([shadow_level._LIKE_TARGET, shadow_level._LIKE_OTHER])
    shadow = shadow_level.MOST_RMS * (like @ [target, other] + np.sqrt(1 - like @ like) * unlike)
    tone = np.sin(0.1 * np.arange(len(target)))
    needed_db, _ = needed_tone_db(0.1, 1, math.inf)
    tone_rms = 10 ** ((needed_db - shadow_level._SPEECH_OVER_A_WEIGHTED_DB) / 20)
    heard = target + other + ((1 + 0.1 * shadow) ** 2 - 1) * tone_rms / (2 * tone).std()
    kept = target * (heard @ target) / (target @ target)
    assert 20 * np.log10(kept.std() / (heard - kept).std()) == pytest.approx(-3, abs=0.1)


def test_a_room_needs_more_further_away_and_with_more_doubt():
    (near_db, near_doubt_db), (far_db, far_doubt_db) = (needed_tone_db(0.34, at_m) for at_m in (0.2, 1.5))
    assert near_db + 3 < far_db
    assert near_doubt_db < far_doubt_db
