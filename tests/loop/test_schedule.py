import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.evidence._loop_rules import year
from benchmarks.populations import Population, worst_cases
from truing.ledger.simulation.people import Team
from truing.loop.audit_arrays import AuditArrays, drawing_order
from truing.loop.certify.schedule import RISK, Period
from truing.loop.monitors.detector_state import DetectorState
from truing.stats.detector import error_factors
from truing.store.times import DAY


def draws(size, *, unopened=(), disputed=()):
    opened, resolved = np.ones((2, size), dtype=bool)
    opened[[*unopened]] = resolved[[*unopened, *disputed]] = False
    ids = np.arange(1, size + 1)
    return AuditArrays(ids, np.arange(size), opened, resolved, np.ones(size), ids, ids < 0)


def advance(period, found, now=DAY, start_threshold=lambda older: 1.0):
    period.count(found, 0)
    period.forget_settled_attempt()
    return period.advance(found, found.opened, now, start_threshold)


@pytest.fixture
def period():
    return Period(start=0, began=0, unit=10)


def test_the_unit_follows_the_traffic_only_until_the_first_attempt(period):
    period.size(0.02, 9)
    assert period.unit == 2_000
    period.size(0.05, 90)
    assert period.unit == 1_260
    period.made = 1
    period.size(0.05, 900)
    assert period.unit == 1_260


@pytest.mark.parametrize("recovering", [False, True])
def test_each_attempt_is_made_once_and_together_they_spend_the_risk(period, recovering):
    period.recovering = recovering
    made = [due for size in range(400) if (due := advance(period, draws(size)))]
    assert [(rows[0] // 10, len(rows) // 10) for _, rows in made] == [
        (first, last - first) for first, last in period.windows
    ]
    assert len(made) * period.risk == pytest.approx(RISK)


def test_the_labels_that_aim_a_walk_are_never_those_that_it_tests(period):
    shown = []
    attempt, rows = advance(
        period, draws(60), start_threshold=lambda older: shown.append(older) or 0.8
    )
    assert (attempt.start_threshold, shown[0].tolist(), rows[0]) == (0.8, [*range(20)], 20)


def test_a_dispute_holds_an_attempt_for_a_week_and_cannot_change_its_rows(period):
    assert advance(period, draws(12, unopened=[0], disputed=[3])) is None
    assert advance(period, draws(12, disputed=[3]), 6 * DAY) is None
    _, rows = advance(period, draws(12, disputed=[3]), 8 * DAY)
    assert rows.tolist() == [*range(1, 11)]
    assert period.reads_from(changed_from=11, now=9 * DAY) is None
    assert period.reads_from(changed_from=3, now=9 * DAY) == 0
    attempt, again = advance(period, draws(12), 9 * DAY)
    assert (attempt.number, again.tolist()) == (1, rows.tolist())
    assert advance(period, draws(12), 9 * DAY) is None


def test_a_batch_sorted_by_label_is_not_read_in_that_order():
    order = drawing_order(np.arange(1_000), np.zeros(1_000, dtype=np.int64))
    assert 40 <= (order[:100] < 500).sum() <= 60


def test_the_detector_reaches_the_same_evidence_however_often_it_is_run():
    rng = np.random.default_rng(1)
    found = draws(900)._replace(time=np.sort(rng.integers(90 * DAY, size=900)))
    factors = error_factors(rng.random(900) < 0.05, found.weight, 0.05)
    once, daily = DetectorState(start=0), DetectorState(start=0)
    once.follow(found, factors, 0, 90 * DAY)
    for now in range(0, 91 * DAY, DAY // 2):
        rows = found.time <= now
        daily.follow(found.take(rows), factors[rows], daily.resume_day(now - 3 * DAY), now)
    assert daily.evidence == pytest.approx(once.evidence)
    assert len(daily.stakes) == 60
    late = error_factors(rng.random(900) < 0.05, found.weight, 0.05)
    late[found.time < 20 * DAY] = factors[found.time < 20 * DAY]
    daily.follow(found, late, daily.resume_day(20 * DAY), 90 * DAY)
    (once := DetectorState(start=0)).follow(found, late, 0, 90 * DAY)
    assert (daily.resume_day(20 * DAY), daily.evidence) == (1, pytest.approx(once.evidence))


def test_a_year_of_attempts_seldom_certifies_what_is_just_over_the_tested_rate():
    """Testing each attempt at the whole 5% would certify in a fifth of these years."""
    [flat] = [each for each in worst_cases(0.8 * 0.1) if each.name == "flat"]
    runs = 50
    years = [year(flat, 0.1, 100, Team.of(0), seed) for seed in range(runs)]
    assert sum(any(each.thresholds) for each in years) <= binom.ppf(0.99, runs, RISK)


def test_a_year_of_attempts_is_not_misled_by_auditing_the_easy_items_more_often():
    """Half the items are never wrong. Unweighted, the audits would show half the true error."""
    easy = np.arange(1_000) % 2 == 0
    confidence = np.repeat(np.linspace(1, 0.5, 500), 2)
    mixed = Population("mixed", confidence, np.where(easy, 1, 1 - 2 * 1.001 * 0.8 * 0.1))
    runs, multipliers = 30, np.where(easy, 3, 1)
    years = [year(mixed, 0.1, 100, Team.of(0), s, multipliers=multipliers) for s in range(runs)]
    assert sum(any(each.thresholds) for each in years) <= binom.ppf(0.99, runs, RISK)
    assert year(mixed, 0.2, 100, Team.of(0), 0, multipliers=multipliers).thresholds[-1]


def test_errors_among_the_very_highest_scores_do_not_block_certification():
    confidence = np.repeat([1.0, 0.9, 0.8, 0.5], [20, 30, 20, 30])
    stated = Population("stated", confidence, np.repeat([0.93, 0.995, 0.9, 0.5], [20, 30, 20, 30]))
    assert {year(stated, 0.05, 300, Team.of(0), seed).thresholds[-1] for seed in range(3)} == {0.9}
