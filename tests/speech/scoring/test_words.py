import importlib.util

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from micbench.errors import InputError
from micbench.speech.scoring.words import WordCounts, count_words, normalise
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
        ("the eighteen sixties and her twenties", "The 1860s and her 20's"),
        ("three dollars and five cents or one pound twenty", "$3.05 or £1.20"),
        ("ninety nine cents or two point five billion euros", "$0.99 or €2.5 billion"),
        ("nine o'clock, six oh nine or eleven thirty p m", "9:00, 6:09 or 11.30 p.m."),
        ("a thousand and one nights, twelve hundred fifty days", "1,001 nights, 1250 days"),
        ("twenty oh five, two thousand and twelve", "2005, 2012"),
        ("room one oh one, code four seven one one", "Room 101, code 4711"),
        ("minus five degrees, ten per cent, two and a half", "-5°, 10%, 2½"),
        ("the colour of the theatre", "The color of the theater"),
        (
            "saint paul of baker street came to morrow with anyone",
            "St. Paul of Baker St. came tomorrow with any one",
        ),
        ("i did not know it is", "I didn't know it's"),
    ],
)
def test_spelling_is_no_error(said, written):
    assert count_words(said, written).wer == count_words(written, said).wer == 0


@pytest.mark.parametrize(
    ("said", "written", "errors"),
    [
        ("fifteen hundred men", "1,600 men", 1),
        ("two dollars and fifty cents", "$2.15", 1),
        ("code four seven one one", "code 4 7 2 1", 1),
        ("at seven oh five", "at 7:09", 1),
        ("the red fox", "the bed box", 2),
    ],
)
def test_another_number_or_word_is_still_an_error(said, written, errors):
    assert count_words(said, written).errors == errors


def test_insertions_raise_the_error_rate_but_lose_no_words():
    assert count_words("red fox", "a red and very old fox").wer == 2
    assert count_words("red fox", "a red and very old fox").recovered == 1
    assert count_words("red fox", "") == WordCounts(words=2, errors=2, hits=0)
    assert count_words("red fox", "fox ran") == WordCounts(words=2, errors=2, hits=1)


def test_an_empty_reference_is_refused():
    with pytest.raises(InputError, match="no words"):
        count_words("...", "hello")


@quick
@given(*[st.lists(st.sampled_from(["red", "fox", "ran", "off"]), min_size=1, max_size=12).map(" ".join)] * 2)
def test_error_rate_equals_jiwer(said, heard):
    need(importlib.util.find_spec("jiwer"), "jiwer")
    expected = importlib.import_module("jiwer").process_words(said, heard)
    assert count_words(said, heard).wer == pytest.approx(expected.wer)
    assert count_words(said, heard).hits >= expected.hits


@quick
@given(st.text() | st.text("0123456789,.:/-$%st ", max_size=60))
def test_any_text_becomes_plain_words(text):
    assert all(word.isalnum() and not any(map(str.isdecimal, word)) for word in normalise(text))
