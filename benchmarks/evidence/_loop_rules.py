"""The loop's own detector, schedule, attempts and audit rates, fed with arrays and no ledger.

A year takes a hundredth of the time that it does through the public API, so rare failures can be
counted. It leaves out second reviews, and the check of a proposal against later audits.
"""

from dataclasses import dataclass, field

import numpy as np

from truing.inputs.scored import Scored
from truing.loop.audit_arrays import AUDIT_WAIT, NEVER, AuditArrays
from truing.loop.certify.arithmetic import certify_attempt, choose_start_threshold
from truing.loop.certify.audit_rates import needed_audit_rate, within_room
from truing.loop.certify.complete_days import Doors, fair_sample
from truing.loop.certify.schedule import Period
from truing.loop.memory.scope import ScopeMemory
from truing.loop.monitors.detector_state import DetectorState
from truing.loop.monitors.steering import Rise, extra_audits, slip_share
from truing.policy.question import Question
from truing.policy.scores import Coded
from truing.settings.budget import SPARE_WITHOUT_CAPACITY
from truing.settings.loop import QuestionLoopSettings
from truing.settings.question import DEFAULT_AUDIT_RATE
from truing.store.times import DAY

UNOPENED = 0.01
_QUESTION = Question(kind="choice", labels=("given", "other"))
_DEFAULTS = QuestionLoopSettings()


@dataclass
class Year:
    """What happened in one run: each day's threshold, the days of any breach, each audit rate."""

    thresholds: list = field(default_factory=list)
    breaches: list = field(default_factory=list)
    rates: list = field(default_factory=list)


class _Audits:
    def __init__(self, room):
        self.size, self.id, self.weight = 0, np.arange(1, room + 1), np.ones(room)
        self.time, self.settles = np.zeros((2, room), dtype=np.int64)
        self.confidence = np.zeros(room)
        self.wrong, self.disputed, self.automated, self.extra = np.zeros((4, room), dtype=bool)

    def add(self, rng, time, confidence, right, weight, threshold, team):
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
        self.weight[rows], self.disputed[rows] = weight, disputed
        self.automated[rows] = False if threshold is None else confidence >= threshold

    def note_rise(self, count, rise):
        """Mark those of the last `count` audits that a day's rise has added."""
        rows = slice(self.size - count, self.size)
        rates = np.full(count, rise.rate)
        self.extra[rows] = extra_audits([rise], self.id[rows], self.time[rows], rates)

    def since(self, time, now):
        rows = slice(np.searchsorted(self.time[: self.size], time), self.size)
        opened, resolved = self.settles[rows] < NEVER, self.settles[rows] <= now
        drawn = self.time[rows]
        return rows, AuditArrays(
            self.id[rows], drawn, opened, resolved, self.weight[rows], drawn, self.extra[rows]
        )

    def slips(self, now):
        """Give what the ledger would have learnt of the reviewers' slips."""
        last = np.searchsorted(self.time[: self.size], now - AUDIT_WAIT)
        rows = slice(max(last - 800, 0), last)
        right = self.disputed[rows][~self.wrong[rows]]
        return slip_share(right.sum(), len(right))

    def scored(self, rows, now):
        """Give some audits as the labelled table that the loop would read from a ledger."""
        resolved, wrong, weights = self.settles[rows] <= now, self.wrong[rows], self.weight[rows]
        return Scored(
            question=_QUESTION,
            score=self.confidence[rows],
            predicted=Coded(np.zeros(len(rows), dtype=np.int32), _QUESTION.labels),
            expected=Coded(np.where(resolved, wrong, -1), _QUESTION.labels),
            correct=np.where(resolved, ~wrong, np.nan),
            pending=~resolved,
            weights=None if (weights == 1).all() else weights,
        )


