"""The owner's four questions: what is certified, do audits agree, how much is automated, and
what needs me."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import partial
from typing import ClassVar

import numpy as np

from truing.errors import InputError
from truing.loop.monitors.verdicts import verdict
from truing.loop.notices.storage import read_alarms, read_proposals
from truing.loop.queries import last_checked
from truing.loop.results import Alarm, Proposal
from truing.loop.state import read_memory
from truing.policy.certificate import Certificate
from truing.policy.scopes import Scopes
from truing.result import Result
from truing.review.queue import QueueStatus, queue_status
from truing.settings.loop import QuestionLoopSettings
from truing.stats.intervals import Rate, Tally
from truing.status import queries
from truing.status.detail import Detail, read_detail
from truing.status.models import Model, models
from truing.status.rare_answer import RareAnswer, rare_answer
from truing.store.audit_totals import UNKNOWN, AuditTotals
from truing.store.controls.cache import QuestionState, active_config
from truing.store.controls.stored import ANY_FORECASTER
from truing.store.daily import (
    DailySums,
    Window,
    cohort_values,
    read_scope_sums,
    read_sums,
)
from truing.store.times import DAY, to_datetime, to_time
from truing.store.transaction import Transaction

TREND_DAYS = 91
MAX_DAYS = 3660
_GRAVEST_FIRST = ("exceeded", "consistent", "no_audits", "shown")


@dataclass(frozen=True, kw_only=True)
class ScopeStatus:
    """The automated items that share a tolerance, and what their audits say of it."""

    name: str
    max_error: float
    automated: int
    overturned: int
    error: Rate
    verdict: str


@dataclass(frozen=True, kw_only=True)
class Status(Result):
    """One question over the days from `first_day` to `last_day`. It names no reviewer.

    Counts are of all items. Error rates come from the random audit, weighted by 1 / inclusion
    probability, and their intervals hold however the unresolved audits turn out.
    """

    presenter: ClassVar[str] = "truing.status.presenting:present_status"
    main_fields = ("question", "verdict", "automation_rate", "automated_error", "paused", "alarms")

    question: str
    wording: str
    first_day: date
    last_day: date
    paused: bool
    certificate: Certificate | None
    """What is in force for the forecaster that decided last. None if nothing is certified."""
    models: list[Model]
    automated_error: Rate
    """Known errors outside the audits lift its figures to at least the share overturned."""
    overturned: Rate
    """Automated answers for which another now stands. It is a full count, and a floor on errors."""
    overdue_audits: int
    """Audits left skipped, unsure or disputed for a week. The estimate counts them as wrong."""
    awaits_outcomes: bool
    """Outcomes settle the audits, and more are unresolved than wrong. Those that have come are no
    fair sample, so only the interval is to be trusted."""
    shared_mistakes: float
    """The share of the model's mistakes that the verdicts take reviewers to repeat."""
    rare_answer: RareAnswer | None
    """For a yes/no question, how many of the rarer answer were automated as the other."""
    disputed: int
    """Unresolved audits of automated items in which the reviewer contradicted the model."""
    error_if_upheld: float | None
    """What the estimate becomes if the adjudicator sides with those reviewers."""
    answered_to: date | None
    """While later audits wait for a reviewer, the last day up to which none does."""
    answered_error: Rate | None
    """The error rate up to that day, whose interval the waiting audits do not widen."""
    verdict: str
    """The gravest of the scopes': exceeded, consistent, no_audits or shown. Or no_tolerance."""
    scopes: list[ScopeStatus]
    items: int
    refusals: int
    automation_rate: float | None
    automated: Rate
    uncertified: int
    """Items that were automated with no certificate."""
    untouched: Rate
    """Items for which no question, this or another, went to a person. Audits do not count."""
    queue: QueueStatus
    alarms: list[Alarm] = field(default_factory=list)
    proposals: list[Proposal] = field(default_factory=list)
    checked: datetime | None = None
    """When the loop last ran. Alarms and proposals are as of then."""
    overdue: bool = False
    """The loop has not run for over a day, so nothing would stop a breach."""
    detail: Detail | None = None
    """The rest, which an overview of all questions leaves out."""


