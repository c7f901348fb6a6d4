"""The loop's own detector and schedule, fed with arrays in place of a ledger.

A year takes a hundredth of the time that it does through the public API, so rare failures can be
counted. It leaves out second reviews, and the check of a proposal against later audits.
"""

from dataclasses import dataclass, field

import numpy as np

from truing.loop.audit_arrays import NEVER, PATIENCE, AuditArrays
from truing.loop.certify.audit_rates import RAISE
from truing.loop.certify.schedule import MARGIN, Period, surest_start
from truing.loop.monitors.detector_state import DetectorState
from truing.loop.state import ScopeMemory
from truing.stats.certify import certify
from truing.store.times import DAY

AUDIT_RATE = 0.03
UNOPENED = 0.01


@dataclass
class Year:
    """What happened in one run: the threshold in force each day, and the days of any breach."""

    thresholds: list = field(default_factory=list)
    breaches: list = field(default_factory=list)


class _Audits:
    def __init__(self, room):
        self.size, self.id, self.weight = 0, np.arange(1, room + 1), np.ones(room)
        self.time, self.settles = np.zeros((2, room), dtype=np.int64)
        self.confidence = np.zeros(room)
        self.wrong, self.automated = np.zeros((2, room), dtype=bool)

    def add(self, rng, time, confidence, right, threshold, team):
        rows = slice(self.size, self.size + len(right))
        self.size = rows.stop
        reviewer, adjudicator = team.reviewers[0], team.adjudicators[0]
        answer, ruling, reached = rng.random((3, len(right)))
        disputed = np.where(right, answer < reviewer.slips, answer >= (reviewer.fooled or 0))
        upheld = np.where(right, ruling < adjudicator.slips, ruling >= adjudicator.slips / 2)
        settles = time + disputed * team.adjudication_days * DAY
        self.settles[rows] = np.where(reached < UNOPENED * bool(reviewer.slips), NEVER, settles)
        self.time[rows], self.confidence[rows], self.wrong[rows] = (
            time,
            confidence,
            disputed & upheld,
        )
        self.automated[rows] = False if threshold is None else confidence >= threshold

    def since(self, time, now):
        rows = slice(np.searchsorted(self.time[: self.size], time), self.size)
        opened, resolved = self.settles[rows] < NEVER, self.settles[rows] <= now
        return rows, AuditArrays(
            self.id[rows], self.time[rows], opened, resolved, self.weight[rows]
        )


def year(population, max_error, per_day, team, seed, *, incident=None, frozen=None):
    """Run 365 days, approving every proposal. `frozen` is a threshold that is only watched."""
    rng, found, threshold = np.random.default_rng(seed), Year(), frozen
    watch = ScopeMemory(
        max_error=max_error, period=Period(start=0, began=0), track=DetectorState(start=0)
    )
    audits = _Audits(max(40_000, 50 * per_day) * 3)
    for day in range(365):
        now = day * DAY + DAY // 2
        watch.period.size(max_error, AUDIT_RATE * per_day)
        rate = AUDIT_RATE * (RAISE if now < watch.track.warned_until else 1)
        if threshold is None or now < watch.catching_up_until:
            pace = watch.period.pace(per_day)
            rate = pace if threshold is None else max(pace, RAISE * AUDIT_RATE)
        confidence, right = population.draw(rng, rng.binomial(per_day, rate))
        if incident and 0 <= day - incident.start < incident.days:
            right = rng.random(len(right)) >= incident.error
        audits.add(rng, now - 1, confidence, right, threshold, team)
        found.thresholds.append(threshold)

        first = watch.reads_from(now - PATIENCE - 1)
        rows, draws = audits.since(first * DAY, now)
        wrong = audits.wrong[rows] & draws.resolved
        if watch.observe(draws, audits.automated[rows], wrong, first, now):
            found.breaches.append(day)
            if frozen is not None:
                break
            watch.stop("breach", now, audits.size)
            threshold = None
        elif frozen is None and now >= watch.track.warned_until:
            new = _attempt(watch, audits, now - team.adjudication_days * DAY - 1, now)
            if new and new.threshold is not None and new.threshold < (threshold or 2):
                threshold = new.threshold
                watch.adopt(new.automation_rate, now, audits.size)
    return found


def _attempt(watch, audits, changed, now):
    if (since := watch.period.reads_from(changed, now)) is None:
        return None
    rows, draws = audits.since(since, now)
    confidence, right = audits.confidence[rows], ~audits.wrong[rows] & draws.resolved
    tested = MARGIN * watch.max_error
    due = watch.period.advance(
        draws, now, lambda old: surest_start(confidence[old], ~right[old], tested)
    )
    if not due:
        return None
    attempt, rows = due
    return certify(
        np.minimum(confidence[rows], attempt.aim),
        right[rows],
        max_error=tested,
        confidence_level=1 - watch.period.risk,
    )
