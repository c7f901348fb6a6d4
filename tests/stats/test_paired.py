import numpy as np
import pytest
from scipy.stats import binom

from truing.stats.intervals import proportion
from truing.stats.means import bounded_mean
from truing.stats.paired import Paired


@pytest.mark.parametrize(("hits", "total"), [(0, 300), (3, 300), (48, 50), (500, 1000)])
def test_a_mean_of_ones_and_zeros_is_near_the_exact_interval(hits, total):
    found, exact = (
        bounded_mean(np.arange(total) < hits * 1.0, None, span=(0, 1)),
        proportion(hits, total),
    )
    width = exact.upper - exact.lower
    assert (found.lower, found.upper) == pytest.approx((exact.lower, exact.upper), abs=0.03 * width)


@pytest.mark.parametrize("discordant", [5, 12, 40, 300])
def test_a_paired_loss_is_called_no_more_often_than_the_exact_sign_test_allows(discordant):
    rows, called = np.arange(1000), []
    for lost in range(discordant + 1):
        change = Paired(None, 1.0, 0.025).means(rows < lost, (rows >= lost) & (rows < discordant))
        called.append(change.difference.upper < 0)
    chance = binom.pmf(np.arange(discordant + 1), discordant, 0.5) @ called
    assert chance <= 0.025
    assert called[-1] == (discordant > 5)


def test_weighted_differences_cover_the_truth():
    rng, held = np.random.default_rng(1), []
    for _ in range(500):
        heavy = rng.random(300) < 0.2  # drawn at a quarter of the others' rate, from equal halves
        first, second = rng.random(300) < 0.02, rng.random(300) < np.where(heavy, 0.1, 0.02)
        gap = Paired(np.where(heavy, 4.0, 1.0), 4.0, 0.025).means(first, second).difference
        held.append(gap.lower <= 0.04 <= gap.upper)
    assert np.mean(held) >= 0.94


def test_ece_does_not_punish_an_honest_score_for_using_more_bins():
    rng, called = np.random.default_rng(2), []
    for _ in range(200):
        fine = rng.random(400)
        hit = rng.random(400) < fine
        change = Paired(None, 1.0, 0.025).ece((np.full(400, 0.5), fine), (hit, hit))
        called.append(change.difference.lower > 0)
    assert np.mean(called) <= 0.025


def test_rates_are_each_among_their_own_rows():
    rows = np.arange(100)
    paired = Paired(None, 1.0, 0.025)
    change = paired.rates((rows < 5, rows < 20), (rows < 50, rows < 80))
    assert (change.baseline, change.candidate) == pytest.approx((0.1, 0.25))
    assert paired.rates((rows < 5, rows < 5), (rows < 0, rows < 80)) is None
