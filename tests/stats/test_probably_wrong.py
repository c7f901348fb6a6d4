"""A tolerance with room to spare is not spent on answers that are probably wrong."""

import numpy as np
import pytest
from scipy.stats import binom

import truing


def cliff(count, seed=0):
    """Give a table whose answers are nearly all right above 0.1, and mostly wrong below."""
    rng = np.random.default_rng(seed)
    confidence = rng.random(count)
    right = rng.random(count) < np.where(confidence < 0.1, 0.1, 0.995)
    return confidence, right


def test_a_threshold_stops_short_of_a_tail_that_is_mostly_wrong():
    confidence, right = cliff(3000)
    found = truing.certify(confidence, right, max_error="10%")
    assert found.threshold == pytest.approx(0.1, abs=0.012) and found.error.estimate < 0.02
    assert truing.certify(confidence, right, max_error="10%", most_lenient=True).threshold < 0.03
    assert truing.certify(confidence, right, max_error="60%").automation_rate == 1


@pytest.mark.parametrize("per", ["item", "document"])
def test_so_does_a_policy(per):
    confidence, right = cliff(3000)
    table = {"expected": np.where(right, "a", "b"), "predicted": ["a"] * 3000}
    table |= {"confidence": confidence, "document": np.arange(3000) // 2}
    policy = truing.fit(table, max_error="20%", per=per)
    assert policy.threshold == pytest.approx(0.1, abs=0.012)


def test_so_does_a_search():
    confidence, right = cliff(20_000)
    found = truing.certify_adaptively(
        confidence, right.__getitem__, max_error="10%", budget=2000, seed=1
    )
    assert found.threshold == pytest.approx(0.1, abs=0.025)


def test_stopping_short_keeps_the_guarantee():
    """The tolerance is passed a little above the tail, so stopping only at the tail would fail."""
    edges, errors = [0, 0.05, 0.5, 1], np.array([0.9, 0.25, 0.0])
    rng, runs, broken, certified = np.random.default_rng(0), 300, 0, 0
    for _ in range(runs):
        confidence = rng.random(1500)
        right = rng.random(1500) > errors[np.digitize(confidence, edges) - 1]
        if (at := truing.certify(confidence, right, max_error="10%").threshold) is not None:
            certified += 1
            broken += np.diff(np.maximum(edges, at)) @ errors / (1 - at) > 0.1
    assert broken <= binom.ppf(0.999, runs, 0.05) and certified > 0.9 * runs