@dataclass(frozen=True, kw_only=True)
class Overview(Result):
    """Every question, with those that need an owner first."""

    presenter: ClassVar[str] = "truing.status.presenting:present_overview"

    questions: list[Status]
    alarms: list[Alarm]
    proposals: list[Proposal]
    checked: datetime | None
    overdue: bool


def read_status(
    tx: Transaction, question: str | None, now: int, days: int, by: str | Sequence[str]
) -> Status | Overview:
    """Report on one question, or on all if it is None. The summaries must be current."""
    if not isinstance(days, int) or not 1 <= days <= MAX_DAYS:
        raise InputError(f"days is {days!r}, but must be a whole number from 1 to {MAX_DAYS}.")
    if question is not None:
        return _status(tx, question, now, days, [by] if isinstance(by, str) else by)
    if by:
        raise InputError("Cohorts are broken down for one question at a time. Name it.")
    return _overview(tx, now, days)


def _overview(tx: Transaction, now: int, days: int) -> Overview:
    """Sum up every question over the last `days`."""
    needs, today, config = _owner_needs(tx, None, now), now // DAY, active_config(tx)
    questions = [
        _with_owner_needs(
            sum_up(Window(tx, name, today - days + 1, today), config.question(tx, name)), needs
        )
        for name in config.names(tx)
    ]
    # Questions follow the order of their first alarms, and then come those with a proposal.
    first_alarm: dict[str, int] = {}
    for position, alarm in enumerate(needs.alarms):
        first_alarm.setdefault(alarm.question, position)
    questions.sort(
        key=lambda each: (first_alarm.get(each.question, len(needs.alarms)), not each.proposals)
    )
    return replace(needs, questions=questions)


def _status(tx: Transaction, question: str, now: int, days: int, by: Sequence[str]) -> Status:
    """Give all of one question's figures over the last `days`."""
    today = now // DAY
    window = Window(tx, question, today - days + 1, today)
    found = _with_owner_needs(
        sum_up(window, active_config(tx).question(tx, question)), _owner_needs(tx, question, now)
    )
    trend = window._replace(first=today - max(days, TREND_DAYS) + 1)
    return replace(found, detail=read_detail(window, trend, found.models, by))


def _owner_needs(tx: Transaction, question: str | None, now: int) -> Overview:
    """Make an overview that holds only the alarms, the proposals and when the loop last ran."""
    checked = last_checked(tx)
    since = checked or queries.first_configured(tx) or now
    return Overview(
        questions=[],
        alarms=[*map(_without_reviewer, read_alarms(tx, question))],
        proposals=read_proposals(tx, question),
        checked=None if checked is None else to_datetime(checked),
        overdue=now - since > 1.1 * DAY,
    )


def _without_reviewer(alarm: Alarm) -> Alarm:
    """Take out of an alarm whatever concerns one reviewer."""
    return replace(alarm, person=None, evidence={}) if alarm.person else alarm


def _with_owner_needs(found: Status, needs: Overview) -> Status:
    return replace(
        found,
        alarms=[each for each in needs.alarms if each.question == found.question],
        proposals=[each for each in needs.proposals if each.question == found.question],
        checked=needs.checked,
        overdue=needs.overdue,
    )


