import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

from truing.stats.cuts import cost_curve, cut_reaching, cut_within


def test_a_recall_floor_takes_the_highest_cut_that_meets_it():
    score, label = np.array([0.9, 0.8, 0.7, 0.6]), np.array([1, 0, 1, 0])
    cut = cut_reaching(score[label == 1], 1.0)
    assert (cut, label[score >= cut].mean()) == (0.7, 2 / 3)


def test_a_zero_weight_makes_no_cut():
    assert cut_reaching(np.array([0.2, 0.4]), 1.0, np.array([0.0, 1.0])) == 0.4


@given(st.integers(0, 1000), st.floats(0.01, 0.99))
def test_cuts_agree_with_the_roc_curve(seed, share):
    rng = np.random.default_rng(seed)
    score, weights = rng.random(200).round(2), rng.uniform(1, 3, 200)
    label = rng.random(200) < score
    alarms, recall, cuts = roc_curve(label, score, sample_weight=weights, drop_intermediate=False)
    assert cut_reaching(score[label], share, weights[label]) == cuts[recall >= share][0]
    ours = cut_within(score[~label], share, weights[~label])
    own = np.isin(cuts, [np.inf, *score[~label]])
    assert (np.inf if ours is None else ours) == cuts[own & (alarms <= share)][-1]


def test_the_cost_curve_finds_a_cut_that_a_grid_would_miss():
    score = np.repeat([0, 0.991, 0.993, 1], 10)
    positive = (score > 0.992) * 1.0
    cuts, costs = cost_curve(score, 1 - positive, positive, None)
    assert (cuts[costs.argmin()], costs.min()) == (0.993, pytest.approx(0))
