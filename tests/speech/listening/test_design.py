"""The counterbalancing and the statistics, on journal entries that need no audio."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from micbench.errors import InputError
from tests.speech.listening.listeners import OFF_AND_ON, alone, key_of, sheet, summary_of, takes_of


@given(
    st.lists(st.permutations(range(8)).map(lambda each: each[:2]), min_size=1, max_size=8), st.integers(1, 4)
)
def test_nobody_hears_a_sentence_twice_and_a_round_hears_each_in_every_condition(talks, conditions):
    takes = takes_of(talks, [{"snr_db": each} for each in range(conditions)])
    key = key_of(takes, by=["snr_db"])

    assert len(key.lists) == conditions
    for its in key.lists:
        tags = [takes[key.clips[clip].take].tags for clip in its]
        heard = Counter(each[name].lower() for each in tags for name in ("target_text", "other_text"))
        assert {heard[each["target_text"].lower()] for each in tags} == {1}
        shares = [sum(each["snr_db"] == snr_db for each in tags) for snr_db in range(conditions)]
        assert max(shares) - min(shares) <= 1
    round_ = [(key.clips[clip].text, key.clips[clip].condition) for its in key.lists for clip in its]
    assert len(set(round_)) == len(round_) == conditions * len({text for text, _ in round_})


def test_a_place_in_a_list_says_nothing_of_the_condition():
    takes = takes_of(alone(4))
    keys = [key_of(takes, seed) for seed in range(60)]
    orders = Counter(tuple(key.clips[clip].condition for clip in key.lists[0]) for key in keys)
    assert len(orders) == 6 and max(orders.values()) < 20


def test_conditions_are_the_settings_that_vary_unless_chosen():
    takes = takes_of(alone(6), [*OFF_AND_ON, {"shadow": "white", "carrier_hz": 26_300.0}], phones="AB")

    assert key_of(takes).factors == ("shadow", "carrier_hz", "phone")
    narrowed = key_of(takes, only={"carrier_hz": ["26300"], "phone": ["B"]})
    assert {(clip.condition, clip.phone, clip.take % 3) for clip in narrowed.clips.values()} == {
        (("off",), "B", 0),
        (("white",), "B", 2),
    }
    pooled = key_of(takes, by=["shadow"]).clips.values()
    assert len({(clip.text, clip.phone) for clip in pooled}) == 6, "a sentence keeps its phone"
    assert {clip.phone for clip in pooled} == {"A", "B"}
    assert {clip.take % 3 for clip in pooled} == {0, 1, 2}


def test_a_sentence_that_one_condition_lost_leaves_them_all():
    key = key_of(takes_of(alone(3), invalid=[(1, "A")]))
    assert sorted(clip.take for clip in key.clips.values()) == [2, 3, 4, 5]
    assert "1 of A (clipped)" in key.notes[0]
    with pytest.raises(InputError, match=r"no sentence has a valid recording.*2 of A \(clipped\)"):
        key_of(takes_of(alone(2), invalid=[(0, "A"), (3, "A")]))


def test_takes_without_words_are_refused():
    with pytest.raises(InputError, match="no speech takes whose words are known"):
        key_of([])


def test_intervals_widen_with_either_listeners_or_sentences_that_differ():
    key = key_of(takes_of(alone(20)))

    def width(hears):
        def reply(listener):
            return lambda clip: (clip.text, 1) if hears(listener, clip.take // 2) else ("", 5)

        row = summary_of(key, [sheet(key, each, reply(each)) for each in range(1, 21)]).loc["off"]
        assert (row.recovered_percent, row.rating, row.listeners) == (50, 3, 20)
        return row.recovered_high_percent - row.recovered_low_percent

    # Twenty coin tosses give 44 points; 200 independent answers would give 14.
    assert 35 < width(lambda listener, sentence: listener > 10) < 55
    assert 35 < width(lambda listener, sentence: sentence % 2) < 55


def test_few_listeners_get_no_interval_and_an_unheard_condition_no_figure():
    key = key_of(takes_of(alone(20)))
    assert summary_of(key, [sheet(key, each) for each in range(1, 5)]).rating_low.isna().all()
    rows = summary_of(key, [sheet(key, 1, count=1)])
    assert sorted(rows.listeners) == [0, 1]
    assert list(rows.recovered_percent.isna()) == list(rows.listeners == 0)
