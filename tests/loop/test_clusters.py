"""One customer's items are related, in status's interval and in every monitor."""

import numpy as np
import polars as pl
import pytest

import truing
from tests.loop.office import NO_MARGIN, WATCHED, kinds
from tests.loop.test_outside_scopes import UNBOUNDED
from truing.intake.requests import Outcome
from truing.loop.audit_arrays import AuditArrays
from truing.loop.monitors.detector_state import DetectorState, daily_factors
from truing.store.times import DAY


def decide(office, size, customer, error, **columns):
    table = office.items(size, low=0.7, error=error, **columns)
    table = table.with_columns(customer=pl.lit(customer, dtype=pl.String))
    return office.ledger.decide_many(
        "q", table, model="m-1", cluster="customer", cohorts=[*columns]
    )


def test_the_interval_is_that_of_the_same_audits_in_a_file(office, location):
    office = office(WATCHED, NO_MARGIN, location=location)
    parts = {"big": (400, 0), "small": (50, 0.5), None: (200, 0.05)}
    rows = []
    for _ in range(2):
        for customer, (size, error) in parts.items():
            audited = decide(office, size, customer, error).filter("audited")
            rows += [(office.truth[i] != a, customer) for i, a in audited["id", "answer"].rows()]
        office.review()
        office.check(1)
    wrong, cluster = zip(*rows, strict=True)
    error = office.ledger.status("q").automated_error
    assert error.upper == pytest.approx(truing.error_rate(wrong, cluster=cluster).upper)
    assert error.upper > 2 * truing.error_rate(wrong).upper


@pytest.mark.parametrize("lines", [WATCHED, UNBOUNDED])
@pytest.mark.parametrize("customer", ["big", None])
def test_one_customers_bad_day_is_one_piece_of_evidence(office, lines, customer):
    office = office(lines)
    for _ in range(3):
        office.day(300, low=0.7, error=0.02, source="web")
    burst = decide(office, 150, customer, 1, source="fax")
    office.ledger.record_outcomes([Outcome("q", item, office.truth[item]) for item in burst["id"]])
    found = {*kinds(office.day(300, low=0.7, error=0.02, source="web").alarms)}
    assert bool(found & {"breach", "error_rise", "cohort_errors"}) == (customer is None)


def test_a_prolific_customer_who_keeps_erring_is_a_breach(office):
    office = office(WATCHED)
    for _ in range(10):
        decide(office, 100, "big", 0.7)
        check = office.day(100, low=0.7, error=0.02)
    assert "breach" in kinds(check.alarms)


def test_bursts_that_are_wrong_together_seldom_cause_a_false_breach():
    """Each day has 10 lone audits and a customer with 15, and the error is at the tolerance."""
    rng, days, breaches = np.random.default_rng(0), 365, np.zeros(2)
    unit = (11 * np.arange(days)[:, None] + np.minimum(np.arange(25), 10)).ravel()
    columns = dict.fromkeys(AuditArrays._fields, np.ones(len(unit)))
    arrays = AuditArrays(**columns | {"time": unit // 11 * DAY})
    for _ in range(20):
        wrong = (rng.random(11 * days) < 0.02)[unit]
        for at, cluster in enumerate((unit, None)):
            factors = daily_factors(arrays, wrong, 0.02, cluster)
            breaches[at] += bool(DetectorState(start=0).follow(arrays, factors, 0, days * DAY))
    assert breaches[0] <= 1
    assert breaches[1] >= 15
