from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import truing
from benchmarks.evidence.labels import search
from benchmarks.populations import Population, worst_cases
from truing.stats.adaptive.credit import earliness, trade
from truing.stats.adaptive.search import Search

RANK = (np.arange(20_000) + 0.5) / 20_000
STEEP = Population("steep", 1 - RANK / 2, 1 - np.minimum(0.002 + 2 * RANK**3, 0.6))


def certify(confidence, correct, asked=None, **options):
    def ask(rows):
        if asked is not None:
            asked.append(rows)
        return np.asarray(correct)[rows]

    options = {"max_error": 0.05, "budget": 600, "seed": 0} | options
    return truing.certify_adaptively(confidence, ask, **options)


@given(
    credit=st.floats(1e-12, 1 - 1e-12),
    labels=st.integers(1, 400),
    later=st.sampled_from([0, 1, 30, 5000]),
    rate=st.sampled_from([0.001, 0.02, 0.3, 0.9]),
)
def test_a_trade_is_fair_at_the_tolerance_and_errors_only_cost(credit, labels, later, rate):
    errors = np.arange(labels + 1)
    after = trade(errors * 0 + credit, errors * 0 + labels, errors, errors * 0 + later, rate)
    assert after @ binom.pmf(errors, labels, rate) == pytest.approx(credit, rel=1e-7)
    assert (np.diff(after) <= 1e-12).all() and after.min() >= 0 and after.max() <= 1


def test_a_single_trade_is_the_binomial_test():
    errors = np.arange(20)
    after = trade(np.full(20, 0.05), np.full(20, 500), errors, np.zeros(20, int), 0.02)
    assert ((after == 1) == (binom.cdf(errors, 500, 0.02) <= 0.05)).all()


def test_earliness_is_uniform_over_the_orders_of_the_same_errors():
    values = [
        earliness([np.isin(np.arange(6), first), np.isin(np.arange(4), second)], tie=1.0)
        for first in combinations(range(6), 2)
        for second in combinations(range(4), 1)
    ]
    assert sorted(values) == pytest.approx(np.arange(1, 61) / 60)


@pytest.mark.parametrize("population", worst_cases(0.05), ids=lambda each: each.name)
def test_worst_cases_break_the_tolerance_in_at_most_one_run_in_twenty(population):
    runs = 1000
    _, violations, _ = search(np.random.default_rng(1), population, 0.05, 1000, runs)
    assert violations * runs <= binom.ppf(0.999, runs, 0.05)


def test_the_guarantee_survives_a_plan_that_chases_luck():
    """Always testing the luckiest candidate next breaks a test that pools its rounds."""
    rng, runs, share = np.random.default_rng(2), 6000, np.geomspace(0.05, 1, 8)
    state = Search(share, 0.05, 0.05, 2000, runs=runs)
    plan = state.plan()._replace(size=np.full(runs, 500))
    for later in (1500, 1000, 500, 0):
        chance = state.width * (state.places <= plan.edge[:, None])
        labels = rng.multinomial(plan.size, chance / chance.sum(axis=1, keepdims=True))
        state.record(plan._replace(later=np.full(runs, later)), labels, rng.binomial(labels, 0.05))
        luck = np.where(state.places >= state.start[:, None], state.credit, -1).argmax(axis=1)
        plan = plan._replace(start=luck, edge=np.full(runs, 7))
    passed = (state.certified(rng.random(runs)) >= 0).sum()
    assert 0 < passed <= binom.ppf(0.999, runs, 0.05)


def test_the_whole_function_keeps_the_tolerance_on_new_traffic():
    rng, runs, [flat, *_] = np.random.default_rng(3), 300, worst_cases(0.05)
    found = [certify(*flat.draw(rng, 1500), seed=seed) for seed in range(runs)]
    assert sum(each.threshold is not None for each in found) <= binom.ppf(0.999, runs, 0.05)


