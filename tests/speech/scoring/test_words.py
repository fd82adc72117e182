import importlib.util

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from micbench.errors import InputError
from micbench.speech.scoring.words import WordCounts, count_words, normalise, recovered_interval
from tests.needs import need

quick = settings(derandomize=True, deadline=None, max_examples=100)


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("MISTER BROWN DIDN'T PAY TEN", "Mr. Brown didn’t pay 10!"),
        ("ONE THOUSAND TWO HUNDRED AND FIVE", "1,205"),
        ("THE TWENTY FIRST OF MAY EIGHTEEN NINETY", "the 21st of May, 1890."),
        ("TWO POINT FIVE PERCENT OF FORTY DOLLARS", "2.5% of $40"),
        ("A WELL KNOWN CAFE", "\ufeffa well-known café\r\n"),
    ],
)
def test_spelling_is_no_error(said, written):
    assert count_words(said, written).wer == 0


def test_insertions_raise_the_error_rate_but_lose_no_words():
    assert count_words("red fox", "a red and very old fox").wer == 2
    assert count_words("red fox", "a red and very old fox").recovered == 1
    assert count_words("red fox", "") == WordCounts(words=2, errors=2, hits=0)
    assert count_words("red fox", "fox ran") == WordCounts(words=2, errors=2, hits=1)


def test_an_empty_reference_is_refused():
    with pytest.raises(InputError, match="no words"):
        count_words("...", "hello")


@quick
@given(*[st.lists(st.sampled_from("abcd"), min_size=1, max_size=12).map(" ".join)] * 2)
def test_error_rate_equals_jiwer(said, heard):
    need(importlib.util.find_spec("jiwer"), "jiwer")
    expected = importlib.import_module("jiwer").process_words(said, heard)
    assert count_words(said, heard).wer == pytest.approx(expected.wer)
    assert count_words(said, heard).hits >= expected.hits


@quick
@given(st.text() | st.text("0123456789,.$%st ", max_size=60))
def test_any_text_becomes_plain_words(text):
    assert all(word.isalnum() and not any(map(str.isdecimal, word)) for word in normalise(text))


def test_the_interval_counts_sentences_not_words():
    sentences = [WordCounts(50, 0, 50), WordCounts(50, 50, 0)] * 50
    assert recovered_interval(sentences) == pytest.approx((0.4, 0.6), abs=0.015)
