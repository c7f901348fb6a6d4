import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from statsmodels.stats.proportion import proportion_confint

import truing
from truing.stats.intervals import Tally, proportion


@given(st.integers(1, 100_000), st.floats(0, 1), st.sampled_from([0.8, 0.95, 0.999]))
def test_equal_weights_give_clopper_pearson(total, share, level):
    count = round(total * share)
    rate = proportion(count, total, level)
    theirs = proportion_confint(count, total, 1 - level, method="beta")
    assert (rate.lower, rate.upper) == pytest.approx(theirs, abs=1e-9)


def test_a_clean_sample_still_has_an_upper_limit():
    rate = truing.error_rate([0] * 300)
    assert (rate.estimate, rate.lower) == (0, 0)
    assert (rate.upper, rate.bound) == pytest.approx((0.012221, 0.009936), abs=5e-7)
    strict = truing.error_rate([0] * 300, confidence_level=1 - 1e-6)
    assert strict.upper == pytest.approx(0.047211, abs=5e-7)


def test_no_rows_is_undefined():
    rate = truing.error_rate([np.nan])
    assert (rate.estimate, rate.lower, rate.upper, rate.total) == (None, 0, 1, 0)


@given(st.lists(st.tuples(st.booleans(), st.floats(0.1, 50)), min_size=1), st.floats(1e-3, 1e3))
def test_weights_are_relative_and_a_zero_weight_is_absent(rows, scale):
    wrong, weights = map(list, zip(*rows, strict=True))
    plain = truing.error_rate(wrong, weights=weights)
    other = truing.error_rate([*wrong, True], weights=[*np.multiply(weights, scale), 0])
    assert other.to_dict() == pytest.approx(plain.to_dict())
    assert plain.lower <= plain.estimate <= plain.upper


def test_the_bound_covers_when_errors_hide_in_a_thinly_sampled_stratum():
    rng, runs = np.random.default_rng(1), 4000
    heavy, light = rng.binomial(60, 0.04, runs), rng.binomial(600, 0.002, runs)
    truth = (0.04 + 0.002) / 2  # two strata of one size, sampled at 1 to 10
    tally = Tally(
        *(heavy * 10**power + light for power in range(3)),
        *((60 - heavy) * 10**power + 600 - light for power in range(3)),
    )
    bounds = tally.upper(0.05, 10)
    assert (bounds < truth).sum() <= binom.ppf(0.999, runs, 0.05)
    assert np.median(bounds) < 3 * truth
    assert (Tally.of_counts(heavy + light, 660).upper(0.05) < truth).mean() > 0.5


def test_the_interval_covers_when_errors_go_unanswered():
    rng, ours, dropped = np.random.default_rng(2), 0, 0
    for _ in range(300):
        wrong = rng.random(3000) < 0.03
        pending = rng.random(3000) < np.where(wrong, 0.25, 0.005)
        seen = np.where(pending, np.nan, wrong)
        ours += truing.error_rate(seen, pending=pending).bound < 0.03
        dropped += truing.error_rate(seen).bound < 0.03
    assert ours <= 15 < dropped


@pytest.mark.parametrize(
    ("wrong", "options", "message"),
    [
        ([0, 2], {}, r"wrong\[1\] is 2"),
        (["a"], {}, "must hold numbers"),
        ([0, 1], {"weights": [1]}, "1 values for 2"),
        ([0, 1], {"weights": [1, -1]}, r"weights\[1\] is -1"),
        ([0, 1], {"weights": [1, np.inf]}, "finite"),
        ([0, 1], {"confidence_level": 95}, "write 95%"),
    ],
)
def test_bad_input_is_named(wrong, options, message):
    with pytest.raises(truing.TruingError, match=message):
        truing.error_rate(wrong, **options)
