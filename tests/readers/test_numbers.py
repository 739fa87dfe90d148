import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.readers.numbers import parse, parse_duration


@given(st.integers(-(10**14), 10**14), st.sampled_from([".,", ",.", ", ", ".'", ",\u202f"]))
def test_any_locales_form_gives_the_number(hundredths, marks):
    written = f"{hundredths / 100:,.2f}".translate(str.maketrans(".,", marks))
    assert parse(written, marks[0]) == hundredths / 100


@pytest.mark.parametrize("text", ["", "1,23", "0,123", "1,2345", "1.2.3", "12a", "1 2", "e5", "nan"])
def test_what_is_no_number_with_a_decimal_point(text):
    assert parse(text, ".") is None


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("12 ms", 0.012),
        ("1.5s", 1.5),
        ("2 min", 120),
        ("3µs", 3e-6),
        ("1m23.456s", 83.456),
        ("1:23.40", 83.4),
        ("01:02:03", 3723),
        ("1-02:03:04", 93784),
        ("1:23", None),
        ("12 apples", None),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text, ".") == pytest.approx(seconds)