def test_it_automates_more_than_twice_the_uniform_labels_do():
    rng, ours, uniform = np.random.default_rng(4), [], []
    for seed in range(60):
        confidence, correct = STEEP.draw(rng, 10_000)
        ours.append(certify(confidence, correct, max_error=0.02, seed=seed).automation_rate)
        plain = truing.certify(confidence[:1200], correct[:1200], max_error=0.02)
        uniform.append(plain.automation_rate)
    assert np.mean(ours) > np.mean(uniform) > 0.05


@given(
    items=st.sampled_from([0, 1, 59, 70, 400, 5000]),
    budget=st.integers(1, 900),
    rounds=st.integers(2, 6),
    decimals=st.sampled_from([0, 1, 9]),
    error=st.sampled_from([0, 0.02, 0.5, 1]),
    seed=st.integers(0, 99),
)
def test_it_keeps_to_its_budget_and_agrees_with_the_plain_test(
    items, budget, rounds, decimals, error, seed
):
    rng, asked = np.random.default_rng(seed), []
    confidence = np.where(rng.random(items) < 0.05, np.nan, rng.random(items).round(decimals))
    correct = rng.random(items) >= error * (1 - confidence)
    found = certify(confidence, correct, asked, budget=budget, rounds=rounds, seed=seed)
    rows = np.concatenate([np.zeros(0, int), *asked])
    assert len(set(rows)) == len(rows) == found.labels <= budget
    assert len(asked) <= rounds and all(map(len, asked))
    assert not np.isnan(confidence[rows]).any()
    if found.threshold is None:
        assert found.automation_rate == 0 and found.shortfall.reason
    else:
        assert found.automation_rate == pytest.approx(np.mean(confidence >= found.threshold))
        assert found.error.bound <= 0.05


def test_a_seed_repeats_a_search():
    pool = STEEP.draw(np.random.default_rng(5), 5000)
    assert certify(*pool, seed=8) == certify(*map(list, pool), seed=8) != certify(*pool, seed=9)


def test_the_seed_that_made_the_scores_does_not_bias_the_draw():
    confidence, asked = np.random.default_rng(7).random(5000), []
    certify(confidence, confidence > 0.5, asked, budget=2000, seed=7)
    assert confidence[asked[0]].mean() == pytest.approx(0.5, abs=0.15)


def test_unsettled_labels_count_as_wrong():
    found = certify(STEEP.confidence, np.where(np.arange(20_000) % 5, 1, np.nan))
    assert found.threshold is None and found.shortfall.reason == "too_many_errors"


@pytest.mark.parametrize(("right", "automated"), [(1.0, 1), (0.6, 0)])
def test_it_stops_early_when_the_answer_is_plain(right, automated):
    correct = np.random.default_rng(6).random(20_000) < right
    found = certify(STEEP.confidence, correct, budget=4000)
    assert found.automation_rate == automated and found.labels < 1500


def test_a_small_clean_top_is_found_above_a_plateau_of_errors():
    correct = (RANK < 0.1) | (np.arange(20_000) % 8 > 0)
    options = {"max_error": 0.02, "budget": 2000}
    found = [certify(STEEP.confidence, correct, **options, seed=seed) for seed in range(30)]
    assert np.mean([each.automation_rate for each in found]) > 0.06


def test_a_budget_that_cannot_show_the_tolerance_is_not_spent():
    found = certify(STEEP.confidence, np.ones(20_000), max_error="1%", budget=298)
    assert (found.labels, found.shortfall.fewest_labels) == (0, 299)
    assert certify(np.ones(299), np.ones(299), max_error="1%", budget=299).threshold == 1


@pytest.mark.parametrize(
    "bad", [{"budget": 0}, {"budget": 2.5}, {"budget": "many"}, {"seed": -1}, {"rounds": 1}]
)
def test_bad_options_are_named(bad):
    with pytest.raises(truing.InputError, match=next(iter(bad))):
        certify([0.9] * 100, [1] * 100, **bad)


@pytest.mark.parametrize("answer", [lambda rows: [1], lambda rows: rows * 0 + 2, lambda rows: None])
def test_bad_answers_are_refused(answer):
    with pytest.raises(truing.InputError, match="result of ask"):
        truing.certify_adaptively(STEEP.confidence, answer, max_error=0.05, budget=500, seed=0)
