import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binom

import truing
from benchmarks.evidence import _count_designs as designs
from benchmarks.evidence.counts import exact_width
from truing.errors import InputError
from truing.stats.counting import design

NAN = np.nan
RUNS = 200


@pytest.fixture
def pool():
    rng = np.random.default_rng(1)
    score = expit(rng.normal(-2, 3, 20_000))
    return rng, score, rng.random(len(score)) < score


@pytest.mark.parametrize("scenario", designs.SCENARIOS.values(), ids=lambda each: each.__name__)
def test_the_interval_holds_where_a_plain_method_fails(scenario):
    rng = np.random.default_rng(0)
    trials = [scenario(rng) for _ in range(RUNS)]
    ours, plain = (np.sum([trial[at] for trial in trials], axis=0).min() for at in (0, 1))
    assert ours >= binom.ppf(0.001, RUNS, 0.95) > plain


def test_half_the_labels_give_the_width_of_a_uniform_sample(pool):
    rng, score, truth = pool
    bent = score**3  # the model's ranking is good, but its probabilities are far too low
    chances = truing.audit_probabilities(bent, budget=400)
    found = [truing.count(bent, designs.audit(rng, truth, chances)[1], chances) for _ in range(300)]
    assert sum(designs.held(each, truth.sum()) for each in found) >= binom.ppf(0.001, 300, 0.95)
    assert np.mean([each.estimate for each in found]) == pytest.approx(truth.sum(), rel=0.015)
    width = np.mean([each.upper - each.lower for each in found]) / len(score)
    assert width < exact_width(800, truth.mean())


@pytest.mark.parametrize(("chance", "items"), [(0.3, 1000), (0.002, 1000), (0.0001, 1000)])
def test_without_labels_the_spread_is_that_of_independent_outcomes(chance, items):
    found = truing.count([chance] * items)
    assert (found.estimate, found.audited) == (pytest.approx(chance * items), False)
    limits = binom.ppf([0.025, 0.975], items, chance)
    assert [found.lower, found.upper] == pytest.approx(limits, abs=0.6)


def test_a_refusal_could_be_either():
    found = truing.count([1, 0, NAN, NAN])
    assert (found.estimate, found.lower, found.upper, found.refusals) == (1, 1, 3, 2)


def test_labelling_everything_leaves_no_doubt():
    found = truing.count([0.9, 0.2, NAN, 0.6], [0, 1, 1, 1], amount=[5, 10, -3, 0.5])
    assert [found.estimate, found.lower, found.upper] == pytest.approx([7.5] * 3)


def test_a_clean_sample_does_not_prove_zero():
    found = truing.count(np.zeros(300_000), [0] * 300 + [NAN] * 299_700)
    assert found.lower == 0
    assert found.upper / 300_000 == pytest.approx(0.012221, rel=0.02)


def test_one_huge_amount_is_not_taken_for_many():
    amount, labels = np.ones(10_000), np.where(np.arange(10_000) % 50 == 1, 0, NAN)
    amount[0] = 1000
    found = truing.count(np.zeros(10_000), labels, amount=amount)
    assert 1000 < found.upper <= amount.sum()


def test_a_sample_alone_counts_the_pool_that_it_stands_for():
    found = truing.count([0.5] * 200, [1] * 20 + [0] * 180, [0.01] * 200)
    assert found.estimate == pytest.approx(2000)
    assert 1200 < found.lower < 1400 < 2900 < found.upper < 3200


def test_labels_chosen_by_score_are_refused(pool):
    _, score, truth = pool
    with pytest.raises(InputError, match=r"not look randomly drawn.*score"):
        truing.count(score, np.where(score > 0.9, truth, NAN))


def test_more_labels_than_the_chances_allow_are_refused(pool):
    rng, score, truth = pool
    labels = designs.audit(rng, truth, np.full(len(score), 0.04))[1]
    with pytest.raises(InputError, match="of the 20,000 items, those labelled stand for"):
        truing.count(score, labels, 0.02)


