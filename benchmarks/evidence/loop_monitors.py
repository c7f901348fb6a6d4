"""How often do the loop's monitors of daily counts raise a false alarm, and how soon a true one?

These call the monitors' own statistics on simulated counts with correct labels, and no ledger.
"""

from functools import partial

import numpy as np

from benchmarks.evidence._loop import median, rate
from benchmarks.harness import Row
from truing.loop.audit_arrays import AuditArrays
from truing.loop.monitors.detector_state import DetectorState, daily_factors
from truing.loop.monitors.overturned import OVERTURNED_RISK
from truing.stats.stretches import over_allowance, over_past
from truing.store.times import DAY

YEAR, TOLERANCE = 365, 0.02
overturned = partial(over_allowance, allowed=TOLERANCE, risk=OVERTURNED_RISK)
one_of_twenty = partial(over_allowance, allowed=TOLERANCE, risk=0.05 / 20)


def rise(errors, items):
    return over_past(*(errors[-180:], items[-180:]) * 2)


def counts(rng, per_day, error):
    items = rng.poisson(per_day, YEAR)
    return rng.binomial(items, error), items


def false_rise(rng, per_day, error):
    """Each look covers every run of the last 180 days, so a look every fortnight misses little."""
    errors, items = counts(rng, per_day, error)
    return any(rise(errors[:day], items[:day]) for day in range(15, YEAR + 1, 14))


def false_breach_by_bursts(rng, related):
    """Each day has 10 lone audits, and a customer whose 15 are all right or all wrong."""
    unit = (11 * np.arange(YEAR)[:, None] + np.minimum(np.arange(25), 10)).ravel()
    columns = dict.fromkeys(AuditArrays._fields, np.ones(len(unit)))
    arrays = AuditArrays(**columns | {"time": unit // 11 * DAY})
    wrong = (rng.random(11 * YEAR) < TOLERANCE)[unit]
    factors = daily_factors(arrays, wrong, TOLERANCE, unit if related else None)
    return DetectorState(start=0).follow(arrays, factors, 0, YEAR * DAY) is not None


def days_to_alarm(rng, find, per_day, after):
    """The error rate is 1% for 60 days, and then changes."""
    errors, items = counts(rng, per_day, np.where(np.arange(YEAR) < 60, 0.01, after))
    found = (day for day in range(61, YEAR) if find(errors[:day], items[:day]))
    return next(found, YEAR) - 60


def run(quick):
    rng, runs = np.random.default_rng(0), range(10 if quick else 400)

    def false_alarms(what, one_year):
        hits = [bool(one_year()) for _ in runs]
        return Row(f"False in a year: {what}", rate(hits), target="5%", met=np.mean(hits) <= 0.05)

    for per_day, error in ((15, 0.02), (25, 0.1), (300, 0.01)):
        what = f"a rise, at {per_day} audits a day and {error:.0%} wrong"
        yield false_alarms(what, partial(false_rise, rng, per_day, error))
    yield false_alarms(
        "a breach, with every error overturned and the error at tolerance",
        lambda: overturned(*counts(rng, 1000, TOLERANCE)),
    )
    yield false_alarms(
        "any of 20 cohort values, all at tolerance",
        lambda: any(one_of_twenty(*counts(rng, 5, TOLERANCE)) for _ in range(20)),
    )
    yield false_alarms(
        "a breach, with a customer's audits wrong together",
        partial(false_breach_by_bursts, rng, related=True),
    )
    yield Row(
        "The same, if no cluster is given",
        rate([false_breach_by_bursts(rng, related=False) for _ in runs[:100]]),
    )
    for what, find, per_day, after in (
        ("A rise from 1% to 40%, at 15 audits a day", rise, 15, 0.4),
        ("A rise from 1% to 5%, at 50 audits a day", rise, 50, 0.05),
        ("3% overturned, of 1,000 answers a day", overturned, 1000, 0.03),
        ("One of 20 values errs 25%, at 2 audits of it a day", one_of_twenty, 2, 0.25),
    ):
        yield Row(what, median([days_to_alarm(rng, find, per_day, after) for _ in runs[:100]]))
