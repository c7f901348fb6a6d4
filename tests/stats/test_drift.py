import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import chi2_contingency, fisher_exact

import truing
from benchmarks.evidence.drift_alarms import alarms
from truing.errors import InputError
from truing.stats.drift import drift_in_bins, drift_in_histograms, fisher_p_value

EVEN = np.linspace(0.5, 0.9, 2000)


def test_psi_is_finite_on_an_empty_bin():
    assert drift_in_bins([50, 50], [100, 0]).psi == pytest.approx(2.625398, abs=1e-6)


def test_psi_does_not_jump_with_the_size_of_the_reference():
    current = np.linspace(0.55, 0.9, 700)
    first, second = (truing.drift(np.linspace(0.5, 0.9, n), current).psi for n in (9998, 10_002))
    assert first == pytest.approx(second, rel=0.01)


def test_a_wild_row_is_named_rather_than_hiding_drift():
    current = np.linspace(0.7, 0.9, 500)
    with pytest.raises(InputError, match=r"current\[500\] is 95"):
        truing.drift(EVEN, [*current, 95])
    assert truing.drift(EVEN, current).alarm


def test_bins_are_the_deciles_even_when_scores_crowd_below_one():
    scores = 1 - 10 ** np.linspace(-12, -6, 1000)
    assert truing.drift(scores, scores).counts == (100,) * 10 + (0,)


@pytest.mark.parametrize(("repeated", "beside"), [(1.0, 0.9999), (0.0, 0.0001)])
def test_a_much_repeated_score_has_a_bin_of_its_own(repeated, beside):
    found = truing.drift([*EVEN, *[repeated] * 350], [*EVEN, *[beside] * 350])
    assert found.scores_moved


def test_scores_that_were_all_tied_can_move_either_way():
    assert [truing.drift([0.9] * 500, [now] * 500).alarm for now in (0.8, 0.9, 1)] == [1, 0, 1]


def test_a_rise_in_refusals_is_drift():
    assert truing.drift(EVEN, [*EVEN, *[np.nan] * 200]).scores_moved


def test_small_days_raise_no_false_alarms_and_a_real_shift_is_caught():
    rng = np.random.default_rng(0)
    ours, plain = alarms(rng, 50, 1500, lambda size: expit(rng.normal(-2.8, 2, size)))
    assert ours <= 0.002 < 0.5 < plain
    assert alarms(rng, 300, 100, lambda size: expit(rng.normal(-1.8, 2, size)))[0] > 0.95


@pytest.mark.parametrize("flip", [False, True])
def test_the_rarer_side_doubling_is_caught_though_psi_is_small(flip):
    def scores(share):
        low = np.linspace(0, 0.499, round(5000 * (1 - share)))
        return np.abs(flip - np.append(low, np.linspace(0.501, 1, round(5000 * share))))

    found = truing.drift(scores(0.08), scores(0.16))
    assert (found.alarm, found.scores_moved, found.psi < 0.1) == (True, False, True)
    assert not truing.drift(scores(0.08), scores(0.16), threshold=None).alarm


def test_a_trifling_change_in_a_huge_sample_is_no_alarm():
    found = drift_in_bins([10**7] * 2, [10**7, 10**7 + 10**5], flagged=(10**7, 10**7 + 10**5))
    assert max(found.p_value, found.flagged.p_value) < 1e-20
    assert not found.alarm


def test_one_item_in_an_empty_bin_is_no_alarm():
    assert not drift_in_bins([10_000, 10_000, 0], [24, 24, 1]).alarm


def test_the_chi_square_test_matches_scipy():
    table = [[200, 210, 190, 400], [60, 40, 55, 80]]
    theirs = max(chi2_contingency(table, lambda_=power).pvalue for power in (0, 1))
    assert drift_in_bins(*table).p_value == pytest.approx(theirs)


@given(st.lists(st.integers(0, 30) | st.integers(0, 5000), min_size=4, max_size=4))
def test_fishers_test_matches_scipy(cells):
    a, b, c, d = cells
    if a + b and c + d:
        theirs = fisher_exact([[a, b], [c, d]]).pvalue
        assert fisher_p_value((a, c), (a + b, c + d)) == pytest.approx(theirs, abs=1e-12)


def test_fine_histograms_give_what_the_scores_do():
    rng = np.random.default_rng(2)
    sides = rng.binomial(200, 0.9, 3000), rng.binomial(200, 0.895, 800)
    fine = drift_in_histograms(*(np.bincount(side, minlength=201) for side in sides))
    assert fine.psi == pytest.approx(truing.drift(*(side / 200 for side in sides)).psi)


def test_an_empty_side_is_undefined():
    for found in (truing.drift(EVEN, []), truing.drift([], EVEN)):
        assert (found.psi, found.alarm) == (None, False)
        assert "too few" in str(found).lower()