def test_chances_are_needed_only_for_the_drawn_items(pool):
    rng, score, truth = pool
    chances = np.where(score > 0.5, 0.1, 0.02)
    drawn, labels = designs.audit(rng, truth, chances)
    whole = truing.count(score, labels, chances)
    part = truing.count(score, labels, np.where(drawn, chances, NAN))
    assert part.estimate == pytest.approx(whole.estimate)
    assert part.lower <= whole.lower < whole.upper <= part.upper + 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.5, 0.5], [1, NAN], [1, 0]), r"inclusion\[1\].*could not be drawn"),
        (([0.5, 0.5], [1, 0], [1, NAN]), "every drawn item"),
        (([0.5, 0.5], [1, 0], [1, 40]), "from 0 to 1"),
        (([0.5, 95],), r"probability\[1\] is 95"),
        (([0.5, 0.5], [1]), "1 values for 2 items"),
        (([0.5], [2]), "1, 0 or NaN"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        truing.count(*arguments)


def test_nothing_counts_as_zero():
    found = truing.count([], [], [])
    assert (found.estimate, found.lower, found.upper) == (0, 0, 0)


def test_counting_by_bins_gives_what_totalling_each_item_does():
    rng = np.random.default_rng(0)
    score = np.where(rng.random(5000) < 0.05, np.nan, rng.beta(0.3, 1, 5000).round(2))
    labels = np.where(rng.random(5000) < 0.1, rng.random(5000) < score, np.nan)
    pending = rng.random(5000) < 0.004
    counted = truing.count(score, labels, pending=pending)
    totalled = truing.count(score, labels, pending=pending, amount=np.ones(5000))
    assert counted.unresolved and counted.refusals
    assert vars(counted) == pytest.approx(vars(totalled))


def test_the_size_of_a_batch_changes_nothing(pool, monkeypatch):
    rng, score, truth = pool
    chances = truing.audit_probabilities(score, budget=500)
    arguments = score, designs.audit(rng, truth, chances)[1], chances
    whole = truing.count(*arguments, amount=score * 50).to_dict()
    monkeypatch.setattr(design, "_BATCH", 777)
    assert truing.count(*arguments, amount=score * 50).to_dict() == pytest.approx(whole)


ITEM = st.tuples(
    st.floats(0, 1) | st.just(NAN),
    st.sampled_from([0, 1, NAN]),
    st.floats(-1e6, 1e6),
    st.sampled_from(["a", "b", None]),
)


@given(st.lists(ITEM, min_size=1, max_size=12))
def test_limits_are_ordered_and_within_what_is_proved(items):
    score, labels, amount, cluster = zip(*items, strict=True)
    found = truing.count(score, labels)
    assert np.nansum(labels) - 1e-9 <= found.lower <= found.estimate + 1e-9
    assert found.estimate - 1e-9 <= found.upper <= len(items) - labels.count(0) + 1e-9
    money = truing.count(score, labels, amount=amount, cluster=cluster)
    assert money.lower - 1e-6 <= money.estimate <= money.upper + 1e-6


@given(st.lists(st.floats(0, 1) | st.just(NAN), min_size=1, max_size=40), st.floats(0.5, 50))
def test_audit_probabilities_spend_the_budget_and_leave_nobody_out(score, budget):
    chances = truing.audit_probabilities(score, budget=budget)
    assert chances.sum() == pytest.approx(min(budget, len(score)))
    assert 0.4 * chances.mean() <= chances.min() <= chances.max() <= 1


def test_doubtful_and_large_items_are_drawn_more_often():
    sure, doubtful, large = truing.audit_probabilities(
        [0.01, 0.4, 0.01], budget=1, amount=[1, 1, 9]
    )
    assert sure < min(doubtful, large)
    with pytest.raises(InputError, match="budget is 0"):
        truing.audit_probabilities([0.5], budget=0)
