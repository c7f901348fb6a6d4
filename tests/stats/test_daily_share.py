import numpy as np
import pytest

from truing.stats.daily_share import DailyShare


def rises(rng, items, share):
    watched = DailyShare()
    hits = rng.binomial(items, share)
    return np.flatnonzero([*map(watched.observe, hits.tolist(), items.tolist())])


@pytest.mark.parametrize("items", [3, 60, 5000])
@pytest.mark.parametrize("days", ["alike", "rare", "overdispersed", "weekends"])
def test_a_steady_share_rises_less_than_once_a_year(items, days):
    """Judged by chance alone, the uneven days of 5,000 items would rise every few days."""
    rng, size = np.random.default_rng(0), 10 * 365
    share = {
        "alike": 0.2,
        "rare": 0.002,
        "overdispersed": rng.beta(8, 32, size),
        "weekends": np.where(np.arange(size) % 7 < 2, 0.3, 0.15),
    }[days]
    assert len(rises(rng, rng.poisson(items, size), share)) < 10


def test_a_doubled_share_is_found_within_days_and_then_becomes_the_baseline():
    rng, share = np.random.default_rng(0), np.repeat([0.15, 0.3], [40, 100])
    found = [rises(rng, np.full(140, 60), share) for _ in range(50)]
    assert np.median([each[each >= 40][0] - 39 for each in found]) <= 3
    assert np.mean([(each > 80).sum() for each in found]) < 0.3