def sum_up(window: Window, state: QuestionState) -> Status:
    """Give a question's figures, without the detail or what needs an owner."""
    tx, name, first, last = window
    whole, forecasters = read_sums(window, "all")[""], models(window, state)
    certificate = forecasters[0].certificate if forecasters else None
    active = state.active_policy(tx, forecasters[0].id if forecasters else ANY_FORECASTER)
    scopes_in_force = active.scopes(partial(cohort_values, window), lacking=True)
    settings = state.settings.loop
    scopes = _scope_statuses(window, scopes_in_force, whole, settings) if scopes_in_force else []
    counts = whole.automated - np.array([0, queries.count_touched(window)])
    automated, untouched = Tally.of_counts(counts, whole.items).rates()
    error = whole.automated_errors.rate()
    disputes = queries.open_disputes(window)
    queue = queue_status(tx, name)
    answered_to, answered_error = (
        _error_before_backlog(window, queue) if error.unresolved else (None, None)
    )
    unscoped = "no_audits" if scopes_in_force else "no_tolerance"
    return Status(
        question=name,
        wording=state.settings.wording,
        first_day=to_datetime(first * DAY).date(),
        last_day=to_datetime(last * DAY).date(),
        paused=state.controls.paused,
        certificate=certificate,
        models=forecasters,
        automated_error=error,
        overturned=_full_count(whole.overturned, whole.automated),
        overdue_audits=round(whole.automated_errors.overdue.audits),
        awaits_outcomes=error.unresolved > error.count
        and read_memory(tx, name).unopened_count_until >= first * DAY,
        shared_mistakes=float(settings.shared_mistakes),
        rare_answer=rare_answer(window, state.question) if whole.automated else None,
        disputed=disputes.audits,
        error_if_upheld=_error_if_upheld(whole.automated_errors, disputes),
        answered_to=answered_to,
        answered_error=answered_error,
        verdict=scopes[0].verdict if scopes else unscoped,
        scopes=scopes,
        items=whole.items,
        refusals=whole.refusals,
        automation_rate=automated.estimate,
        automated=automated,
        uncertified=whole.automated - whole.certified,
        untouched=untouched,
        queue=queue,
    )


def _full_count(count: int, total: int) -> Rate:
    """Give a share that is counted and not sampled, so that its limits are the share itself."""
    if not total:
        return UNKNOWN
    share = count / total
    return Rate(estimate=share, lower=share, upper=share, bound=share, count=count, total=total)


def _scope_statuses(
    window: Window, scopes: Scopes, whole: DailySums, settings: QuestionLoopSettings
) -> list[ScopeStatus]:
    """Set each scope that automated anything against its tolerance, the gravest first."""
    sums = read_scope_sums(window, scopes) if scopes.each else {0: whole}
    found = []
    for place, (value, max_error) in enumerate(scopes.rates.items()):
        if place in sums and sums[place].automated:
            error = sums[place].automated_errors.rate()
            found.append(
                ScopeStatus(
                    name=scopes.name(value),
                    max_error=max_error,
                    automated=sums[place].automated,
                    overturned=sums[place].overturned,
                    error=error,
                    verdict=verdict(error, max_error, settings),
                )
            )
    return sorted(found, key=lambda s: (_GRAVEST_FIRST.index(s.verdict), -s.automated, s.name))


def _error_before_backlog(window: Window, queue: QueueStatus) -> tuple[date | None, Rate | None]:
    """Find the last day up to which no audit waits for a reviewer, and the error rate until then.

    Audits are served oldest day first, so where this cut falls does not depend on their results.
    """
    last = to_time(queue.audit.oldest) // DAY - 1 if queue.audit.oldest else window.last
    if last < window.last:
        error = read_sums(window._replace(last=last), "all")[""].automated_errors.rate()
        if error.estimate is not None:
            return to_datetime(last * DAY).date(), error
    return None, None


def _error_if_upheld(errors: AuditTotals, disputes: queries.Disputes) -> float | None:
    """Estimate the error rate with every disputed audit counted as wrong.

    An audit that agrees with the model settles at once, while one that does not waits. So the
    settled audits alone flatter the model.
    """
    if not disputes.audits or not errors.min_inclusion:
        return None
    upheld = (errors.hits.weight + disputes.weight) / (errors.settled_weight + disputes.weight)
    return max(upheld, errors.rate().estimate or errors.floor)
