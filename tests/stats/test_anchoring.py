import numpy as np
import pytest
from scipy.stats import binom
from statsmodels.stats.proportion import confint_proportions_2indep

from truing.stats.anchoring import anchoring


def test_one_stratum_is_close_to_newcombes_interval():
    result = anchoring([[900, 160]], [[1_000, 200]])
    expected = confint_proportions_2indep(900, 1_000, 160, 200, method="newcomb")
    assert result.estimate == pytest.approx(0.1)
    assert (result.lower, result.upper) == pytest.approx(expected, abs=0.005)


def test_easier_items_being_shown_more_often_is_not_anchoring():
    result = anchoring([[900, 9], [5, 500]], [[1_000, 10], [10, 1_000]])
    assert result.estimate == pytest.approx(0)


def test_with_nothing_to_compare_it_is_undefined():
    for counts in ([], [[5, 0], [0, 5]]):
        result = anchoring(counts, counts)
        assert result.estimate is None and result.reason


def test_full_agreement_keeps_a_wide_interval():
    result = anchoring([[100, 10]], [[100, 10]])
    assert result.lower < 0 == result.estimate and result.upper > 0.25


@pytest.mark.parametrize("pull", [0.0, 0.08])
def test_the_interval_covers_the_true_difference(pull):
    rng, runs = np.random.default_rng(4), 500
    sizes = np.array([[200, 40], [900, 25], [3_000, 60], [50, 1]])
    blind = np.array([0.5, 0.7, 0.9, 0.92])
    truth = np.column_stack([blind + pull, blind])
    results = [anchoring(rng.binomial(sizes, truth), sizes) for _ in range(runs)]
    misses = sum(not each.lower <= pull <= each.upper for each in results)
    assert misses <= binom.ppf(0.999, runs, 0.05)
    assert np.median([each.upper - each.lower for each in results]) < 0.2
