import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from micbench.errors import InputError
from micbench.signals.units import UNITS, parse_quantity


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("27.2kHz", "frequency", 27_200),
        (" 27.2\u00a0KHZ ", "frequency", 27_200),
        (27200, "frequency", 27_200),
        ("30cm", "length", 0.3),
        ("−.5 m", "length", -0.5),
        ("500mVpp", "drive", 0.5),
        ("0.5 Vp-p", "drive", 0.5),
        ("500 mVrms", "drive", 1.4142135623731),
        ("77 dB SPL", "level", 77),
        ("77dB(A)", "level", 77),
        ("-30°", "angle", -30),
        ("10 kΩ", "impedance", 10_000),
    ],
)
def test_quantities_as_people_type_them(text, kind, value):
    assert parse_quantity(text, kind) == value


@pytest.mark.parametrize("text", ["27,2kHz", "27,200", "30cm", "", "kHz", "inf", "nan", "1e999", True])
def test_what_is_no_frequency_is_refused(text):
    with pytest.raises(InputError):
        parse_quantity(text, "frequency")


@given(st.floats(-1e9, 1e9), st.sampled_from([(kind, unit) for kind in UNITS for unit in UNITS[kind]]))
def test_any_number_with_any_unit_reads_back(number, kind_and_unit):
    kind, unit = kind_and_unit
    assert parse_quantity(f"{number}{unit}", kind) == pytest.approx(number * UNITS[kind][unit])


@given(st.text("0123456789.,-+e kHzm٣²"))
def test_any_text_is_a_finite_number_or_an_input_error(text):
    try:
        assert math.isfinite(parse_quantity(text, "frequency"))
    except InputError as error:
        assert repr(text) in str(error)
