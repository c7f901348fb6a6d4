import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import truing


def table(rng, rows=400):
    confidence = rng.uniform(0.4, 1, rows)
    truth = rng.integers(3, size=rows)
    answer = np.where(rng.random(rows) < confidence, truth, (truth + rng.integers(1, 3, rows)) % 3)
    names = np.array(["pay", "hold", "refuse"])
    return pl.DataFrame(
        {
            "expected": names[truth],
            "predicted": names[answer],
            "confidence": confidence.round(2),
            "region": rng.choice(["north", "south"], rows),
            "batch": np.arange(rows),
        }
    )


def limits(value, path=""):
    """Find every interval in a result's JSON, by where it stands."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {}
    found = {}
    if {"lower", "upper"} <= set(value) and {"estimate", "difference"} & set(value):
        found = {f"{path}.{side}": value[side] for side in ("lower", "upper")}
    for name, each in value.items():
        if name != "lower_threshold":  # which rows are held back depends on their number
            found |= limits(each, f"{path}.{name}")
    return found


@pytest.mark.parametrize("weighted", [False, True])
def test_every_interval_of_a_report_counts_copies_in_a_cluster_once(weighted):
    rng = np.random.default_rng(0)
    once = table(rng)
    if weighted:
        once = once.with_columns(weight=rng.choice([1.0, 2.0], len(once)))
    options = {"max_error": "25%", "by": "region"}
    plain = truing.evaluate(once, **options)
    copied = truing.evaluate(pl.concat([once] * 4), cluster="batch", **options)
    assert copied.certificate.threshold == plain.certificate.threshold is not None
    assert len(limits(plain.to_dict())) > 500
    assert limits(copied.to_dict()) == pytest.approx(limits(plain.to_dict()), abs=1e-6)


def test_a_comparison_counts_copies_in_a_cluster_once():
    old = table(np.random.default_rng(1))
    new = old.with_columns(
        predicted=pl.when(pl.col("batch") < 6).then(pl.lit("pay")).otherwise("predicted")
    )
    plain = truing.compare(old, new, max_error="25%")
    copies = [pl.concat([side] * 20) for side in (old, new)]
    copied = truing.compare(*copies, max_error="25%", cluster="batch")
    assert limits(copied.to_dict()) == pytest.approx(limits(plain.to_dict()), abs=1e-6)
    assert copied.passed and not truing.compare(*copies).passed


def test_a_mixed_cluster_gives_each_answer_the_interval_that_it_would_have_alone():
    rows = table(np.random.default_rng(2)).with_columns(batch=pl.col("batch") // 8)
    found = truing.evaluate(rows, cluster="batch")
    truth, given, batch = (rows[name].to_numpy() for name in ("expected", "predicted", "batch"))
    for each in found.answers:
        alone = truing.error_rate((given == each.answer) & (truth != given), cluster=batch)
        assert each.false.to_dict() == pytest.approx(alone.to_dict())
    for pair in found.confusion.pairs:
        among = truth == pair.expected
        alone = truing.error_rate(given[among] == pair.predicted, cluster=batch[among])
        assert pair.share_of_expected.to_dict() == pytest.approx(alone.to_dict())


def test_intervals_cover_when_some_documents_are_bad():
    rng, runs, missed = np.random.default_rng(3), 60, np.zeros(3)
    batch = np.repeat(np.arange(80), 15)
    for _ in range(runs):
        right = rng.random(1200) < np.where(rng.random(80) < 0.1, 0.05, 0.95)[batch]
        rows = {"correct": right, "confidence": [0.9] * 1200, "batch": batch}
        found, naive = truing.evaluate(rows, cluster="batch"), truing.evaluate(rows)
        brier = 0.86 * 0.1**2 + 0.14 * 0.9**2
        checks = (found.accuracy, 0.86), (found.measures.brier, brier), (naive.accuracy, 0.86)
        missed += [not each.lower <= truth <= each.upper for each, truth in checks]
    assert missed[:2].max() <= binom.ppf(0.99, runs, 0.05) < missed[2]
