"""A floor on recall and a ceiling on false alarms, certified from a file."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import binom, norm

import truing
from truing.errors import InputError
from truing.stats.flags import certify_cut


def payments(size, seed=0, rate=0.02):
    """The log-odds of the score are N(2, 2) for a yes, and N(-2, 2) for a no."""
    rng = np.random.default_rng(seed)
    label = rng.random(size) < rate
    return pl.DataFrame({"label": label, "probability": expit(rng.normal(4.0 * label - 2, 2))})


def recall(at):
    return norm.sf(logit(at), 2, 2)


def false_alarms(at):
    return norm.sf(logit(at), -2, 2)


@pytest.mark.parametrize("goal", [{"min_recall": 0.9}, {"max_false_alarm": 0.02}])
def test_a_goal_is_missed_in_at_most_one_sample_in_twenty(goal):
    # The cut that just meets the goal on the labels misses it in half of all samples.
    runs = 80
    policies = [truing.fit(payments(2000, seed, 0.05), **goal) for seed in range(runs)]
    cuts = np.array([policy.rule.at for policy in policies])
    assert all(policy.certified for policy in policies)
    errors, allowed = (
        (1 - recall(cuts), 0.1) if "min_recall" in goal else (false_alarms(cuts), 0.02)
    )
    assert (errors > allowed).sum() <= binom.ppf(0.99, runs, 0.05)
    assert np.median(errors) > 0.4 * allowed  # flagging everything, or nothing, must fail


@pytest.mark.parametrize("design", ["weights", "clusters"])
def test_a_floor_holds_with_uneven_weights_and_with_clusters(design):
    rng, runs, missed, naive = np.random.default_rng(1), 200, 0, 0
    for _ in range(runs):
        if design == "weights":  # low scores are drawn a fifth as often
            chance = expit(rng.normal(2, 2, 600))
            chance = chance[(chance > 0.6) | (rng.random(600) < 0.2)]
            known = {"weights": np.where(chance > 0.6, 1.0, 5.0)}
        else:
            shared = np.repeat(rng.normal(2, 1.9, 80), 5)
            chance = expit(shared + rng.normal(0, 0.39**0.5, 400))
            known = {"cluster": np.repeat(np.arange(80), 5)}
        rows = "recall", chance, np.ones(len(chance)), chance > 0
        found, blind = (
            certify_cut(*rows, max_error=0.1, confidence_level=0.95, **each) for each in (known, {})
        )
        missed += recall(found.threshold) < 0.9
        naive += recall(blind.threshold) < 0.9
    assert missed <= binom.ppf(0.99, runs, 0.05) < naive
    assert not found.exact


def test_the_cut_is_the_order_statistic_whatever_the_order_of_rows_or_the_calibration():
    table = payments(10_000)
    scores = table.filter("label")["probability"].sort()
    misses = int(binom.ppf(0.05, len(scores), 0.1)) - 1
    first = truing.fit(table, min_recall="90%")
    assert (first.rule.at, first.rule.limit.labels) == (scores[misses], len(scores))
    other = truing.fit(table.sort("label", "probability"), min_recall="90%", method="isotonic")
    assert other.rule == first.rule
    assert first.rule.limit.origins[0].labels == 10_000
    assert first.decide(probability=0.001).certified
    assert "certified, with 95% confidence, to flag at least 90%" in " ".join(str(first).split())


def test_too_few_positives_are_uncertified_and_say_how_many_are_needed():
    table = payments(3000)
    yes, no = table.filter("label"), table.filter(~pl.col("label"))
    few, enough = (truing.fit(pl.concat([yes[:n], no]), min_recall="90%") for n in (28, 29))
    assert (few.certified, enough.certified) == (False, True)
    assert not few.decide(probability=0.001).certified
    assert few.rule.at == yes[:28]["probability"].min()
    assert "needs 29 labels that are “yes”, and has 28" in " ".join(str(few).split())
    assert not truing.fit(table, min_recall="100%").certified


def test_copies_of_a_customer_are_not_further_positives():
    table = payments(600).with_row_index("customer")
    policy = truing.fit(pl.concat([table] * 5), min_recall="90%", cluster="customer")
    assert (policy.certified, policy.rule.limit.shortfall.reason) == (False, "too_few_clusters")
    with pytest.raises(InputError, match="5 times"):
        truing.fit(pl.concat([table.drop("customer")] * 5), min_recall="90%")


def test_labelling_only_what_looks_bad_certifies_nothing():
    table = payments(10_000).with_columns(label=pl.when(pl.col("probability") > 0.5).then("label"))
    with pytest.raises(InputError, match="not a random sample"):
        truing.fit(table, min_recall="90%")


def test_ties_stay_whole_and_refusals_and_open_labels_never_help():
    table = payments(10_000).with_columns(pl.col("probability").round(1))
    policy = truing.fit(table, max_false_alarm="5%")
    flagged = table.filter(~pl.col("label"))["probability"] >= policy.rule.at
    assert policy.rule.limit.error.count == flagged.sum() < 0.05 * len(flagged)
    tied = truing.fit(table, max_false_alarm="0.1%")
    assert (tied.certified, tied.rule.at) == (False, None)

    table = payments(10_000).with_columns(sampled=True)
    plain = truing.fit(table, min_recall="90%").rule
    refused = table.filter("label").with_columns(probability=pl.lit(None, pl.Float64))
    assert truing.fit(pl.concat([table, refused]), min_recall="90%").rule.at == plain.at
    still_open = payments(10, 1).with_columns(label=pl.lit(None, pl.Boolean), sampled=True)
    assert truing.fit(pl.concat([table, still_open]), min_recall="90%").rule.at < plain.at


def test_a_fall_in_the_latest_rows_is_not_averaged_away():
    days = np.repeat(np.datetime64("2027-01-01") + np.arange(10), 2000)
    late = pl.col("time") >= np.datetime64("2027-01-10")
    worse = pl.when(late & pl.col("label")).then(pl.col("probability") / 4)
    table = payments(20_000, rate=0.05).with_columns(time=days)
    table = table.with_columns(probability=worse.otherwise("probability"))
    rule = truing.fit(table, min_recall="90%").rule
    assert rule.limit.latest
    assert (table.filter(late, "label")["probability"] >= rule.at).mean() >= 0.9


def test_the_other_answer_can_be_flagged_and_an_edited_cut_is_refused():
    table = payments(5000).with_columns(~pl.col("label"), probability=1 - pl.col("probability"))
    policy = truing.fit(table, min_recall="90%", flag="no")
    assert policy.rule.at == pytest.approx(truing.fit(payments(5000), min_recall="90%").rule.at)
    with pytest.raises(InputError, match="edited"):
        truing.Policy.from_json(policy.to_json().replace(f'"at": {policy.rule.at}', '"at": 0.9'))
