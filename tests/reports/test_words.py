from decimal import Decimal

from hypothesis import example, given
from hypothesis import strategies as st

from truing.reports import words

SHARES = st.floats(0, 1) | st.floats(1e-12, 1e-3).map(lambda gap: 1 - gap)


def read(text):
    return float(Decimal(text.removesuffix("%").replace(",", "").replace("−", "-")) / 100)


@given(SHARES)
@example(0.9999999999999999)
@example(0.9700000286102295)
def test_a_threshold_is_never_rounded_down_nor_up_to_one(value):
    shown = float(words.threshold(value))
    assert value <= shown <= value + 1e-4
    assert (shown == 1) == (value == 1)


@given(SHARES)
def test_limits_are_rounded_outwards(value):
    lower, upper = map(read, words.interval(value, value).split(" to "))
    assert lower <= value + 1e-12
    assert value - 1e-12 <= read(words.at_most(value)) <= upper + 1e-12
    assert upper - lower <= 0.00101


@given(st.floats(-1e9, 1e9), st.integers(0, 4))
def test_a_span_holds_its_value(value, places):
    lower, upper = (100 * read(end) for end in words.span(value, value, places).split(" to "))
    assert lower - 1e-5 <= value <= upper + 1e-5


@given(st.floats(1e-9, 1 - 1e-9))
def test_only_none_and_all_read_as_such(share):
    assert 0 < read(words.percent(share)) < 1
    assert 0 < float(words.score(share)) < 1


def test_what_is_not_a_number_reads_as_undefined():
    for show in (words.percent, words.number, words.money, words.score, words.at_most):
        assert show(None) == show(float("nan")) == "undefined"
    assert words.span(2, float("inf")) == "2 to undefined"
