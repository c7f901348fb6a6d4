import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import truing
from truing.stats.pool import traffic_weights


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    confidence = 1 - rng.beta(0.4, 6, rows)
    return confidence, (rng.random(rows) < confidence).astype(float)


@pytest.mark.parametrize(("tolerance", "needed"), [(0.01, 299), (0.02, 149), (0.05, 59)])
def test_clean_labels_certify_from_exactly_the_binomial_number(tolerance, needed):
    assert truing.certify([1.0] * needed, [1] * needed, max_error=tolerance).threshold == 1
    short = truing.certify([1.0] * (needed - 1), [1] * (needed - 1), max_error=tolerance)
    assert (short.threshold, short.automation_rate) == (None, 0)
    assert (short.shortfall.reason, short.shortfall.fewest_labels) == ("too_few_labels", needed)


def test_a_score_of_one_is_not_taken_on_trust():
    found = truing.certify([1.0] * 2000, [0] * 58 + [1] * 1942, max_error="2%")
    assert (found.threshold, found.shortfall.reason) == (None, "too_many_errors")
    short = found.shortfall
    assert (short.more_labels, short.retry_labels, short.attainable_max_error) == (None, None, 0.05)
    assert truing.certify(
        [1.0] * 2000,
        [0] * 58 + [1] * 1942,
        max_error=short.attainable_max_error,
        confidence_level=short.retry_confidence_level,
    ).threshold


def follow_advice(wrong, labels, level=0.95):
    """Say whether tied scores end up certified at 2%, with each advised number of labels added."""
    while labels <= len(wrong):
        short = truing.certify(
            np.ones(labels), ~wrong[:labels], max_error="2%", confidence_level=level
        ).shortfall
        if short is None:
            return True
        if short.more_labels:
            labels += short.more_labels
        elif short.retry_labels:
            labels, level = short.retry_labels, short.retry_confidence_level
        else:
            break
    return False


@pytest.mark.parametrize("labels", [100, 240])
def test_following_the_advice_keeps_the_risk_and_usually_ends_in_a_certificate(labels):
    rng, runs = np.random.default_rng(3), 500
    false = sum(follow_advice(rng.random(20_000) < 0.0201, labels) for _ in range(runs))
    assert false <= binom.ppf(0.99, runs, 0.05)
    assert sum(follow_advice(rng.random(20_000) < 0.008, labels) for _ in range(60)) > 45


def test_labels_may_be_added_freely_only_to_a_sample_that_could_not_have_passed():
    def shortfall(labels, errors):
        return truing.certify([0.9] * labels, np.arange(labels) >= errors, max_error="2%").shortfall

    assert shortfall(148, 0).more_labels == shortfall(148, 2).more_labels > 0
    tried = shortfall(149, 1)
    assert (tried.more_labels, tried.retry_confidence_level) == (None, 0.999)
    assert tried.retry_labels > 149


@pytest.mark.parametrize(
    ("errors", "more", "reason", "said"),
    [
        (205, {}, "too_close", "under the tolerance, but"),
        (150, {"cluster": np.arange(2753) // 50}, "too_close", "come from 56 clusters"),
        (300, {}, "too_many_errors", "no room under the tolerance"),
        (0, {"cluster": np.arange(2753) % 30}, "too_few_clusters", "too few clusters (30)"),
        (0, {"weights": [1] * 2752 + [500]}, "uneven_weights", "weights are so uneven"),
    ],
)
def test_plenty_of_labels_are_never_called_too_few(errors, more, reason, said):
    found = truing.certify([1.0] * 2753, np.arange(2753) >= errors, max_error="8%", **more)
    text = " ".join(str(found).split())
    assert found.shortfall.reason == reason
    assert said in text and "too few labels" not in text


@given(st.integers(0, 1000), st.integers(1, 3))
def test_order_does_not_matter_and_ties_are_never_split(seed, digits):
    confidence, correct = sample(800, seed)
    confidence = confidence.round(digits)
    order = np.random.default_rng(seed).permutation(800)
    found = truing.certify(confidence, correct, max_error=0.05)
    assert found == truing.certify(confidence[order], correct[order], max_error=0.05)
    accepted = confidence >= (found.threshold or 2)
    assert found.automation_rate == pytest.approx(accepted.mean())
    assert (1 - correct[accepted]).sum() <= 0.05 * accepted.sum()


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series])
def test_lists_and_series_are_taken(column):
    confidence, correct = sample(1000)
    found = truing.certify(
        column(confidence.tolist()), column((correct == 1).tolist()), max_error="5%"
    )
    assert found == truing.certify(confidence, correct, max_error=0.05)


