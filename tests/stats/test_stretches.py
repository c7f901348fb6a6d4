import numpy as np
import pytest

from truing.stats.stretches import Stretch, allowing_for_clusters, over_allowance, over_past


@pytest.mark.parametrize(("audits", "rate"), [(10, 0.02), (25, 0.1), (300, 0.01)])
def test_a_steady_year_seldom_looks_like_a_rise(audits, rate):
    """The search covers every run of days, so three half years cover a year of daily looks."""
    rng, alarmed = np.random.default_rng(audits), 0
    for _ in range(200):
        items = rng.poisson(audits, 365)
        errors = rng.binomial(items, rate)
        halves = (slice(start, start + 180) for start in (0, 90, 185))
        alarmed += any(over_past(*(errors[h], items[h]) * 2) for h in halves)
    assert alarmed <= 10


def test_a_rise_is_found_where_it_was_though_later_days_are_clean():
    items = np.full(120, 25)
    errors = np.random.default_rng(0).binomial(items, [0.01] * 30 + [0.2] * 7 + [0.01] * 83)
    found = over_past(errors, items, errors, items)
    assert found == pytest.approx((30, 36), abs=1)


@pytest.mark.parametrize("values", [1, 40])
def test_values_that_all_err_at_the_allowance_share_one_risk(values):
    rng, items = np.random.default_rng(values), np.full(365, 400 // values)
    alarmed = sum(
        any(
            over_allowance(rng.binomial(items, 0.02), items, 0.02, 0.05 / values)
            for _ in range(values)
        )
        for _ in range(100)
    )
    assert alarmed <= 5


def test_one_clusters_bad_day_does_not_hide_a_rise_on_others():
    errors, items = np.array([0, 400.0, 0, 0, 0, 0, 0, 0, 60, 60]), np.full(10, 1000.0)
    errors = np.insert(errors, 2, np.zeros(60))
    items = np.resize(items, len(errors))
    found = allowing_for_clusters(
        lambda errors, items: over_allowance(errors, items, 0.02, 0.01),
        errors,
        items,
        lambda stretch: 400 if stretch.first == 1 else 1,
    )
    assert found == Stretch(68, 69)
