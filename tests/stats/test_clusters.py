import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import binom

import truing
from truing.stats.detector import error_factors
from truing.stats.intervals import Tally
from truing.stats.pool import tally_above


def documents(rng, sizes, bad=0.0, usual=0.0):
    """Give each field's document and whether it is wrong. A bad document is wrong throughout."""
    document = np.repeat(np.arange(len(sizes)), sizes)
    spoilt = rng.random(len(sizes)) < bad
    return document, spoilt[document] | (rng.random(len(document)) < usual)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_standard_error_is_statsmodels_cluster_robust_one(weighted):
    rng = np.random.default_rng(0)
    document, wrong = documents(rng, rng.integers(1, 30, 400), bad=0.1, usual=0.1)
    weights = rng.uniform(1, 3, len(wrong)) if weighted else np.ones(len(wrong))
    theirs = sm.WLS(wrong.astype(float), np.ones(len(wrong)), weights).fit(
        cov_type="cluster", cov_kwds={"groups": document, "use_correction": False}
    )
    tally = Tally.by_group(np.zeros_like(document), 1, wrong, weights, document)
    assert np.sqrt(tally.spread(theirs.params)) / weights.sum() == pytest.approx(theirs.bse)
    ours = truing.error_rate(wrong, weights=weights, cluster=document)
    [[lower, upper]] = theirs.conf_int()
    assert 1 < (ours.upper - ours.lower) / (upper - lower) < 1.3
    assert ours.upper > upper  # and it leans upwards, as a small rate's interval should


def test_clusters_of_one_row_change_nothing():
    rng = np.random.default_rng(1)
    confidence = 1 - rng.beta(0.4, 6, 2000)
    correct, weights = rng.random(2000) < confidence, rng.uniform(1, 2, 2000)
    plain = truing.certify(confidence, correct, max_error="3%", weights=weights)
    for alone in (np.arange(2000), [None] * 2000, [f"d{at}" for at in range(2000)]):
        assert plain == truing.certify(
            confidence, correct, max_error="3%", weights=weights, cluster=alone
        )
        assert truing.error_rate(~correct, cluster=alone) == truing.error_rate(~correct)


def test_copies_of_a_row_count_once():
    wrong = np.arange(300) < 7
    once = truing.error_rate(wrong)
    thrice = truing.error_rate(np.tile(wrong, 3), cluster=np.tile(np.arange(300), 3))
    assert (thrice.lower, thrice.upper) == pytest.approx((once.lower, once.upper))


def test_a_sweep_of_thresholds_tallies_what_each_would_alone():
    rng = np.random.default_rng(2)
    score, hit, weights = rng.random(500), rng.random(500) < 0.3, rng.uniform(1, 9, 500)
    cluster, cuts = rng.integers(-1, 40, 500), np.array([0.9, 0.5, 0.2])
    swept = tally_above(cuts, score, hit, weights, cluster)
    for at, cut in enumerate(cuts):
        alone = Tally.by_group((score >= cut).astype(int), 2, hit, weights, cluster).at(1)
        assert swept.at(at) == pytest.approx(alone)


def test_unresolved_rows_widen_the_interval_as_far_as_either_outcome_would():
    rng = np.random.default_rng(3)
    document, wrong = documents(rng, [10] * 200, bad=0.1, usual=0.05)
    waiting = rng.random(2000) < np.where(wrong, 0.3, 0.01)
    found = truing.error_rate(np.where(waiting, np.nan, wrong), pending=waiting, cluster=document)
    assert found.upper >= truing.error_rate(wrong | waiting, cluster=document).upper
    assert found.lower <= truing.error_rate(wrong & ~waiting, cluster=document).lower
    nothing = truing.error_rate([np.nan] * 4, pending=[1] * 4, cluster=[1, 1, 2, 2])
    assert (nothing.estimate, nothing.lower, nothing.upper) == (None, 0, 1)


def test_a_cluster_column_of_another_length_is_refused():
    with pytest.raises(truing.InputError, match="cluster has 2 values for 3 items"):
        truing.certify([0.9] * 3, [1] * 3, max_error="2%", cluster=["a", "b"])


@pytest.mark.parametrize(
    ("sizes", "bad"),
    [
        ([20] * 200, 0.0205),
        ([1] * 900 + [40] * 100, np.repeat([0, 0.0205 * 4900 / 4000], [900, 100])),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_few_bad_documents_just_over_tolerance_are_rarely_certified(sizes, bad, weighted):
    rng, runs, false = np.random.default_rng(4), 150, np.zeros(2)
    for _ in range(runs):
        document, wrong = documents(rng, sizes, bad)
        weights = rng.choice([1.0, 3.0], len(sizes))[document] if weighted else None
        given = {"confidence": rng.uniform(0.8, 1, len(wrong)), "correct": ~wrong}
        false += [
            truing.certify(**given, max_error="2%", weights=weights, cluster=by).threshold
            is not None
            for by in (document, None)
        ]
    assert false[0] <= binom.ppf(0.99, runs, 0.05) < false[1]


def test_small_unrelated_clusters_at_half_the_tolerance_are_still_automated():
    rng, shares = np.random.default_rng(5), []
    for _ in range(60):
        document, wrong = documents(rng, [3] * 1000, usual=0.01)
        found = truing.certify(rng.uniform(0.8, 1, 3000), ~wrong, max_error="2%", cluster=document)
        shares.append(found.automation_rate)
    assert np.mean(shares) > 0.8
    assert (found.clusters, found.exact) == (1000, False)


def test_the_detector_bets_once_on_a_cluster():
    document, ones = np.array([7, 7, -1, 7]), np.ones(4)
    bad, good = (error_factors(ones == each, ones, 0.02, document) for each in (1, 0))
    assert (bad[:2] == 1).all() and (bad[2:] > 1).all()
    # A document that is wrong throughout as often as is allowed wins nothing on average.
    assert 0.02 * bad.prod(axis=0, where=document[:, None] == 7) + 0.98 * good[3] == pytest.approx(
        1
    )
