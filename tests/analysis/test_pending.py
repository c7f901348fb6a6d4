"""Figures hold when the rows that wait for a label are the errors, as disputed audits are."""

import numpy as np
import polars as pl
import pytest

import truing
from tests.operations import said

PRICES = {"error_cost": 12, "review_cost": 0.8}


def scores(seed, size=600, boast=0.0, yes_no=False):
    """Give a model's answers, whose confidence is honest but for a `boast`."""
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.75, 0.99, size).round(3)
    answer, wrong = rng.integers(2, size=size), rng.random(size) > confidence - boast
    names = np.array(["no", "yes"] if yes_no else ["a", "b"])
    given = {"predicted": names[answer], "confidence": confidence}
    if yes_no:
        given = {"probability": np.where(answer, confidence, 1 - confidence)}
    table = {"id": np.arange(size), **given, "expected": names[answer ^ wrong]}
    return pl.DataFrame(table | {"region": rng.choice(["north", "south"], size)}), wrong


def waiting(table, rows):
    return table.with_columns(
        expected=pl.when(pl.Series(~rows)).then("expected").otherwise(pl.lit("pending"))
    )


@pytest.mark.parametrize("yes_no", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_each_measures_interval_holds_what_all_the_labels_show(seed, yes_no):
    table, wrong = scores(seed, yes_no=yes_no)
    most = wrong & (np.arange(len(wrong)) % 10 > 0)
    whole, part = (truing.evaluate(each, by="region") for each in (table, waiting(table, most)))
    pairs = [(whole.measures, part.measures, name) for name in ("ece", "brier", "log_loss", "auc")]
    for one, other in zip(whole.cohorts, part.cohorts, strict=True):
        pairs += [(one, other, name) for name in ("ece", "brier", "auc")]
    for truth, seen, name in pairs:
        if found := getattr(seen, name):
            assert found.lower <= getattr(truth, name).estimate <= found.upper, name
    assert "do not show that the score is miscalibrated" in said(part)


def test_the_headline_gives_no_estimate_that_the_pending_rows_could_overturn():
    table, wrong = scores(0)
    text = said(truing.evaluate(waiting(table, wrong)))
    assert "right on 100%" not in text
    assert f"({(~wrong).sum()} right and {wrong.sum()} unsettled of 600)" in text
    assert "599, 1 unresolved" in said(truing.evaluate(waiting(table, np.arange(600) == 0)))


@pytest.mark.parametrize("yes_no", [False, True])
def test_prices_are_not_calibrated_on_the_agreements_alone(yes_no):
    table, wrong = scores(0, 2000, yes_no=yes_no)
    policy = truing.fit(waiting(table, wrong), **PRICES)
    assert policy.calibration.method == "none"
    assert f"if the {wrong.sum()} pending or ambiguous rows proved wrong" in said(policy)


def test_rows_that_are_pending_by_chance_leave_a_boastful_score_calibrated():
    table, _ = scores(0, 4000, boast=0.15)
    policy = truing.fit(waiting(table, np.arange(4000) % 5 < 2), **PRICES)
    assert policy.calibration.method != "none"


def test_the_costs_interval_holds_the_true_cost():
    held = 0
    for seed in range(20):
        table, wrong = scores(seed)
        policy = truing.fit(waiting(table, wrong), error_cost=12, review_cost=5, method="none")
        cost = policy.evidence["fit"]["replays"][0]["spending"]["per_item"]
        held += cost["lower"] <= 12 * 0.13 <= cost["upper"]  # everything is automated
    assert held >= 19


def test_precision_and_recall_hold_what_all_the_labels_show():
    table, wrong = scores(0)
    policy = truing.fit(waiting(table, wrong), method="none", **PRICES)
    found = policy.evidence["fit"]["replays"][0]["alerts"]
    reviewed = (truing.apply(policy, table)["route"] != "automate").to_numpy()
    for name, truth in (("precision", wrong[reviewed]), ("recall", reviewed[wrong])):
        assert found[name]["lower"] <= truth.mean() <= found[name]["upper"]


def test_an_equal_candidate_is_not_called_worse_for_the_baselines_open_disputes():
    table, wrong = scores(0, 3000)
    slips = pl.Series(np.random.default_rng(1).permutation(wrong))
    other = pl.col("expected").replace({"a": "b", "b": "a"})
    candidate = table.select(
        "id", "confidence", predicted=pl.when(slips).then(other).otherwise("expected")
    )
    assert "accuracy" not in truing.compare(waiting(table, wrong), candidate).regressions
    assert "accuracy" in truing.compare(table.filter(~wrong), candidate.filter(~wrong)).regressions