def _draw(rng, population, per_day, rate, multipliers):
    """Give the confidence, the rightness and the weight of one day's audits."""
    if multipliers is None:
        return *population.draw(rng, rng.binomial(per_day, rate)), 1.0
    inclusion = np.minimum(rate * multipliers, 1)
    size = rng.binomial(per_day, inclusion.mean())
    rows = rng.choice(len(inclusion), size, p=inclusion / inclusion.sum())
    right = rng.random(size) < population.correct[rows]
    return population.confidence[rows], right, rate / inclusion[rows]


def year(
    population,
    max_error,
    per_day,
    team,
    seed,
    *,
    incident=None,
    frozen=None,
    multipliers=None,
    settings=_DEFAULTS,
    audit_rate=DEFAULT_AUDIT_RATE,
    days=365,
):
    """Run some days, approving every proposal.

    `frozen` is a threshold that is only watched. `multipliers` says, for each of the population's
    rows, how many times the base rate it is audited at.
    """
    rng, found, threshold = np.random.default_rng(seed), Year(), frozen
    memory = ScopeMemory(
        max_error=max_error, period=Period(start=0, began=0), detector=DetectorState(start=0)
    )
    audits = _Audits(max(40_000, 50 * per_day) * 3)
    for day in range(days):
        now = day * DAY + DAY // 2
        memory.period.size(max_error, audit_rate * per_day)
        if not day % 7:
            slips = audits.slips(now)
        need = needed_audit_rate(
            memory,
            now=max(now - DAY, 0),
            automated_share=float(population.truth(threshold)[0]),
            items_a_day=per_day,
            usual_rate=audit_rate,
            slips=slips,
        )
        rate = max(
            within_room({"*": need}, audit_rate, SPARE_WITHOUT_CAPACITY)["*"].rate, audit_rate
        )
        found.rates.append(rate)
        confidence, right, weight = _draw(rng, population, per_day, rate, multipliers)
        if incident and 0 <= day - incident.start < incident.days:
            right = rng.random(len(right)) >= incident.error
        audits.add(rng, now - 1, confidence, right, weight, threshold, team)
        if rate > need.unsteered:
            audits.note_rise(len(right), Rise(rate, need.unsteered, day))
        found.thresholds.append(threshold)

        first = memory.reads_from(now - (AUDIT_WAIT if team.adjudication_days else 0) - 1)
        rows, arrays = audits.since(first * DAY, now)
        wrong = audits.wrong[rows] & arrays.resolved
        own = audits.automated[rows]
        disputed = audits.disputed[rows] & arrays.opened & ~arrays.resolved
        memory.steer(arrays.take(own), wrong[own], disputed[own], first, now)
        if memory.observe(arrays, own, wrong, first, now):
            found.breaches.append(day)
            if frozen is not None:
                break
            memory.stop("breach", now, audits.size)
            threshold = None
        elif frozen is None and now >= memory.detector.warned_until:
            changed_from = now - team.adjudication_days * DAY - 1
            new = _attempt_if_due(memory, audits, changed_from, now, settings)
            if new and new.threshold is not None and new.threshold < (threshold or 2):
                threshold = new.threshold
                memory.adopt(new.automation_rate, now, audits.size)
    return found


def _attempt_if_due(memory, audits, changed_from, now, settings):
    """Hand the simulated audits to the loop's schedule, and to its attempt if one is due."""
    period, max_error = memory.period, settings.tolerance_to_show(memory.max_error)
    period.forget_settled_attempt()
    if (since := period.reads_from(changed_from, now)) is None:
        return None
    read, arrays = audits.since(since, now)

    def choose_start(older):
        return choose_start_threshold(
            audits.scored(read.start + older, now), None, max_error=max_error
        )

    in_the_queue = Doors(*np.zeros((3, len(arrays.id)), dtype=bool))
    counted = period.covers(arrays, now) & fair_sample(arrays, in_the_queue, max_error)
    if not (due := period.advance(arrays, counted, now, choose_start)):
        return None
    attempt, rows = due
    scored = audits.scored(read.start + rows, now)
    return certify_attempt(
        scored,
        None,
        max_error=max_error,
        start_threshold=attempt.start_threshold,
        period=period,
        risk_share=1,
    )