def test_refusals_and_unlabelled_items_count_in_the_automation_rate():
    confidence = [0.99] * 400 + [0.5] * 400 + [np.nan] * 200
    correct = [1] * 300 + [np.nan] * 100 + [0, 1] * 150 + [np.nan] * 300
    found = truing.certify(confidence, correct, max_error="2%")
    assert (found.threshold, found.automation_rate, found.labels) == (0.99, 0.4, 600)


def test_pending_labels_count_as_errors():
    correct = [1] * 300 + [np.nan] * 10
    assert truing.certify([0.9] * 310, correct, max_error="2%").threshold == 0.9
    assert not truing.certify(
        [0.9] * 310, correct, max_error="2%", pending=np.isnan(correct)
    ).threshold


def test_equal_weights_change_nothing_and_a_zero_weight_makes_no_threshold():
    confidence, correct = sample(2000)
    plain = truing.certify(confidence, correct, max_error=0.03)
    weighted = truing.certify(
        [*confidence, *[0.5] * 500],
        [*correct, *[1] * 500],
        max_error=0.03,
        weights=[7] * 2000 + [0] * 500,
    )
    assert (weighted.threshold, weighted.items) == (plain.threshold, 2000)
    assert weighted.automation_rate == pytest.approx(plain.automation_rate)


def test_a_weighted_pool_and_its_sample_give_the_same_share():
    rng = np.random.default_rng(4)
    confidence, correct = sample(100_000)
    weights = np.where(confidence > 0.98, 60.0, 12.0)
    drawn = rng.random(100_000) < 1 / weights
    pool = truing.certify(
        confidence, np.where(drawn, correct, np.nan), max_error=0.03, weights=weights
    )
    blanks = np.where(rng.random(drawn.sum()) < 0.03, np.nan, correct[drawn])
    alone = truing.certify(confidence[drawn], blanks, max_error=0.03, weights=weights[drawn])
    assert pool.automation_rate == (confidence >= pool.threshold).mean()
    assert alone.automation_rate == pytest.approx((confidence >= alone.threshold).mean(), abs=0.02)
    assert not pool.exact
    assert traffic_weights(weights, drawn) is None


def test_a_heavier_possible_weight_is_harder_to_certify():
    clean = [0.9] * 200, [1] * 200
    assert truing.certify(*clean, max_error="2%", weights=[1] * 200).threshold
    assert not truing.certify(*clean, max_error="2%", weights=[1] * 200, max_weight=10).threshold


@pytest.mark.parametrize(
    "error_of", [lambda c: 0.0505 + 0 * c, lambda c: 0.0505 + 0.05 * np.cos(9 * (1 - c)) ** 2]
)
def test_a_population_just_over_tolerance_is_rarely_certified(error_of):
    rng, runs, certified = np.random.default_rng(5), 400, 0
    for _ in range(runs):
        confidence = rng.random(1500)
        correct = rng.random(1500) > error_of(confidence)
        certified += truing.certify(confidence, correct, max_error=0.05).threshold is not None
    assert certified <= binom.ppf(0.999, runs, 0.05)


def test_a_guarantee_is_called_exact_only_with_equal_weights_and_a_pool():
    confidence, correct = sample(20_000)
    few = np.where(np.arange(20_000) < 2000, correct, np.nan)
    assert truing.certify(confidence, few, max_error=0.03).exact
    assert truing.certify(confidence, few, max_error=0.03, weights=[7] * 20_000).exact
    assert not truing.certify(confidence, correct, max_error=0.03).exact


def test_no_scope_is_offered_free_labels_once_another_has_had_its_try():
    def advised(north):
        region = ["north"] * north + ["south"] * 50
        rows = {"confidence": [0.9] * len(region), "correct": np.arange(len(region)) > 0}
        tolerance = {"region:north": "2%", "region:south": "2%"}
        found = truing.evaluate(rows | {"region": region}, max_error=tolerance).certificate
        return [bool(limit.shortfall.more_labels) for limit in found.limits]

    assert advised(100) == [True, True]
    assert advised(200) == [False, False]
