import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from truing.stats.detector import BREACH, RISES, error_factors, loss_factors, scan


def year(rng, rate, weights, max_error):
    day = np.sort(rng.integers(365, size=len(weights)))
    wrong = (rng.random(len(weights)) < rate).astype(float)
    return scan(error_factors(wrong, weights, max_error), day, 365).evidence


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.floats(0.1, 3)), max_size=40))
def test_scan_equals_the_recursion_written_out(labels):
    labels.sort(key=lambda label: label[0])
    day, wrong, weight = (np.array([label[i] for label in labels], float) for i in range(3))
    factors = error_factors(wrong, weight, 0.05)
    stakes, evidence, evenings = np.full(len(RISES), 0.25), [], []
    for today in range(6):
        stakes = stakes + 1 / 365
        for factor in factors[day == today]:
            stakes = stakes * factor
            evidence.append(stakes.mean())
        evenings.append(stakes)

    path = scan(factors, day.astype(int), 6, np.full(len(RISES), 0.25))

    np.testing.assert_allclose(path.evidence, evidence)
    np.testing.assert_allclose(path.stakes, evenings)


@pytest.mark.parametrize(
    ("max_error", "strata"), [(0.02, [1.0]), (0.05, [1.0]), (0.05, [1, 1 / 3])]
)
def test_false_breaches_are_rare_with_the_error_exactly_at_tolerance(max_error, strata):
    rng, runs = np.random.default_rng(1), 500
    breaches = sum(
        year(rng, max_error, rng.choice(strata, 2_000), max_error).max() >= BREACH
        for _ in range(runs)
    )
    assert 0 < breaches <= binom.ppf(0.99, runs, 0.045)


def test_a_tripled_error_rate_is_found_within_a_few_hundred_labels():
    rng = np.random.default_rng(2)
    rate = np.repeat([0.025, 0.15], 1_500)
    delays = [np.argmax(year(rng, rate, np.ones(3_000), 0.05) >= BREACH) - 1_500 for _ in range(99)]
    assert min(delays) > 0
    assert np.median(delays) < 130


def test_oversampled_errors_count_for_what_they_stand_for():
    """A tenth of the traffic errs at 20% and is drawn nine times as often: 3.8% in all."""
    rng = np.random.default_rng(3)
    hard = rng.random(6_000) < 0.5
    rate = np.where(hard, 0.2, 0.02)
    assert year(rng, rate, np.where(hard, 1 / 9, 1.0), 0.05).max() < BREACH
    assert year(rng, rate, np.ones(6_000), 0.05).max() >= BREACH


def test_losses_within_their_allowance_seldom_alarm_and_doubled_ones_do():
    rng, day = np.random.default_rng(4), np.arange(2_000) * 365 // 2_000

    def alarms(rise):
        chance, price = rng.uniform(0, 0.2, 2_000), rng.lognormal(-0.5, 1, 2_000)
        loss = price * (rng.random(2_000) < rise * chance)
        return scan(loss_factors(loss, price * chance), day, 365).evidence.max() >= BREACH

    assert sum(alarms(1) for _ in range(300)) <= binom.ppf(0.99, 300, 0.05)
    assert all(alarms(2) for _ in range(20))


def test_a_flood_of_errors_stays_finite():
    path = scan(error_factors(np.ones(5_000), np.ones(5_000), 0.01), np.zeros(5_000, int), 2)
    assert np.isfinite(path.stakes).all()
    assert path.evidence[-1] > BREACH
